import { basename } from "node:path";
import type { EffectGuesser } from "../analysis/log/effects.js";
import { needsOf, type Passage, valuesOf } from "../analysis/log/origins.js";
import { medianOf } from "../analysis/statistics.js";
import { learnCredentials } from "../api/credentials.js";
import { formatCount } from "../base/format.js";
import { type AnyJson, isRecord, nestsDeeperThan } from "../base/json.js";
import { LIMITS } from "../base/limits.js";
import { Secrets } from "../base/secrets.js";
import { FALLBACK_PROMPT } from "../scenario/check.js";
import type { ScenarioInput } from "../scenario/schema.js";
import { callLabel, hasFailed } from "../trace/trace.js";
import type { Transcript } from "../trace/transcript.js";
import { type Draft, simulatedEffect } from "./draft.js";
import { draftFromTraffic, type TimeSamples } from "./from-traffic.js";

/** `init --from` makes one task, with an answer key, of a logged conversation. */

/** A scenario takes at most this many calls from a conversation. */
const MAX_CALLS = 200;
/** The answer key leaves out longer arguments, since no model would repeat them exactly. */
const MAX_ARGUMENT_LENGTH = 300;

/** A call of a logged conversation that belongs in its answer key. */
interface LoggedCall {
  name: string;
  input: Record<string, unknown>;
  result: string | undefined;
  isWrite: boolean;
  /** The positions of the calls that it likely has to wait for. */
  after: Set<number>;
}

/** Skips failed calls, and calls that an earlier response made. Equal calls in one response, like dice rolls, stay. */
function loggedCalls({ steps, tools }: Transcript, system: string, guessEffect: EffectGuesser): LoggedCall[] {
  const calls: LoggedCall[] = [];
  const seen = new Set<string>();
  const passages: Passage[] = [{ kind: "told", text: `${system} ${valuesOf([...tools.values()])}`, call: -1 }];
  /** `barrier` holds the calls that all later calls wait for, and `since` holds the calls made after them. */
  let [barrier, since]: [number[], number[]] = [[], []];
  for (const [at, { request, results, userText, toolNames }] of steps.entries()) {
    const hasNewTools = toolNames !== steps[at - 1]?.toolNames;
    const newCalls = request.calls
      .map((call, index) => ({ call, label: callLabel(call), result: results[index] }))
      .filter(
        ({ call, label }) => request.stop === "tool_use" && !call.indirect && !hasFailed(call) && !seen.has(label),
      )
      .slice(0, MAX_CALLS - calls.length);
    for (const { label } of newCalls) seen.add(label);
    const fresh = newCalls.map(({ call: { name, input }, result }) => {
      const isWrite = guessEffect(name, input).effect === "write";
      return { name, input: isRecord(input) ? input : {}, result, isWrite };
    });
    const hasWrite = fresh.some(({ isWrite }) => isWrite);
    // A model decides on a write from all that it has read, and cannot call a tool before it is offered.
    if ((hasWrite || hasNewTools) && since.length) [barrier, since] = [since, []];
    const numbers = fresh.map((call) => calls.push({ ...call, after: new Set(barrier) }) - 1);
    if (hasWrite) [barrier, since] = [numbers, []];
    else since.push(...numbers);
    passages.push(
      { kind: "told", text: userText, call: -1 },
      ...numbers.map((call): Passage => ({ kind: "input", text: valuesOf(calls[call]?.input), call })),
      ...numbers.map((call): Passage => ({ kind: "result", text: calls[call]?.result ?? "", call })),
    );
  }
  for (const [call, needed] of needsOf(passages)) for (const other of needed) calls[call]?.after.add(other);
  return calls;
}

/** Infers a tool's input schema from its calls, for a log that lacks the tool's definition. */
function schemaFrom(calls: LoggedCall[]): AnyJson {
  const typeOf = (value: unknown): string => (Array.isArray(value) ? "array" : value === null ? "null" : typeof value);
  const types = new Map<string, Set<string>>();
  for (const [key, value] of calls.flatMap(({ input }) => Object.entries(input)))
    types.set(key, (types.get(key) ?? new Set<string>()).add(typeOf(value)));
  const properties = [...types].map(([key, [type, other]]) => [key, other ? {} : { type }]);
  return { type: "object", properties: Object.fromEntries(properties) };
}

