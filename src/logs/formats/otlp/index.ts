import { partsOf, textIn } from "../../../api/shared.js";
import { tooLarge } from "../../../base/files.js";
import type { AnyJson } from "../../../base/json.js";
import { LIMITS } from "../../../base/limits.js";
import type { ModelRequest, ToolCall } from "../../../trace/trace.js";
import type { LogFileContext, LogFormat, LogReader } from "../../format.js";
import { executionOf, inferenceOf, operationOf } from "./genai.js";
import { eventsIn, readSpan, type Span, type SpanEvent, spansIn } from "./spans.js";

/** No real trace is this deep, but a damaged one may loop. */
const MAX_DEPTH = 200;

/** A response, with the conversation that it is in. */
interface Asked {
  key: object;
  request: ModelRequest;
  /** Whether the span listed its calls. If not, the tools that ran after it count as its calls. */
  isListed: boolean;
}

/** Spans are exported as they end, children first, so they are put in order only once the file has been read. */
class OtlpReader implements LogReader {
  private readonly spans = new Map<string, Span>();
  private readonly events: [string, SpanEvent][] = [];
  private readonly latestInScope = new Map<string, Asked>();
  private readonly byCallId = new Map<string, Asked>();

  constructor(private readonly reading: LogFileContext) {}

  take(batch: AnyJson, at: string): void {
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
    // A framework and the SDK under it may each make a span for the same request or call.
    const wrapped = new Map<Span, Span>();
    for (const span of spans) {
      const outer = operationOf(span) && this.ancestor(span, (other) => operationOf(other) !== undefined);
      if (outer && operationOf(outer) === operationOf(span)) wrapped.set(outer, span);
    }
    const inner = new Set(wrapped.values());
    for (const span of spans) {
      this.reading.attempt(span.place, () => {
        const operation = operationOf(span);
        if (operation === "model" && !wrapped.has(span)) this.addInference(span);
        else if (operation === "tool" && !inner.has(span)) this.addExecution(span);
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

  private addInference(span: Span): void {
    const inference = inferenceOf(span);
    const { input, output, usage, model } = inference;
    const lastResponse = input.findLastIndex(({ role }) => role === "assistant");
    const added = input.slice(lastResponse + 1);
    const results = added.flatMap(({ parts }) => partsOf(parts, "result"));
    const scope = this.scopeOf(span);
    const isOpening = input.length > 0 && lastResponse < 0 && !results.length;
    const inScope = isOpening ? undefined : this.latestInScope.get(scope);
    // Some servers reuse ids, so the scope's own latest response comes first.
    const hasResultInScope = inScope?.request.calls.some(({ id }) => id === results[0]?.id);
    const parent = hasResultInScope ? inScope : (this.byCallId.get(results[0]?.id ?? "") ?? inScope);
    const key = parent?.key ?? {};
    const conversation = this.reading.conversations.get(key, span.place);
    for (const result of results) {
      const call = parent?.request.calls.find(({ id }) => id === result.id);
      if (call) conversation.result(call, { ...result, isError: call.outcome === "error" });
    }

    conversation.setting(inference);
    conversation.userText(textIn(parent ? added : input, "user"));
    const request = conversation.impliedRequest({ startMs: span.startMs, model }, span.place);
    const calls = partsOf(output ?? [], "call");
    const stop = inference.stop ?? (calls.length ? "tool_use" : "end");
    if (span.error && !usage?.outputTokens && !calls.length)
      conversation.response(request, { stop: "rejected", detail: span.error });
    else conversation.piece(request, { parts: calls, usage, model, stop });
    conversation.response(request, { endMs: span.endMs, hasUnlistedCalls: stop === "tool_use" && !calls.length });
    this.reading.found();

    const asked = { key, request, isListed: calls.length > 0 || (output !== undefined && stop !== "tool_use") };
    this.latestInScope.set(scope, asked);
    for (const { id } of calls) if (id) this.byCallId.set(id, asked);
  }

  private addExecution(span: Span): void {
    const { id, name, input, result } = executionOf(span);
    const isOpen = (call: ToolCall): boolean =>
      call.startMs === null && (id && call.id ? call.id === id : call.name === name);
    const inScope = this.latestInScope.get(this.scopeOf(span));
    const asked = inScope?.request.calls.some(isOpen) ? inScope : (this.byCallId.get(id) ?? inScope);
    if (!asked) return;
    const { request } = asked;
    const conversation = this.reading.conversations.get(asked.key, span.place);
    let call = request.calls.find(isOpen);
    // The same id again is a retry of the tool, and not another call.
    const isRetry = request.calls.some((other) => id && other.id === id);
    if (!call && !isRetry && !asked.isListed && request.stop !== "rejected") {
      call = conversation.addCall(request, { id, name, input }, null);
      conversation.response(request, { stop: "tool_use", hasUnlistedCalls: false });
    }
    if (!call) return;
    conversation.tool(call, { startMs: span.startMs, endMs: span.endMs, outcome: span.error ? "error" : "ok" });
    if (result !== undefined) conversation.resultText(call, result);
  }
}

export const otlp: LogFormat = {
  name: "OTLP",
  keys: ["resourceSpans", "resourceLogs"],
  recognises: (value) => Array.isArray(value.resourceSpans ?? value.resourceLogs),
  reader: (reading) => new OtlpReader(reading),
};
