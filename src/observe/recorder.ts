import { withoutDate } from "../api/models.js";
import { costOf, type PriceList } from "../api/prices.js";
import { partsIn, partsOf } from "../api/shared.js";
import type { ApiRequest, Call, PartOf, Reply, Turn } from "../api/wire.js";
import { listOf } from "../base/format.js";
import { AnswerKey } from "../scenario/answer-key.js";
import { Progress } from "../scenario/progress.js";
import type { Scenario } from "../scenario/schema.js";
import { traceCall } from "../tools/traced-call.js";
import { emptyTrace, type Fault, hasFailed, type ModelRequest, type ToolCall, type Trace } from "../trace/trace.js";
import { audit, auditAlone } from "./audit.js";
import { History, type Joined } from "./history.js";
import { noteResults } from "./results.js";

export interface RecordedConversation {
  /** From 0, in order of their first requests. */
  number: number;
  trace: Trace;
  progress: Progress | null;
  /** By the id of a result: whether it stands for a failure, however the loop worded it. */
  failures: Map<string, boolean>;
  /** The async calls whose results are still to come, by id. */
  awaited?: Map<string, ToolCall>;
}

/** What outlives an exchange: its place in a trace, without its messages. */
export interface RecordedRequest {
  conversation: RecordedConversation;
  traced: ModelRequest;
}

/** One request on its way through someone else's loop. */
export interface Exchange extends Joined<RecordedRequest> {
  recorded: RecordedRequest;
  /** The results that it carries for its parent's calls, in their order. */
  results: (string | undefined)[];
}

export interface RecorderOptions {
  prices: PriceList;
  /** The answer key. A log has none, and may have missed exchanges. */
  scenario?: Scenario;
  /** Puts every request in one trace, as for one trial of an agent. */
  isOneConversation?: boolean;
}

/** Turns the traffic of a loop that is not ours into traces, noting the faults that only its messages show. */
export class Recorder {
  /** Responses whose calls may yet be run, oldest first. */
  readonly open = new Set<RecordedRequest>();
  private readonly history: History<RecordedRequest>;
  private readonly key: AnswerKey | null;
  private latest: RecordedConversation | undefined;

  constructor(private readonly options: RecorderOptions) {
    this.key = options.scenario ? AnswerKey.of(options.scenario) : null;
    this.history = new History(this.key !== null, (recorded) => this.open.delete(recorded));
  }

  begin(sent: ApiRequest, startMs: number | null): Exchange {
    const joined = this.history.join(sent);
    const { request, parent, added, prefix } = joined;
    const conversation = parent?.owner.conversation ?? this.newConversation();
    const traced: ModelRequest = {
      startMs,
      endMs: null,
      stop: "cut",
      usage: null,
      costUsd: null,
      calls: [],
      model: request.model,
    };
    if (request.parallelOff) traced.parallelOff = true;
    const { faults, results } = this.inspect(joined, startMs);
    if (request.misplacedFlag) {
      faults.push({
        kind: "parallel-disabled",
        evidence: `The switch for parallel use is in the wrong place: ${request.misplacedFlag}.`,
      });
    }
    if (faults.length) traced.faults = faults;
    conversation.trace.requests.push(traced);
    return { request, parent, added, prefix, recorded: { conversation, traced }, results };
  }

  /** Notes a call as soon as the stream has shown it. */
  addCall(exchange: Exchange, call: Call, readyMs: number | null): void {
    const isWait = call.name === exchange.request.waitTool;
    exchange.recorded.traced.calls.push(
      traceCall(isWait ? { ...call, indirect: true } : call, readyMs, exchange.recorded.conversation.progress),
    );
    this.open.add(exchange.recorded);
  }