const latencyOf = (samples: number[]): number | { samples: number[] } =>
  samples.length > 1 ? { samples } : (samples[0] ?? 0);

function mockOf({ callingMs, answeringMs }: TimeSamples): ScenarioInput["mock"] {
  if (!callingMs.length) return undefined;
  const longerMs = Math.round(medianOf(answeringMs) - medianOf(callingMs));
  return { first_token: latencyOf(callingMs), per_call: 0, answer: Math.max(0, longerMs || 0) };
}

export const callCount = ({ steps }: Transcript): number =>
  steps.reduce((count, { request }) => count + request.calls.length, 0);

/** The start of a conversation, with as many calls as a scenario takes. */
function beginningOf(transcript: Transcript): Transcript {
  let calls = 0;
  const last = transcript.steps.findIndex(({ request }) => {
    calls += request.calls.length;
    return calls >= MAX_CALLS;
  });
  return { ...transcript, steps: transcript.steps.slice(0, last < 0 ? undefined : last + 1) };
}

export function draftFromLog(whole: Transcript, times: TimeSamples, guessEffect: EffectGuesser): Draft {
  const transcript = beginningOf(whole);
  const { steps, place } = transcript;
  const defined = new Map([...whole.tools].filter(([, tool]) => !nestsDeeperThan(tool, LIMITS.nesting)));
  const system = steps.find((step) => step.system)?.system ?? "";
  const calls = loggedCalls({ ...transcript, tools: defined }, system, guessEffect);
  const names = [...new Set([...calls.map(({ name }) => name), ...defined.keys()])];
  const tools = names.map((name) => {
    const uses = calls.filter((call) => call.name === name);
    // A shell tool counts as a write if any of its commands wrote.
    const guess = guessEffect(name, (uses.find(({ isWrite }) => isWrite) ?? uses[0])?.input);
    return {
      definition: defined.get(name) ?? { name, input_schema: schemaFrom(uses) },
      effect: simulatedEffect(guess),
    };
  });
  const userText = [...new Set(steps.map((step) => step.userText.trim()))].filter(Boolean).join("\n\n");
  const total = `${whole.isCut ? "over " : ""}${formatCount(callCount(whole))}`;
  const heading = [
    `Made from the conversation at ${basename(place)}. Times are in milliseconds.`,
    "It holds text copied from that log: prompts, tool inputs and results. Read it before you share it.",
    ...(callCount(whole) > MAX_CALLS ? [`It stops at ${MAX_CALLS} of the ${total} calls.`] : []),
  ];
  const secrets = learnCredentials(new Secrets(names.join()));
  const yaml = draftFromTraffic({ heading, transcripts: [transcript], tools, times, latencyOf, secrets }, (writer) => {
    const { nameOf, remarks } = writer;
    const idOf = (index: number): string => `${nameOf(calls[index]?.name ?? "")}-${index + 1}`;
    const isShort = ([, value]: [string, unknown]): boolean => JSON.stringify(value).length <= MAX_ARGUMENT_LENGTH;
    const key = calls.map(({ name, input, result, after }, index) => ({
      id: idOf(index),
      tool: nameOf(name),
      input: Object.fromEntries(Object.entries(input).filter(isShort)),
      after: after.size ? [...after].sort((a, b) => a - b).map(idOf) : undefined,
      returns: writer.result(result),
    }));
    remarks.push(
      [["calls"], '"after" is guessed from the order of writes, and from words that an input shares with a result.'],
      [["mock"], "These are whole response times. The log does not show how long each call took to write."],
    );
    if (!userText) remarks.push([["prompt"], "The log does not hold the prompt. Put it here."]);
    return {
      model: steps.find(({ request }) => request.calls.length)?.request.model || undefined,
      system: writer.prompt(system),
      prompt: writer.prompt(userText) ?? FALLBACK_PROMPT,
      tools: writer.tools(),
      calls: key.length ? key : undefined,
      mock: mockOf(times),
    };
  });
  return { yaml };
}
