import { isForced } from "../api/shared.js";
import { nextSignature } from "../api/signature.js";
import { estimateUsage, partTokens } from "../api/tokens.js";
import { refersTo, toolsOnOffer } from "../api/tools-on-offer.js";
import type { ApiRequest, ChosenCall, MockReply, ToolDefinition } from "../api/wire.js";
import { roundMs } from "../base/clock.js";
import { happens } from "../base/random.js";
import { AnswerKey, type KeyCall } from "../scenario/answer-key.js";
import { sampleInput } from "../scenario/inputs.js";
import { drawLatency } from "../scenario/latency.js";
import { Progress } from "../scenario/progress.js";
import { DEFAULT_MOCK_TIMING, type Scenario } from "../scenario/schema.js";
import { reportsFailure } from "../tools/traced-call.js";

import { type Pacing, PROBE_TOOL } from "./pacing.js";

const ANSWER =
  "This is the mock model's answer. It stands for the few sentences in which a real model would put the results of " +
  "its tool calls together, and it has read none of them.";

export interface Draws {
  seed: number;
  trial: number;
}

export function batchesInTrial(scenario: Scenario, { seed, trial }: Draws): boolean {
  return happens(scenario.mock?.batch ?? 1, `batch ${seed} ${trial}`);
}

/** Returns the time of the first token, and then the time at which each call, or the answer, is complete. */
export function stageTimes({ mock }: Scenario, { seed, trial }: Draws, round: number, calls: number): number[] {
  const drawn = (key: keyof typeof DEFAULT_MOCK_TIMING, at: number): number =>
    drawLatency(mock?.[key] ?? DEFAULT_MOCK_TIMING[key], `${key} ${seed} ${trial} ${at}`);
  const first = drawn("first_token", round);
  const step = calls ? drawn("per_call", round) : drawn("answer", 0);
  const times = [first];
  for (let stage = 1; stage <= Math.max(calls, 1); stage++) times.push(roundMs(first + stage * step));
  return times;
}

export function roundOf({ turns }: ApiRequest): number {
  return turns.filter((turn) => turn.role === "assistant").length;
}

/** Says, by result id, whether the call failed. An entry here overrides what the result's text suggests. */
type KnownFailures = ReadonlyMap<string, boolean> | undefined;

function progressIn(key: AnswerKey, { turns }: ApiRequest, failures: KnownFailures): Progress {
  const progress = new Progress(key);
  const asked = new Map<string, KeyCall | null>();
  for (const { parts } of turns) {
    for (const part of parts) {
      if (part.type === "call") asked.set(part.id, progress.claim(part.name, part.input));
      const call = part.type === "result" && !part.isRunning && asked.get(part.id);
      if (call) progress.settle(call, !(failures?.get(part.id) ?? reportsFailure(part, call)));
    }
  }
  return progress;
}

function chooseCalls(
  key: AnswerKey,
  request: ApiRequest,
  pacing: Pacing | undefined,
  failures: KnownFailures,
): ChosenCall[] {
  const { toolChoice, allowedTools } = request;
  if (toolChoice === "none") return [];
  const allowed = new Map<string, ToolDefinition>();
  for (const tool of toolsOnOffer(request)) {
    const isChosen = typeof toolChoice === "string" || tool.name === toolChoice.tool;
    if (isChosen && (allowedTools?.some((reference) => refersTo(reference, tool)) ?? true))
      allowed.set(tool.name, tool);
  }
  const isAllowed = (call: KeyCall): boolean => allowed.has(call.tool.name);
  const callOf = ({ tool: { name }, sample }: KeyCall): ChosenCall => ({
    name,
    input: sample,
    tool: allowed.get(name),
  });
  const due = progressIn(key, request, failures).due().filter(isAllowed);
  if (pacing?.hasProbe && due.length && !roundOf(request)) return [{ name: PROBE_TOOL, input: {} }];
  const alone = request.parallelOff ? 0 : due.findIndex(({ id }) => pacing?.isAlone(undefined, id));
  const calls = (alone < 0 ? due : due.slice(0, alone || 1)).map(callOf);
  // A forced tool choice requires a call, even if no expected call is left.
  const [tool] = calls.length || !isForced(toolChoice) ? [] : allowed.values();
  if (!tool) return calls;
  const repeat = key.calls.find(isAllowed);
  return [repeat ? callOf(repeat) : { name: tool.name, input: sampleInput({}, tool.input_schema), tool }];
}

/** The mock model. Its reply depends only on the conversation so far, and never on the wording of a prompt. */
export function decide(
  scenario: Scenario,
  request: ApiRequest,
  serial: string,
  pacing: Pacing | undefined,
  failures: KnownFailures,
): MockReply {
  const limit = request.maxTokens ?? Number.POSITIVE_INFINITY;
  // A limit of 0 only warms the cache, and gets no content at all.
  const wanted = limit ? chooseCalls(AnswerKey.of(scenario), request, pacing, failures) : [];
  const calls: ChosenCall[] = [];
  let tokens = wanted.length ? 0 : partTokens({ type: "text", text: ANSWER }, request);
  for (const call of wanted) {
    calls.push(call);
    tokens += partTokens({ type: "call", id: "", name: call.name, input: call.input }, request);
    if (tokens > limit) break;
  }
  return {
    serial,
    model: request.model,
    thinking: request.thinks && calls.length ? nextSignature(request) : null,
    calls,
    text: calls.length || !limit ? null : ANSWER.slice(0, Math.ceil(ANSWER.length * Math.min(1, limit / tokens))),
    isTruncated: tokens > limit,
    usage: estimateUsage(request, Math.min(tokens, limit)),
  };
}