  /** Takes the whole response. The caller sets `endMs` once it has been delivered. */
  answer(exchange: Exchange, reply: Reply, sentBytes: number): void {
    const { request } = exchange;
    const { traced } = exchange.recorded;
    for (const call of partsOf(reply.parts, "call").slice(traced.calls.length)) this.addCall(exchange, call, null);
    // A request for no output only warms the cache, and has got what it asked for.
    const isWarmUp = request.maxTokens === 0 && reply.stop === "truncated";
    traced.stop = isWarmUp ? "end" : reply.stop;
    traced.usage = reply.usage;
    const { prices } = this.options;
    traced.costUsd = costOf(reply.usage, prices(request.model, reply.model), prices);
    if (reply.model && withoutDate(reply.model) !== withoutDate(request.model)) traced.servedModel = reply.model;
    if (reply.detail && !isWarmUp) traced.detail = reply.detail;
    if (reply.stop !== "cut") this.history.add(exchange, reply, exchange.recorded, sentBytes);
  }

  reject({ recorded }: Exchange, detail: string, endMs: number | null): void {
    Object.assign(recorded.traced, { stop: "rejected", detail, endMs });
  }

  private newConversation(): RecordedConversation {
    if (this.latest && this.options.isOneConversation) return this.latest;
    this.latest = {
      number: (this.latest?.number ?? -1) + 1,
      trace: emptyTrace(),
      progress: this.key && new Progress(this.key),
      failures: new Map(),
    };
    return this.latest;
  }

  private inspect(
    { request, parent, added }: Joined<RecordedRequest>,
    startMs: number | null,
  ): { faults: Fault[]; results: Exchange["results"] } {
    if (!parent) return { faults: auditAlone(request), results: [] };
    const isSameModel = parent.api === request.api && parent.model === request.model;
    const { faults, results } = audit(parent.reply, request, added, isSameModel);
    const { conversation, traced } = parent.owner;
    const [calls, answers] = takeLateResults(conversation, added);
    if (this.open.delete(parent.owner)) {
      const asked = partsOf(parent.reply.parts, "call");
      for (const [index, call] of traced.calls.entries()) {
        if (!results[index] && asked[index]?.isAsync) {
          conversation.awaited ??= new Map();
          conversation.awaited.set(call.id, call);
        } else {
          calls.push(call);
          answers.push(results[index]);
        }
      }
      if (this.key && startMs !== null) traced.answeredMs = startMs;
    }
    faults.push(...noteResults(calls, answers, this.key));
    for (const [index, call] of this.key ? calls.entries() : []) {
      const result = answers[index];
      const didFail =
        !result || result.isError || (call.outcome === null ? call.sentBack === "error" : hasFailed(call));
      if (result && !result.isRunning) conversation.failures.set(result.id, didFail);
      const expected = this.key?.byId.get(call.expected ?? "");
      if (expected) conversation.progress?.settle(expected, !didFail);
    }
    return { faults, results: results.map((result) => result?.content) };
  }
}

/** The async calls of earlier responses that these turns answer, and their results. */
function takeLateResults(
  { awaited }: RecordedConversation,
  added: Turn[],
): [calls: ToolCall[], results: (PartOf<"result"> | undefined)[]] {
  const [calls, results]: ReturnType<typeof takeLateResults> = [[], []];
  for (const result of awaited?.size ? partsOf(partsIn(added), "result") : []) {
    const call = awaited?.get(result.id);
    if (!call) continue;
    awaited?.delete(result.id);
    calls.push(call);
    results.push(result);
  }
  return [calls, results];
}

/** The fault, if any, in a loop that has stopped with calls unanswered. After a crash, only a tool's failure tells. */
export function noteAbandoned(trace: Trace, didExitCleanly: boolean): void {
  const last = trace.requests.at(-1);
  if (last?.stop !== "tool_use") return;
  const failed = last.calls.find(hasFailed);
  const expected = last.calls.filter((call) => call.expected).map((call) => call.name);
  let fault: Fault | undefined;
  if (failed)
    fault = { kind: "lost-siblings", evidence: `${failed.name} failed, and the run ended with no result sent.` };
  else if (didExitCleanly && expected.length) {
    fault = { kind: "missing-result", evidence: `The run ended with no result sent for ${listOf(expected)}.` };
  }
  if (fault) last.faults = [...(last.faults ?? []), fault];
}
