import type { ErrorCause } from "../api/errors.js";
import { stopOf, withOutputLimit } from "../api/response.js";
import { callsMcpTool, isForced, toolsOnOffer } from "../api/tools-on-offer.js";
import { lastUserText, partsIn, partsOf, textIn, textsSent } from "../api/turns.js";
import type { ApiRequest, Call, PartOf, Reply, Stop, Turn } from "../api/wire.js";
import { digest } from "../base/json.js";
import { LIMITS } from "../base/limits.js";
import { getOrAdd } from "../base/lists.js";
import type { MockCall } from "../mock/calls.js";
import type { Position } from "../mock/position.js";
import { describeCall } from "../mock/traced-call.js";
import { Progress } from "../scenario/progress.js";
import { resolveName } from "../scenario/tool-names.js";
import type { CallDescription, TraceBuilder } from "../trace/builder.js";
import { type ConversationInfo, endsTurn, type Fault, type ToolCall } from "../trace/trace.js";
import type { TranscriptBuilder, TranscriptStep } from "../trace/transcript.js";
import { audit, auditAlone } from "./audit.js";
import type { RecordedConversation, RecordedRequest } from "./conversation.js";
import { History, type HistoryEntry, type Joined } from "./history.js";
import { recordResults, recordSummarised } from "./results.js";
import { firstResults, rewriteIn } from "./rewrites.js";
import type { Scripting } from "./scripting.js";
import { SubAgents } from "./sub-agents.js";
import { Summaries } from "./summaries.js";
import { ToolRuns } from "./tool-runs.js";

/** One request of someone else's loop, from its arrival to the end of its response. */
export interface Exchange extends Joined<RecordedRequest> {
  recorded: RecordedRequest;
  /** The results that it carries for its parent's calls, in their order. */
  results: (PartOf<"result"> | undefined)[];
  /** Set if transcripts are kept. */
  step?: TranscriptStep;
}

export interface RecorderOptions {
  /** A log may have missed requests. The gateway sees them all. */
  isLog?: boolean;
  /** Set if there is a scenario. */
  scripting?: Scripting;
  /** The trace that a conversation's next request belongs in, and the conversation's number in that trace. */
  traceFor(conversation: RecordedConversation): [builder: TraceBuilder, number: number];
  /** The transcript that a conversation's next request belongs in. Without this, no text is kept. */
  transcriptFor?(conversation: RecordedConversation): TranscriptBuilder;
  /** Gets each request of the mock when its response has been delivered, or when it is rejected. */
  onEnd?(recorded: RecordedRequest): void;
}

/** A guardrail may send the same messages as the agent, but it has another system prompt or other tools. */
const attemptKey = ({ prefix, request }: Joined<unknown>): string =>
  `${prefix} ${digest(request.system)} ${request.tools.length}`;

const USABLE_STOPS: Stop[] = ["tool_use", "end", "truncated", "pause", "empty", "refusal"];
const MAIN: ConversationInfo = { role: "main" };

/** Each request has its own progress, so that a history which is sent twice gets the same response twice. */
function copyOf(position: Position | undefined): Position | undefined {
  return position && { ...position, progress: new Progress(position.script.key, position.progress) };
}

/** Sorts the traffic of someone else's loop into conversations, checks its messages, and feeds trace builders. */
export class Recorder {
  readonly runs = new ToolRuns();
  private readonly history: History<RecordedRequest>;
  /** The requests that got no usable response, by their history. The same history again is another attempt. */
  private readonly unanswered = new Map<string, (Pick<Exchange, "recorded" | "step"> & { isRetry: boolean })[]>();
  private readonly subAgents = new SubAgents(this.runs.open);
  private readonly summaries = new Summaries(this.runs);
  private conversations = 0;

  constructor(private readonly options: RecorderOptions) {
    this.history = new History(!options.isLog, (recorded) => this.runs.open.delete(recorded));
  }

