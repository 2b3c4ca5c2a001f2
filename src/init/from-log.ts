import { basename } from "node:path";
import type { EffectGuesser } from "../analysis/log/effects.js";
import { medianOf } from "../analysis/statistics.js";
import { learnCredentials } from "../api/credentials.js";
import { clip, formatCount } from "../base/format.js";
import { type AnyJson, textOrJson } from "../base/json.js";
import { LIMITS } from "../base/limits.js";
import { Secrets } from "../base/secrets.js";
import { FALLBACK_PROMPT } from "../scenario/check.js";
import type { ScenarioInput } from "../scenario/schema.js";
import { type ConversationPicker, MAX_CALLS, type PickedConversation } from "./conversation-picker.js";
import { commented, type Draft, nameMaker, type Remark } from "./draft.js";
import { draftTool, effectRemarks } from "./from-tools.js";
import { type LoggedCall, loggedCalls } from "./logged-calls.js";

/** Lengths in characters. The answer key leaves out longer arguments, since no model would repeat them exactly. */
const MAX_LENGTH = { argument: 300, result: 2_000, prompt: 100_000 };

/** Infers a tool's input schema from its calls, for a log that lacks the tool's definition. */
function schemaFrom(calls: LoggedCall[]): AnyJson {
  const typeOf = (value: unknown): string => (Array.isArray(value) ? "array" : value === null ? "null" : typeof value);
  const types = new Map<string, Set<string>>();
  for (const [key, value] of calls.flatMap(({ input }) => Object.entries(input)))
    types.set(key, (types.get(key) ?? new Set<string>()).add(typeOf(value)));
  const properties = [...types].map(([key, [type, other]]) => [key, other ? {} : { type }]);
  return { type: "object", properties: Object.fromEntries(properties) };
}

function latencyOf(samples: number[]): number | { samples: number[] } | undefined {
  const possible = samples.filter((ms) => ms >= 0 && ms <= LIMITS.durationMs);
  return possible.length > 1 ? { samples: possible } : possible[0];
}

function mockOf({ callingMs, answeringMs }: ConversationPicker): ScenarioInput["mock"] {
  const first_token = latencyOf(callingMs);
  if (first_token === undefined) return undefined;
  const longerMs = Math.round(medianOf(answeringMs) - medianOf(callingMs));
  return { first_token, per_call: 0, answer: latencyOf([longerMs]) ?? 0 };
}

export function draftFromLog(
  picked: PickedConversation,
  picker: ConversationPicker,
  guessEffect: EffectGuesser,
): Draft {
  const calls = loggedCalls(picked, guessEffect);
  const nameOf = nameMaker();
  const remarks: Remark[] = [
    [["calls"], '"after" is guessed from the order of writes, and from words that an input shares with a result.'],
    [["mock"], "These are whole response times. The log does not show how long each call took to write."],
  ];
  const tools = [...new Set([...calls.map(({ name }) => name), ...picked.tools.keys()])].map((name, index) => {
    const uses = calls.filter((call) => call.name === name);
    // A shell tool counts as a write if any of its commands wrote.
    const guess = guessEffect(name, (uses.find(({ isWrite }) => isWrite) ?? uses[0])?.input);
    const tool = draftTool(picked.tools.get(name) ?? { name, input_schema: schemaFrom(uses) }, nameOf(name), guess);
    const { own = [], shared = [] } = picker.waits.get(name) ?? {};
    const latency = latencyOf(own.length ? own : shared);
    const origin = own.length ? "as logged" : "roughly: the log only shows the wait for several tools together";
    const remark = latency === undefined ? "A placeholder: the log has no time for it." : `Milliseconds, ${origin}.`;
    remarks.push(...effectRemarks(guess, index), [["tools", index, "latency"], remark]);
    return { ...tool, latency: latency ?? tool.latency };
  });
  const userText = [...new Set(picked.requests.map((logged) => logged.userText.trim()))].filter(Boolean).join("\n\n");
  const secrets = learnCredentials(new Secrets(tools.map(({ name }) => name).join()));
  for (const text of [
    picked.system,
    userText,
    ...calls.flatMap(({ input, result = "" }) => [textOrJson(input), result]),
  ])
    secrets.learnIn(text);
  // Half of a credential would not be recognised, so a text is redacted before it is cut.
  const shortened = (text: string, length: number): string | undefined =>
    clip(secrets.redact(text), length) || undefined;
  const idOf = (index: number): string => `${nameOf(calls[index]?.name ?? "")}-${index + 1}`;
  const isShort = ([, value]: [string, unknown]): boolean => JSON.stringify(value).length <= MAX_LENGTH.argument;
  const key = calls.map(({ name, input, result = "", after }, index) => ({
    id: idOf(index),
    tool: nameOf(name),
    input: Object.fromEntries(Object.entries(input).filter(isShort)),
    after: after.size ? [...after].sort((a, b) => a - b).map(idOf) : undefined,
    returns: shortened(result, MAX_LENGTH.result),
  }));
  if (!userText) remarks.push([["prompt"], "The log does not hold the prompt. Put it here."]);
  const scenario = {
    model: picked.requests.find(({ request }) => request.calls.length)?.request.model || undefined,
    system: shortened(picked.system, MAX_LENGTH.prompt),
    prompt: shortened(userText, MAX_LENGTH.prompt) ?? FALLBACK_PROMPT,
    tools,
    calls: key.length ? key : undefined,
    mock: mockOf(picker),
  };
  const heading = [
    `Made from the conversation at ${basename(picked.place)}.`,
    "It holds text copied from that log: prompts, tool inputs and results. Read it before you share it.",
    ...(picked.calls > MAX_CALLS ? [`It stops at ${MAX_CALLS} of the ${formatCount(picked.calls)} calls.`] : []),
  ];
  return { yaml: commented(heading, secrets.redactAll(scenario), remarks) };
}
