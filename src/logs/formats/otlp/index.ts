import { partsOf } from "../../../api/shared.js";
import { tooLarge } from "../../../base/files.js";
import type { UncheckedJson } from "../../../base/json.js";
import { LIMITS } from "../../../base/limits.js";
import { traceCall } from "../../../tools/traced-call.js";
import type { ModelRequest, ToolCall } from "../../../trace/trace.js";
import type { LogConversation } from "../../conversation.js";
import type { Format, Reader, Reading } from "../../format.js";
import { textIn } from "../../http-log.js";
import { addPiece, emptyRequest } from "../../response-pieces.js";
import { type Execution, executionOf, type Inference, inferenceOf, operationOf } from "./genai.js";
import { eventsIn, readSpan, type Span, type SpanEvent, spansIn } from "./spans.js";

/** No real trace is this deep, but a damaged one may loop. */
const MAX_DEPTH = 200;

/** A response, with the conversation that it is in. */
interface Asked {
  key: object;
  request: ModelRequest;
  /** Whether the span listed its calls. If not, the tools that ran after it stand for them. */
  isListed: boolean;
}

/** Spans are exported as they end, children first, so they are put in order only once the file has been read. */
class OtlpReader implements Reader {
  private readonly spans = new Map<string, Span>();
  private readonly events: [string, SpanEvent][] = [];
  private readonly latestInScope = new Map<string, Asked>();
  private readonly byCallId = new Map<string, Asked>();

  constructor(private readonly reading: Reading) {}

  take(batch: UncheckedJson, at: string): void {
    if (this.reading.size > LIMITS.wholeLogBytes)
      throw tooLarge(`${at}: the OTLP file`, LIMITS.wholeLogBytes, "Split it between traces.");
    for (const [index, entry] of spansIn(batch).entries()) {
      const span = readSpan(entry, `${at} span ${index + 1}`);
      this.spans.set(entry.spanId ? span.id : span.place, span);
    }
    for (const event of eventsIn(batch)) this.events.push(event);
  }

  end(): void {
    for (const [id, event] of this.events) this.spans.get(id)?.events.push(event);
    const spans = [...this.spans.values()].sort((a, b) => (a.startMs ?? 0) - (b.startMs ?? 0));
    // A framework and the SDK under it may each make a span of one request or call.
    const wrapped = new Map<Span, Span>();
    for (const span of spans) {
      const outer = operationOf(span) && this.ancestor(span, (other) => operationOf(other) !== undefined);
      if (outer && operationOf(outer) === operationOf(span)) wrapped.set(outer, span);
    }
    const inner = new Set(wrapped.values());
    for (const span of spans) {
      this.reading.attempt(span.place, () => {
        const operation = operationOf(span);
        if (operation === "model" && !wrapped.has(span)) this.addInference(span, inferenceOf(span));
        else if (operation === "tool" && !inner.has(span)) this.addExecution(executionOf(span));
      });
    }
  }

  private ancestor(span: Span, test: (span: Span) => boolean): Span | undefined {
    let parent = this.spans.get(span.parentId);
    for (let depth = 0; parent && depth < MAX_DEPTH; depth++) {
      if (test(parent)) return parent;
      parent = this.spans.get(parent.parentId);
    }
    return undefined;
  }

  /** An agent, or a tool that asks a model itself, has a conversation of its own. */
  private scopeOf(span: Span): string {
    const owner = this.ancestor(span, (other) => operationOf(other) === "agent" || operationOf(other) === "tool");
    return owner?.id ?? span.traceId;
  }

  private addInference(span: Span, inference: Inference): void {
    const { input, output, usage, model } = inference;
    const lastAnswer = input.findLastIndex(({ role }) => role === "assistant");
    const added = input.slice(lastAnswer + 1);
    const results = added.flatMap(({ parts }) => partsOf(parts, "result"));
    const scope = this.scopeOf(span);
    const isOpening = input.length > 0 && lastAnswer < 0 && !results.length;
    const inScope = isOpening ? undefined : this.latestInScope.get(scope);
    // Some servers reuse ids, so the scope's own latest response comes first.
    const isAnswered = inScope?.request.calls.some(({ id }) => id === results[0]?.id);
    const parent = isAnswered ? inScope : (this.byCallId.get(results[0]?.id ?? "") ?? inScope);
    const key = parent?.key ?? {};
    const conversation = this.reading.conversations.get(key, span.place);
    for (const result of results) {
      const call = parent?.request.calls.find(({ id }) => id === result.id);
      if (call) conversation.answer(call, { ...result, isError: call.outcome === "error" });
    }

    const request = { ...emptyRequest(), startMs: span.startMs, endMs: span.endMs };
    const calls = partsOf(output ?? [], "call");
    const stop = inference.stop ?? (calls.length ? "tool_use" : "end");
    addPiece(request, { parts: calls, usage, model, stop });
    if (stop === "tool_use" && !calls.length) request.hasUnlistedCalls = true;
    if (span.error && !usage?.outputTokens && !calls.length)
      Object.assign(request, { stop: "rejected", detail: span.error, usage: null });
    conversation.setting(inference);
    conversation.addUserText(textIn(parent ? added : input, "user"));
    conversation.add(request, span.place);
    this.reading.found();

    const asked = { key, request, isListed: calls.length > 0 || (output !== undefined && stop !== "tool_use") };
    this.latestInScope.set(scope, asked);
    for (const { id } of calls) if (id) this.byCallId.set(id, asked);
  }

  private addExecution(execution: Execution): void {
    const { span, id, name, input } = execution;
    const isOpen = (call: ToolCall): boolean =>
      call.startMs === null && (id && call.id ? call.id === id : call.name === name);
    const inScope = this.latestInScope.get(this.scopeOf(span));
    const asked = inScope?.request.calls.some(isOpen) ? inScope : (this.byCallId.get(id) ?? inScope);
    if (!asked) return;
    const { request } = asked;
    let call = request.calls.find(isOpen);
    // The same id again is a retry of the tool, not another call.
    if (
      !call &&
      !asked.isListed &&
      request.stop !== "rejected" &&
      !request.calls.some((other) => id && other.id === id)
    ) {
      call = traceCall({ id, name, input }, null, null);
      request.calls.push(call);
      request.stop = "tool_use";
      delete request.hasUnlistedCalls;
    }
    if (call) noteExecution(this.reading.conversations.get(asked.key, span.place), call, execution);
  }
}

function noteExecution(conversation: LogConversation, call: ToolCall, { span, result }: Execution): void {
  call.startMs = span.startMs;
  call.endMs = span.endMs;
  call.outcome = span.error ? "error" : "ok";
  if (result !== undefined) conversation.keepResult(call, result);
}

export const otlp: Format = {
  name: "OTLP",
  recognises: (value) => Array.isArray(value.resourceSpans ?? value.resourceLogs),
  reader: (reading) => new OtlpReader(reading),
};