  begin(sent: ApiRequest, startMs: number | null): Exchange {
    const { scripting } = this.options;
    const joined = this.history.join(sent);
    const { request, added } = joined;
    const earlier = this.unanswered.size ? this.unanswered.get(attemptKey(joined))?.shift() : undefined;
    // A loop may hang up once it has the calls, and go on with them. Then that request needed no retry.
    if (earlier?.isRetry && earlier.recorded.traced.answeredMs === undefined && startMs !== null) {
      const { recorded, step } = earlier;
      // A transcript keeps each attempt, as a log of the same traffic would.
      if (step) [step.request, step.messages] = [{ ...recorded.traced }, undefined];
      this.runs.open.delete(recorded);
      recorded.builder.retry(recorded.traced, startMs, request.model);
      recorded.position = copyOf(recorded.positionBefore);
      return this.transcribed({ ...joined, recorded, results: [] });
    }
    const parent = !earlier && joined.parent && this.isFork(joined.parent.owner) ? undefined : joined.parent;
    if (parent) parent.owner.isContinued = true;
    const attempt = parent || earlier?.isRetry ? undefined : earlier?.recorded;
    const known = (parent?.owner ?? attempt)?.conversation;
    const [conversation, summarised] = known ? [known] : this.newOrSummarised(request, startMs);
    const { faults, results } = parent
      ? this.checkResults(joined, parent, startMs)
      : { faults: auditAlone(request), results: [] };
    if (request.misplacedFlag) {
      const evidence = `The switch for parallel use is in the wrong place: ${request.misplacedFlag}.`;
      faults.push({ kind: "parallel-disabled", evidence });
    }
    const previous = parent?.owner ?? summarised;
    const positionBefore = previous
      ? scripting?.advance(previous, request, added)
      : attempt
        ? attempt.positionBefore
        : scripting?.start(request);

    const [builder, number] = this.options.traceFor(conversation);
    const info = scripting?.describe(positionBefore, request, conversation.requests ? conversation.info : undefined);
    if (!this.options.isLog && (!conversation.requests || (info && info !== conversation.info)))
      this.describe(conversation, info ?? conversation.info);
    conversation.requests++;
    const { model, parallelOff } = request;
    const hasUserText = summarised !== undefined || textIn(added, "user") !== "";
    const event = {
      conversation: number,
      parent: previous?.traced ?? null,
      startMs,
      model,
      codingAgent: request.sender?.agent.id,
      framework: request.framework,
      parallelOff,
      hasUserText,
      faults,
    };
    const traced = builder.request(event);
    const recorded = { conversation, builder, traced, positionBefore, position: copyOf(positionBefore) };
    return this.transcribed({ request, parent, added, prefix: joined.prefix, recorded, results });
  }

  /** Records a call as soon as the stream has shown it. `chosen` is given by the mock. */
  addCall({ request, recorded }: Exchange, call: Call, readyMs: number | null, chosen?: MockCall): void {
    const { builder, traced, position } = recorded;
    const asked: Call = call.name === request.waitTool || chosen?.isAnswer ? { ...call, indirect: true } : { ...call };
    if (call.script && !this.options.isLog) asked.indirect = undefined;
    if (position) asked.name = resolveName(position.script.key.tools, call.name);
    const describe = (name: string, input: unknown): CallDescription =>
      position && !chosen?.isAnswer
        ? describeCall(
            position.progress,
            name,
            input,
            chosen?.expected,
            position.script.scenario.recorded ? position.freshValues : undefined,
          )
        : { input, expected: null, effect: null, isFinal: chosen?.isAnswer };
    const added = builder.call(traced, asked, readyMs, describe);
    if (callsMcpTool(call, request)) builder.tool(added, { isMcp: true });
    if (!this.options.isLog) this.subAgents.addCall({ call: added, recorded });
    this.runs.open.add(recorded);
  }

