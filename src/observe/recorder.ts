import type { ErrorCause } from "../api/errors.js";
import { stopOf } from "../api/response.js";
import { partsIn, partsOf, textIn } from "../api/shared.js";
import { toolsOnOffer } from "../api/tools-on-offer.js";
import type { ApiRequest, Call, PartOf, Reply } from "../api/wire.js";
import { digest } from "../base/json.js";
import { LIMITS } from "../base/limits.js";
import { getOrAdd } from "../base/lists.js";
import type { AnswerKey } from "../scenario/answer-key.js";
import { Progress } from "../scenario/progress.js";
import { describeCall } from "../tools/traced-call.js";
import type { TraceBuilder } from "../trace/builder.js";
import type { ConversationInfo, Fault, ToolCall } from "../trace/trace.js";
import { audit, auditAlone } from "./audit.js";
import type { RecordedConversation, RecordedRequest } from "./conversation.js";
import { History, type HistoryEntry, type Joined } from "./history.js";
import { recordResults } from "./results.js";
import { ToolRuns } from "./tool-runs.js";

/** One request of someone else's loop, from its arrival to the end of its response. */
export interface Exchange extends Joined<RecordedRequest> {
  recorded: RecordedRequest;
  /** The results that it carries for its parent's calls, in their order. */
  results: (PartOf<"result"> | undefined)[];
}

export interface RecorderOptions {
  /** A log has no answer key, and may have missed requests. */
  key?: AnswerKey;
  /** The trace that a conversation's next request belongs in, and the conversation's number in that trace. */
  traceFor(conversation: RecordedConversation): [builder: TraceBuilder, number: number];
  /** Adds a call to its trace when there is no answer key. */
  addCall?(recorded: RecordedRequest, call: Call): void;
}

/** A guardrail may send the same messages as the agent, but it has another system prompt or other tools. */
const attemptKey = ({ prefix, request }: Joined<unknown>): string =>
  `${prefix} ${digest(request.system)} ${request.tools.length}`;

/** Sorts the traffic of someone else's loop into conversations, checks its messages, and feeds trace builders. */
export class Recorder {
  readonly runs = new ToolRuns();
  private readonly history: History<RecordedRequest>;
  /** The requests that got no usable response, by their history. The same history again is another attempt. */
  private readonly unanswered = new Map<string, { recorded: RecordedRequest; isRetry: boolean }[]>();
  private conversations = 0;

  constructor(private readonly options: RecorderOptions) {
    this.history = new History(options.key !== undefined, (recorded) => this.runs.open.delete(recorded));
  }

  begin(sent: ApiRequest, startMs: number | null): Exchange {
    const joined = this.history.join(sent);
    const { request, parent, added, prefix } = joined;
    const earlier = this.unanswered.size ? this.unanswered.get(attemptKey(joined))?.shift() : undefined;
    // A loop may hang up once it has the calls, and go on with them. Then that request needed no retry.
    if (earlier?.isRetry && earlier.recorded.traced.answeredMs === undefined && startMs !== null) {
      const { recorded } = earlier;
      this.runs.open.delete(recorded);
      recorded.builder.retry(recorded.traced, startMs, request.model);
      return { ...joined, recorded, results: [] };
    }
    const conversation =
      (parent?.owner ?? (earlier?.isRetry ? undefined : earlier?.recorded))?.conversation ?? this.newConversation();
    const [builder, number] = this.options.traceFor(conversation);
    conversation.requests++;
    if (conversation.missingTools.length) builder.conversation(number, this.noteTools(conversation, request));
    const { faults, results } = parent
      ? this.checkResults(joined, parent, startMs)
      : { faults: auditAlone(request), results: [] };
    if (request.misplacedFlag) {
      const evidence = `The switch for parallel use is in the wrong place: ${request.misplacedFlag}.`;
      faults.push({ kind: "parallel-disabled", evidence });
    }
    const { model, parallelOff } = request;
    const previous = parent?.owner.traced ?? null;
    const hasUserText = textIn(added, "user") !== "";
    const traced = builder.request({
      conversation: number,
      parent: previous,
      startMs,
      model,
      parallelOff,
      hasUserText,
      faults,
    });
    return { request, parent, added, prefix, recorded: { conversation, builder, traced }, results };
  }

