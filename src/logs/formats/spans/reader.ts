import { tooLarge } from "../../../base/files.js";
import type { AnyJson } from "../../../base/json.js";
import { LIMITS } from "../../../base/limits.js";
import { LogConversation } from "../../conversation.js";
import { type LogFileContext, type LogFormat, type LogReader, Unreadable } from "../../format.js";
import { ENVELOPES, type Envelope, someSpan } from "./envelopes.js";
import { executionOf, inferenceOf } from "./inference.js";
import { type LinkedRequest, Linker, responseEndMs, toolTimes } from "./link.js";
import { NOT_CAPTURED } from "./messages.js";
import { ancestor, type Node, requestsIn, SpanTree, scopeOf } from "./tree.js";

const SEVERAL_NOTE =
  "Some model spans each cover several responses, so responses are undercounted. Instrument the API's client, which makes a span for each request.";
const UNASKED_NOTE =
  "Some tool spans answer no tool call, and are not counted. If the model asks for tools in code or in plain text, the spans do not show how it batches them.";

function addRequest(
  conversation: LogConversation,
  linked: LinkedRequest,
  next: LinkedRequest | undefined,
  mayHaveCalls: boolean,
): void {
  const { span, usage, model, content } = linked;
  conversation.setSetting(linked);
  conversation.addUserText(linked.userText);
  const step = conversation.addImpliedStep({ startMs: span.startMs, model }, span.place);
  const { request } = step;
  const calls = content === "several" ? [] : linked.calls;
  const times = toolTimes({ ...linked, calls }, next);
  const hasCalls = calls.length > 0 || content === "several";
  const stop = (linked.stop ?? "end") === "end" && hasCalls ? "tool_use" : (linked.stop ?? "end");
  if (span.error && !usage?.outputTokens && !hasCalls) {
    step.status = span.error.type;
    const detail = `${span.error.type}: ${span.error.message}`;
    conversation.trace.response(request, { stop: "rejected", detail, endMs: span.endMs });
  } else {
    const hasUnlistedCalls = stop === "tool_use" && !calls.length;
    conversation.trace.response(request, {
      usage,
      stop,
      hasUnlistedCalls,
      mayHaveCalls,
      endMs: responseEndMs(linked, times),
    });
  }
  for (const linkedCall of calls) {
    const { id, name, input, run, sentBack } = linkedCall;
    const call = conversation.addCall(request, { id, name, input: input === NOT_CAPTURED ? {} : input }, null);
    const isError = Boolean(run?.span.error || sentBack?.isError);
    conversation.trace.tool(call, {
      ...times.get(linkedCall),
      outcome: isError ? "error" : run || sentBack ? "ok" : null,
    });
    // Without both its input and its result, nothing shows whether a call depended on another.
    if (input === NOT_CAPTURED) continue;
    if (sentBack && sentBack.content !== NOT_CAPTURED) conversation.sendBack(call, { ...sentBack, isError });
    else if (run && run.result !== NOT_CAPTURED) conversation.addResult(call, run.result);
  }
}

/** The spans of a file can be put in order only once it has all been read. */
class SpanReader implements LogReader {
  private readonly tree = new SpanTree();

  constructor(
    private readonly envelope: Envelope,
    private readonly reading: LogFileContext,
  ) {}

  take(value: AnyJson, at: string): void {
    const { envelope, reading } = this;
    if (reading.size > LIMITS.wholeLogBytes)
      throw tooLarge(`${at}: the file of spans`, LIMITS.wholeLogBytes, "Split it between traces.");
    let count = 0;
    someSpan(value, envelope, (entry) => {
      const place = entry === value && ++count ? at : `${at} span ${++count}`;
      reading.attempt(place, () => this.tree.add(envelope.read(entry), place));
      return false;
    });
  }

  end(): void {
    const { reading } = this;
    const nodes = this.tree.inOrder((place, read) => reading.attempt(place, read));
    const requests = requestsIn(nodes, reading);
    const linker = new Linker();
    const scopesWithLoneTools = new Set<string>();
    for (const node of nodes) {
      reading.attempt(node.place, () => {
        const inference = requests.get(node);
        if (inference) linker.addRequest(node, inference);
        else if (node.operation === "tool" && !linker.addExecution(node, executionOf(node)))
          scopesWithLoneTools.add(scopeOf(node, "agent", "tool"));
      });
    }
    if (linker.hasUnaskedTools) reading.notes.add(UNASKED_NOTE);
    this.skipOpaqueAgents(nodes, scopesWithLoneTools);
    const hasToolSpans = nodes.some(({ operation }) => operation === "tool");
    for (const sequence of linker.conversations) {
      const conversation = new LogConversation(reading);
      const last = sequence.findLast(({ span }) => !span.error);
      for (const [index, linked] of sequence.entries()) {
        const { span, content, stop } = linked;
        const { place } = span;
        // An agent ends with its answer. Any other response may have had calls, unless the spans show otherwise.
        const isAnswer = linked === last && scopeOf(span, "agent") !== span.traceId;
        const mayHaveCalls = content === "hidden" && !stop && !hasToolSpans && !isAnswer;
        if (content === "several") reading.notes.add(SEVERAL_NOTE);
        reading.attempt(place, () => addRequest(conversation, linked, sequence[index + 1], mayHaveCalls));
      }
      conversation.close();
    }
  }

  /** An agent's span adds up its responses. With no model spans inside, nothing shows how many there were. */
  private skipOpaqueAgents(nodes: Node[], scopesWithLoneTools: Set<string>): void {
    const aboveModels = new Set<Node>();
    for (const node of nodes)
      if (node.operation === "model") ancestor(node, (other) => aboveModels.has(other) || !aboveModels.add(other));
    for (const node of nodes) {
      if (node.operation !== "agent" || aboveModels.has(node)) continue;
      this.reading.attempt(node.place, () => {
        if (!node.parent || scopesWithLoneTools.has(node.id) || inferenceOf([node]).usage)
          throw new Unreadable("a whole run with no span for each model request, which hides how calls were batched");
      });
    }
  }
}

/** Each envelope is a format, and any of them may hold spans of any convention. */
export const SPAN_FORMATS = ENVELOPES.map(
  (envelope): LogFormat => ({
    name: envelope.name,
    keys: envelope.keys,
    recognises(value) {
      const holdsSpans = (item: unknown): boolean => envelope.isExport?.(item) || someSpan(item, envelope, () => true);
      // A list that holds anything else is read an item at a time.
      return Array.isArray(value) ? value.length > 0 && value.every(holdsSpans) : holdsSpans(value);
    },
    reader: (reading) => new SpanReader(envelope, reading),
  }),
);