  /** Records the whole response. The mock knows it before it is delivered, and gives its end later. */
  addReply(exchange: Exchange, said: Reply, sentBytes: number, endMs: number | null, errorCause?: ErrorCause): void {
    const reply = withOutputLimit(said, exchange.request.maxTokens);
    const { builder, traced } = exchange.recorded;
    for (const call of partsOf(reply.parts, "call").slice(traced.calls.length)) this.addCall(exchange, call, null);
    const { usage, model } = reply;
    // A request for no output only warms the cache, and has got what it asked for.
    const isWarmUp = exchange.request.maxTokens === 0 && reply.stop === "truncated";
    const stop = isWarmUp ? "end" : this.options.isLog ? reply.stop : stopOf(reply);
    builder.response(traced, { endMs, stop, detail: isWarmUp ? undefined : reply.detail, errorCause, usage, model });
    // An app may stop reading a stream once it has what it needs.
    const isUsable = USABLE_STOPS.includes(stop) || (stop === "cut" && !errorCause && reply.parts.length > 0);
    const messages = exchange.step?.messages;
    if (messages && isUsable) messages.answer = textIn([{ role: "assistant", parts: reply.parts }], "assistant");
    if (stop !== "cut") this.history.add(exchange, reply, exchange.recorded, sentBytes);
    if (!this.options.isLog && !isWarmUp) this.noteReply(exchange.recorded, reply);
    if (isWarmUp || !["tool_use", "end", "pause"].includes(stop))
      this.expectAgain(exchange, stop === "cut" && (errorCause ?? "temporary") === "temporary");
  }

  reject(exchange: Exchange, detail: string, endMs: number | null, errorCause?: ErrorCause): void {
    const { builder, traced } = exchange.recorded;
    builder.response(traced, { stop: "rejected", detail, endMs, errorCause });
    this.expectAgain(exchange, errorCause === "temporary");
    this.options.onEnd?.(exchange.recorded);
  }

  /** The loop may send this request again. A retry replaces it in the trace, and any other attempt follows it. */
  expectAgain(exchange: Exchange, isRetry: boolean): void {
    if (this.options.isLog) return;
    const { recorded, step } = exchange;
    if (this.unanswered.size > LIMITS.historyExchanges) this.unanswered.clear();
    getOrAdd(this.unanswered, attemptKey(exchange), () => []).push({ recorded, step, isRetry });
  }

  /** The mock has delivered the last of a response. */
  end({ recorded }: Exchange, endMs: number): void {
    recorded.builder.response(recorded.traced, { endMs });
    this.options.onEnd?.(recorded);
  }

  /** Adds a request, and the results that it carries, to its conversation's transcript. */
  private transcribed(exchange: Exchange): Exchange {
    const { request, added, results, recorded } = exchange;
    const transcript = this.options.transcriptFor?.(recorded.conversation);
    if (!transcript) return exchange;
    const owner = exchange.parent?.owner;
    const parent = owner?.conversation === recorded.conversation ? owner.traced : null;
    for (const [index, call] of parent?.calls.entries() ?? [])
      if (results[index]) transcript.addResult(call, results[index].content);
    const news = parent ? added.filter(({ role }) => role !== "assistant") : request.turns;
    transcript.setSetting({ system: request.system, tools: toolsOnOffer(request) });
    transcript.addUserText(textIn(news, "user"));
    const step = transcript.addStep(recorded.traced, `conversation ${recorded.conversation.number}`, parent);
    step.messages = {
      sent: textsSent(news),
      prompt: parent ? step.userText : lastUserText(news),
      wantsJson: request.answerSchema !== undefined,
      isForced: isForced(request.toolChoice),
    };
    return { ...exchange, step };
  }

  /** A listed conversation has one line of turns. So a second follow-up to one answer begins a new conversation. */
  private isFork({ isContinued, traced, position }: RecordedRequest): boolean {
    const isListed = this.options.scripting ? position?.script.name !== undefined : !this.options.isLog;
    return Boolean(isContinued && isListed && endsTurn(traced));
  }