  /** Records a call as soon as the stream has shown it. */
  addCall({ request, recorded }: Exchange, call: Call, readyMs: number | null): void {
    const { builder, traced, conversation } = recorded;
    const { progress } = conversation;
    const asked: Call = call.name === request.waitTool ? { ...call, indirect: true } : call;
    if (progress) builder.call(traced, asked, readyMs, (name, input) => describeCall(progress, name, input));
    else this.options.addCall?.(recorded, asked);
    this.runs.open.add(recorded);
  }

  /** Records the whole response. The mock knows it before it is delivered, and gives its end later. */
  addReply(exchange: Exchange, reply: Reply, sentBytes: number, endMs: number | null, errorCause?: ErrorCause): void {
    const { builder, traced } = exchange.recorded;
    for (const call of partsOf(reply.parts, "call").slice(traced.calls.length)) this.addCall(exchange, call, null);
    const { usage, model } = reply;
    // A request for no output only warms the cache, and has got what it asked for.
    const isWarmUp = exchange.request.maxTokens === 0 && reply.stop === "truncated";
    const stop = isWarmUp ? "end" : this.options.key ? stopOf(reply) : reply.stop;
    builder.response(traced, { endMs, stop, detail: isWarmUp ? undefined : reply.detail, errorCause, usage, model });
    if (stop !== "cut") this.history.add(exchange, reply, exchange.recorded, sentBytes);
    if (isWarmUp || !["tool_use", "end", "pause"].includes(stop))
      this.expectAgain(exchange, stop === "cut" && (errorCause ?? "temporary") === "temporary");
  }

  reject(exchange: Exchange, detail: string, endMs: number | null, errorCause?: ErrorCause): void {
    const { builder, traced } = exchange.recorded;
    builder.response(traced, { stop: "rejected", detail, endMs, errorCause });
    this.expectAgain(exchange, errorCause === "temporary");
  }

  /** The loop may send this request again. A retry replaces it in the trace, and any other attempt follows it. */
  expectAgain(exchange: Exchange, isRetry: boolean): void {
    if (!this.options.key) return;
    if (this.unanswered.size > LIMITS.historyExchanges) this.unanswered.clear();
    getOrAdd(this.unanswered, attemptKey(exchange), () => []).push({ recorded: exchange.recorded, isRetry });
  }

  private newConversation(): RecordedConversation {
    const { key } = this.options;
    const [progress, missingTools] = key ? [new Progress(key), [...key.tools.keys()]] : [null, []];
    return { number: this.conversations++, requests: 0, progress, missingTools, failures: new Map() };
  }

  private noteTools(conversation: RecordedConversation, request: ApiRequest): ConversationInfo {
    const offered = new Set(toolsOnOffer(request).map(({ name }) => name));
    const missingTools = conversation.missingTools.filter((name) => !offered.has(name));
    conversation.missingTools = missingTools;
    if (missingTools.length === this.options.key?.tools.size) return { role: "side" };
    return missingTools.length ? { role: "main", missingTools } : { role: "main" };
  }

  private checkResults(
    { request, added }: Joined<RecordedRequest>,
    { owner, reply, api, model }: HistoryEntry<RecordedRequest>,
    startMs: number | null,
  ): { faults: Fault[]; results: Exchange["results"] } {
    const { faults, results } = audit(reply, request, added, api === request.api && model === request.model);
    const { conversation, builder, traced } = owner;
    const answered = new Map<ToolCall, Exchange["results"][number]>();
    for (const result of conversation.awaited?.size ? partsOf(partsIn(added), "result") : []) {
      const call = conversation.awaited?.get(result.id);
      if (call && conversation.awaited?.delete(result.id)) answered.set(call, result);
    }
    if (this.runs.open.delete(owner)) {
      if (this.options.key) this.runs.reassign(owner, results);
      const asked = partsOf(reply.parts, "call");
      for (const [index, call] of traced.calls.entries()) {
        if (results[index] || !asked[index]?.isAsync) answered.set(call, results[index]);
        else conversation.awaited = (conversation.awaited ?? new Map()).set(call.id, call);
      }
      if (this.options.key && startMs !== null) builder.answered(traced, startMs);
    }
    faults.push(...recordResults(owner, [...answered.keys()], [...answered.values()], this.runs));
    return { faults, results };
  }
}
