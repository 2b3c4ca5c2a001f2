import type { Habit } from "../api/habits.js";
import { nextSignature } from "../api/signature.js";
import { InputCounter, partTokens } from "../api/tokens.js";
import type { ApiRequest, MockReply } from "../api/wire.js";
import { parseJson, textOrJson } from "../base/json.js";
import { schemaProblem } from "../scenario/inputs.js";
import { type CallOptions, chooseCalls, type MockCall } from "./calls.js";
import { fitted } from "./made-up.js";
import type { Position } from "./position.js";
import { extraTurn, mismatchIn } from "./position.js";
import { inScripts, type ScriptWork } from "./programs.js";

const ANSWER =
  "This is the mock model's answer. It stands for the few sentences in which a real model would put the results of " +
  "its tool calls together, and it has read none of them.";

const WAITING = "I am waiting for the results.";

export interface Decision extends MockReply {
  calls: MockCall[];
  /** Set if it starts, continues or ends a script. */
  scriptWork?: ScriptWork;
  /** It only waits for calls that are running. */
  isWaiting?: true;
}

interface ReplyOptions extends CallOptions {
  /** Makes the ids of the response unique. */
  number: number;
  /** Whether the request offers none of the scenario's tools. */
  isSide?: boolean;
  habit?: Habit;
  /** Cuts the last call short, as if the response had reached its limit on tokens there. */
  cutsCall?: boolean;
  /** The count of the whole input, if the request leaves out its history. */
  input?: InputCounter;
}

/** The answer that the scenario gives, or one that fits the request's schema. It is unset if any text will do. */
function answerFor(position: Position | undefined, { answerSchema }: ApiRequest): string | undefined {
  const listed = position?.script.turns[position.script.name === undefined ? 0 : position.turn]?.answer;
  const answer = position?.freshValues?.applyTo(listed) ?? listed;
  if (!answerSchema) return answer === undefined ? undefined : textOrJson(answer);
  const given = typeof answer === "string" ? parseJson(answer) : answer;
  const value = given === undefined || schemaProblem(given, answerSchema) ? fitted(given, answerSchema) : given;
  if (position?.script.name !== undefined && answer !== undefined) {
    const problem = given === undefined ? "it is not JSON" : schemaProblem(value, answerSchema);
    if (problem) throw mismatchIn(position.script, `the answer does not fit the request's schema (${problem})`);
  }
  return JSON.stringify(value);
}

/** The mock model. Its reply depends on how far the conversation has got, and never on the wording of a prompt. */
export function decide(position: Position | undefined, request: ApiRequest, options: ReplyOptions): Decision {
  const direct = directReply(position, request, options);
  if (!position) return direct;
  if (!direct.calls.length && !options.isSide && hasRunningCalls(position, request))
    return waitingReply(direct, request);
  return request.tools.some((tool) => tool.isScriptable)
    ? { ...direct, ...inScripts(direct, position, request) }
    : direct;
}

function hasRunningCalls({ progress }: Position, { waitTool, tools, toolChoice }: ApiRequest): boolean {
  return (waitTool ? toolChoice !== "none" : tools.some((tool) => tool.isAsync)) && progress.isWaiting();
}

/** With nothing else to do, a model calls the wait tool. If its API has none, it ends its turn. */
function waitingReply(reply: Decision, request: ApiRequest): Decision {
  const wait = request.waitTool && ({ type: "call", id: "", name: request.waitTool, input: {} } as const);
  const outputTokens = Math.round(partTokens(wait || { type: "text", text: WAITING }, request));
  const usage = { ...reply.usage, outputTokens };
  return {
    ...reply,
    usage,
    isTruncated: false,
    calls: wait ? [wait] : [],
    text: wait ? null : WAITING,
    isWaiting: true,
  };
}

function directReply(position: Position | undefined, request: ApiRequest, options: ReplyOptions): Decision {
  const isListed = position?.script.name !== undefined;
  if (isListed && position.turn >= position.script.turns.length) throw extraTurn(position.script);
  const limit = request.maxTokens ?? Number.POSITIVE_INFINITY;
  // A limit of 0 only warms the cache, and gets no content at all.
  const wanted = limit ? chooseCalls(position, request, options) : [];
  const answer =
    wanted.length || !limit ? undefined : answerFor(options.isSide && !isListed ? undefined : position, request);
  // A model keeps a title short. A listed response fitted its limit, whatever the estimate of its tokens says.
  const canBeCut = !limit || !(isListed || options.isSide);
  const calls: MockCall[] = [];
  let tokens = wanted.length ? 0 : partTokens({ type: "text", text: answer ?? ANSWER }, request);
  for (const call of wanted) {
    calls.push(call);
    tokens += partTokens({ type: "call", id: "", name: call.name, input: call.input }, request);
    if (tokens > limit && canBeCut) break;
  }
  const share = canBeCut || answer === undefined ? Math.min(1, limit / tokens) : 1;
  const text = answer ?? ANSWER;
  return {
    serial: `mock${String(options.number).padStart(6, "0")}`,
    model: request.model,
    // A model that thinks gets a signed block before its calls, so that a loop which drops the block is caught.
    thinking: request.thinks && calls.length ? nextSignature(request) : null,
    calls,
    text: calls.length || !limit ? null : text.slice(0, Math.ceil(text.length * share)),
    isTruncated:
      (tokens > limit && canBeCut) ||
      Boolean(
        calls.length
          ? options.cutsCall && !calls[0]?.tool?.isSearch
          : isListed && position.script.turns[position.turn]?.truncated,
      ),
    habit: options.habit,
    usage: (options.input ?? new InputCounter(request)).usage(Math.min(tokens, limit)),
  };
}
