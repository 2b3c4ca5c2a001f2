import { tooLarge } from "../../../base/files.js";
import type { AnyJson } from "../../../base/json.js";
import { LIMITS } from "../../../base/limits.js";
import type { LogConversation } from "../../conversation.js";
import { type LogFileContext, type LogReader, Unreadable } from "../../format.js";
import { executionOf, inferenceOf } from "./conventions/index.js";
import { type Envelope, someSpan } from "./envelopes/envelope.js";
import { type Exchange, Linker } from "./link.js";
import { NOT_CAPTURED } from "./messages.js";
import { requestsIn } from "./requests.js";
import { responseEndMs, toolTimes } from "./times.js";
import { ancestor, type Node, SpanTree, scopeOf } from "./tree.js";

const SEVERAL_NOTE =
  "Some model spans each cover several responses, so responses are undercounted. Instrument the API's client, which makes a span for each request.";
const UNASKED_NOTE =
  "Some tool spans answer no tool call, and are not counted. If the model asks for tools in code or in plain text, the spans do not show how it batches them.";

function addExchange(
  conversation: LogConversation,
  exchange: Exchange,
  next: Exchange | undefined,
  mayHaveCalls: boolean,
): void {
  const { span, usage, model, content } = exchange;
  conversation.setting(exchange);
  conversation.userText(exchange.userText);
  const request = conversation.impliedRequest({ startMs: span.startMs, model }, span.place);
  const calls = content === "several" ? [] : exchange.calls;
  const times = toolTimes({ ...exchange, calls }, next);
  const hasCalls = calls.length > 0 || content === "several";
  const stop = (exchange.stop ?? "end") === "end" && hasCalls ? "tool_use" : (exchange.stop ?? "end");
  if (span.error && !usage?.outputTokens && !hasCalls)
    conversation.response(request, { stop: "rejected", detail: span.error, endMs: span.endMs });
  else {
    const hasUnlistedCalls = stop === "tool_use" && !calls.length;
    conversation.response(request, {
      usage,
      stop,
      hasUnlistedCalls,
      mayHaveCalls,
      endMs: responseEndMs(exchange, times),
    });
  }
  for (const linked of calls) {
    const { id, name, input, run, sentBack } = linked;
    const call = conversation.addCall(request, { id, name, input: input === NOT_CAPTURED ? {} : input }, null);
    const isError = Boolean(run?.span.error || sentBack?.isError);
    conversation.tool(call, { ...times.get(linked), outcome: isError ? "error" : run || sentBack ? "ok" : null });
    // Without both its input and its result, nothing shows whether a call depended on another.
    if (input === NOT_CAPTURED) continue;
    if (sentBack && sentBack.content !== NOT_CAPTURED) conversation.result(call, { ...sentBack, isError });
    else if (run && run.result !== NOT_CAPTURED) conversation.resultText(call, run.result);
  }
}

/** The spans of a file can be put in order only once it has all been read. */
export class SpanReader implements LogReader {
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
    for (const exchanges of linker.conversations) {
      const last = exchanges.findLast(({ span }) => !span.error);
      for (const [index, exchange] of exchanges.entries()) {
        const { span, content, stop } = exchange;
        const { place } = span;
        // An agent ends with its answer. Any other response may have had calls, unless the spans show otherwise.
        const isAnswer = exchange === last && scopeOf(span, "agent") !== span.traceId;
        const mayHaveCalls = content === "hidden" && !stop && !hasToolSpans && !isAnswer;
        if (content === "several") reading.notes.add(SEVERAL_NOTE);
        reading.attempt(place, () =>
          addExchange(reading.conversations.get(exchanges, place), exchange, exchanges[index + 1], mayHaveCalls),
        );
      }
      reading.conversations.close(exchanges);
      reading.found();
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