  /** The conversation of a request that continues no known response, and the request that its text sums up, if any. */
  private newOrSummarised(request: ApiRequest, startMs: number | null): [RecordedConversation, RecordedRequest?] {
    const fresh: RecordedConversation = {
      number: this.conversations,
      requests: 0,
      info: MAIN,
      setting: "",
      prompt: "",
    };
    if (!this.options.isLog) {
      fresh.setting = digest(request.system + request.tools.map(({ name }) => name));
      fresh.prompt = lastUserText(request.turns);
      const last = this.summaries.continuedBy(fresh);
      if (last) {
        last.conversation.prompt = fresh.prompt;
        if (this.runs.open.delete(last)) recordSummarised(last, startMs ?? 0);
        return [last.conversation, last];
      }
      fresh.startedBy = this.subAgents.byPrompt(fresh, startMs ?? 0);
    }
    this.conversations++;
    return [fresh];
  }

  private noteReply(recorded: RecordedRequest, { parts }: Reply): void {
    const { traced, position, conversation } = recorded;
    const answer = traced.calls.length ? "" : textIn([{ role: "assistant", parts }], "assistant");
    if (answer) this.subAgents.addAnswer(recorded, answer);
    // In a recording, a summary begins a conversation of its own.
    if (!position || position.script.name !== undefined) return;
    const { role, missingTools } = conversation.info;
    const hasMoreToDo = endsTurn(traced) ? !missingTools && position.progress.isGathering() : true;
    this.summaries.addResponse(recorded, answer, role === "main" && hasMoreToDo);
  }

  private describe(conversation: RecordedConversation, info: ConversationInfo): void {
    const [builder, number] = this.options.traceFor(conversation);
    const { call, recorded } = conversation.startedBy ?? {};
    const startedBy = call && recorded && builder.placeOf(recorded.traced, call);
    conversation.info = startedBy ? { ...info, startedBy } : info;
    builder.conversation(number, conversation.info);
  }

  private checkResults(
    { request, added, isEdited }: Joined<RecordedRequest>,
    parent: HistoryEntry<RecordedRequest>,
    startMs: number | null,
  ): { faults: Fault[]; results: Exchange["results"] } {
    const { owner, reply, api, model } = parent;
    const { faults, results } = audit(reply, request, added, api === request.api && model === request.model);
    const evidence = isEdited && rewriteIn(request.turns, this.history.responseWith);
    if (evidence) faults.unshift({ kind: "rewritten-history", evidence });
    if (!faults.length) parent.results ??= firstResults(added);
    const answered = this.answerCalls(parent, added, results, startMs);
    const inResults = recordResults(owner, [...answered.keys()], [...answered.values()], this.runs);
    // Results that share one text have no ids that could be swapped.
    const isText = faults.some(({ kind }) => kind === "calls-as-text");
    faults.push(...inResults.filter(({ kind }) => !isText || kind !== "swapped-result"));
    return { faults, results };
  }

  /** Closes a response's calls. Gives each call that is now due with its result, including earlier async ones. */
  private answerCalls(
    { owner, reply }: HistoryEntry<RecordedRequest>,
    added: Turn[],
    results: Exchange["results"],
    startMs: number | null,
  ): Map<ToolCall, Exchange["results"][number]> {
    const { conversation, builder, traced } = owner;
    const answered = new Map<ToolCall, Exchange["results"][number]>();
    for (const result of conversation.awaited?.size ? partsOf(partsIn(added), "result") : []) {
      const call = conversation.awaited?.get(result.id);
      if (call && conversation.awaited?.delete(result.id)) answered.set(call, result);
    }
    if (!this.runs.open.delete(owner)) return answered;
    const { isLog } = this.options;
    if (!isLog) this.runs.reassign(owner, results);
    const asked = partsOf(reply.parts, "call");
    for (const [index, call] of traced.calls.entries()) {
      const result = results[index];
      if (result || !asked[index]?.isAsync) answered.set(call, result);
      if (result ? result.isRunning : asked[index]?.isAsync) {
        conversation.awaited = (conversation.awaited ?? new Map()).set(call.id, call);
        builder.tool(call, { isBackground: true });
      }
      const child = result && !isLog && this.subAgents.byAnswer({ call, recorded: owner }, result);
      if (!child) continue;
      child.conversation.startedBy = { call, recorded: owner };
      this.describe(child.conversation, child.conversation.info);
    }
    if (!isLog && startMs !== null) builder.answered(traced, startMs);
    return answered;
  }
}
