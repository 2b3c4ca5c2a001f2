import { costOf } from "../api/cost.js";
import { plainName } from "../api/models.js";
import type { PriceList } from "../api/prices.js";
import type { Usage } from "../api/usage.js";
import type { Call } from "../api/wire.js";
import { roundMs } from "../base/clock.js";
import { nestsDeeperThan } from "../base/json.js";
import { LIMITS } from "../base/limits.js";
import {
  type ConversationInfo,
  type Failure,
  type Fault,
  type ModelRequest,
  type Mutable,
  type ToolCall,
  type Trace,
  withTimes,
} from "./trace.js";

export interface RequestEvent extends Pick<ModelRequest, "startMs" | "model" | "codingAgent" | "framework"> {
  conversation?: number;
  /** The default is the latest request that was not rejected. */
  parent?: ModelRequest | null;
  parallelOff?: boolean;
  hasUserText?: boolean;
  faults?: readonly Fault[];
}

type ResponseEvent = Partial<
  Pick<
    ModelRequest,
    "endMs" | "stop" | "detail" | "errorCause" | "usage" | "outputTokens" | "costUsd" | "form" | "said"
  >
> & {
  /** The model that the response names. */
  model?: string | null;
  hasUnlistedCalls?: boolean;
  mayHaveCalls?: boolean;
};

/** What an answer key, or a guess at the tool's effect, says about a call. */
export type CallDescription = Pick<ToolCall, "input" | "expected" | "effect" | "isFinal">;

/** An update to a call: its tool started or ended, or the model was sent its result. */
export type CallEvent = Partial<
  Pick<
    ToolCall,
    | "isBackground"
    | "startMs"
    | "endMs"
    | "outcome"
    | "error"
    | "pausedMs"
    | "wasRepeated"
    | "wasGivenUp"
    | "sentBack"
    | "isMcp"
    | "mcpClient"
    | "sight"
    | "blockedAt"
  >
>;

const writable = <T>(value: T): Mutable<T> => value;

/** A log may repeat a response's usage in several pieces, and an early piece may have incomplete counts. */
function largest(known: Usage | null, given: Usage | null): Usage | null {
  if (!known || !given) return known ?? given;
  const fuller = given.inputTokens >= known.inputTokens ? given : known;
  fuller.outputTokens = Math.max(known.outputTokens, given.outputTokens);
  return fuller;
}

/**
 * Makes a trace from events, for the built-in loop, the gateway and every log reader. Each method is an event. The
 * requests and calls that it returns are for use in later events, and their times are on the sender's clock.
 */
export class TraceBuilder {
  protected readonly requests: ModelRequest[] = [];
  /** How many requests `take` has removed. Until a trace is built, `parent` counts those too. */
  private taken = 0;
  private conversations: ConversationInfo[] | undefined;
  private retries = 0;
  private retryWaitMs = 0;
  /** When the conversation began, if a log gives that and no times. A price can depend on it. */
  protected dateMs: number | null | undefined;

  /** `prices` is for responses that come with no cost. */
  constructor(private readonly prices?: PriceList) {}

  conversation(number: number, info: ConversationInfo): void {
    this.conversations ??= [];
    this.conversations[number] = info;
  }

  /** The place of a call in the trace. */
  placeOf(request: ModelRequest, call: ToolCall): ConversationInfo["startedBy"] {
    const index = this.requests.lastIndexOf(request);
    return index < 0 ? undefined : { request: this.taken + index, call: request.calls.indexOf(call) };
  }

  request(event: RequestEvent): ModelRequest {
    const {
      conversation = 0,
      parent,
      startMs,
      model,
      codingAgent,
      framework,
      parallelOff,
      hasUserText,
      faults,
    } = event;
    const index =
      parent === null
        ? -1
        : this.requests.findLastIndex((other) => (parent === undefined ? other.stop !== "rejected" : other === parent));
    const request: Mutable<ModelRequest> = {
      conversation,
      parent: index < 0 ? null : this.taken + index,
      startMs,
      endMs: null,
      stop: "cut",
      usage: null,
      costUsd: null,
      calls: [],
    };
    if (model !== undefined) request.model = model;
    if (codingAgent) request.codingAgent = codingAgent;
    if (framework) request.framework = framework;
    if (parallelOff) request.parallelOff = true;
    if (hasUserText) request.hasUserText = true;
    if (faults?.length) request.faults = faults;
    this.requests.push(request);
    return request;
  }

  /** A call in the response is complete. */
  call(
    request: ModelRequest,
    call: Call,
    readyMs: number | null,
    describe: (name: string, input: unknown) => CallDescription,
  ): ToolCall {
    const { id, name } = call;
    const isTooDeep = nestsDeeperThan(call.input, LIMITS.nesting);
    const given = isTooDeep ? `nested over ${LIMITS.nesting} levels deep` : call.input;
    const { input, expected, effect, isFinal } = describe(name, given);
    const traced: ToolCall = { id, name, input, expected, effect, readyMs, startMs: null, endMs: null, outcome: null };
    if (call.indirect) writable(traced).indirect = true;
    else if (call.script) writable(traced).script = call.script;
    if (isFinal) writable(traced).isFinal = true;
    (request.calls as ToolCall[]).push(traced);
    return traced;
  }

  /** A response, or a piece of one, has arrived. */
  response(handle: ModelRequest, event: ResponseEvent): void {
    const request = writable(handle);
    const { endMs, stop, detail, errorCause, usage = null, costUsd, model, hasUnlistedCalls } = event;
    request.endMs = endMs ?? request.endMs;
    request.stop = stop ?? request.stop;
    request.usage = largest(request.usage, usage);
    request.costUsd = costUsd ?? request.costUsd;
    if (detail) request.detail = detail;
    if (errorCause) request.errorCause = errorCause;
    if (event.said) request.said = event.said;
    if (event.form) request.form = event.form;
    if (event.outputTokens !== undefined) request.outputTokens = event.outputTokens;
    if (hasUnlistedCalls) request.hasUnlistedCalls = true;
    if (event.mayHaveCalls) request.mayHaveCalls = true;
    if (!model || model === request.model) return;
    if (request.model === "") request.model = model;
    else if (plainName(model) !== plainName(request.model ?? "")) request.servedModel = model;
  }

  tool(call: ToolCall, event: CallEvent): void {
    Object.assign(call, event);
  }

  /** A fault that shows only after the request has been read. */
  fault(request: ModelRequest, fault: Fault): void {
    writable(request).faults = [...(request.faults ?? []), fault];
  }

  /** An agent has sent the results of this request's calls. */
  answered(request: ModelRequest, atMs: number): void {
    writable(request).answeredMs = atMs;
  }

  /** The request was delayed until `untilMs`. Its retries took `waitMs` of that time. */
  paused(request: ModelRequest, untilMs: number, retries = 0, waitMs = 0): void {
    const pausedMs = roundMs(untilMs - (request.startMs ?? untilMs));
    if (pausedMs > 0) writable(request).pausedMs = pausedMs;
    this.retries += retries;
    this.retryWaitMs += waitMs;
  }

  /** A failed request is being sent again. The new attempt takes the place of the old one. */
  retry(request: ModelRequest, atMs: number, model: string): void {
    this.paused(request, atMs, 1, atMs - (request.startMs ?? atMs) - (request.pausedMs ?? 0));
    const blank = { endMs: null, stop: "cut", usage: null, calls: [], detail: undefined, errorCause: undefined };
    Object.assign(request, blank, { model });
  }

  /** Moves every point in time so far. */
  retime(change: (ms: number) => number): void {
    for (const request of this.requests) {
      const { calls, ...moved } = withTimes(request, change);
      Object.assign(request, moved);
      for (const [index, call] of request.calls.entries()) Object.assign(call, calls[index]);
    }
  }

  /** The trace so far, with the sender's times. It is not a copy, so it is valid only until the next event. */
  peek(failure: Failure | null = null): Trace {
    const { requests, conversations, retries, retryWaitMs } = this;
    return conversations
      ? { requests, conversations, failure, retries, retryWaitMs }
      : { requests, failure, retries, retryWaitMs };
  }

  /** The trace so far, or that of its first `count` requests. Later events do not change it. */
  build(failure: Failure | null = null, count = this.requests.length): Trace {
    const { prices, taken } = this;
    const drafts = this.requests.slice(0, count);
    // Times are made relative to the first request, since a log has dates and an agent's times include its start-up.
    const zero = drafts.find(({ startMs }) => startMs !== null)?.startMs ?? null;
    const fromZero = (ms: number): number | null => (zero === null ? null : roundMs(ms - zero));
    const requests = drafts.map((draft) => {
      const request = withTimes(draft, fromZero);
      if (draft.parent !== null) request.parent = draft.parent < taken ? null : draft.parent - taken;
      if (prices && request.usage)
        request.costUsd ??= costOf(
          request.usage,
          prices(request.model ?? "", request.servedModel),
          prices,
          draft.startMs ?? draft.endMs ?? this.dateMs,
        );
      return request;
    });
    return Object.assign(
      this.peek(failure),
      { requests },
      this.conversations && { conversations: [...this.conversations] },
    );
  }

  /** Builds the trace of the first requests, and forgets them. */
  protected take(count: number): Trace {
    const trace = this.build(null, count);
    this.requests.splice(0, count);
    this.taken += count;
    return trace;
  }
}
