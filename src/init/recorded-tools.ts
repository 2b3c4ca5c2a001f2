import type { EffectGuesser } from "../analysis/log/effects.js";
import { getOrAdd } from "../base/lists.js";
import { carriesAnswer, effectFromName } from "../scenario/effects.js";
import type { Effect } from "../scenario/schema.js";
import type { ToolCall } from "../trace/trace.js";
import { stepsIn, type Transcript, type TranscriptStep } from "./transcript.js";

/** What a recording shows about an app's tools. */

export interface ToolEffect {
  effect: Effect;
  /** Nothing shows that it writes, and nothing shows that it does not. */
  unsure?: true;
  /** The reason for the guess. It is unset if the user has stated the effect. */
  why?: string;
}

interface Use {
  call: ToolCall;
  step: TranscriptStep;
  /** The calls of the conversations that it started, if it started any. */
  subCalls?: ToolCall[];
}

const HANDOFF = /^(transfer|hand_?off|delegate)_?(back_?)?to/i;

export function usesByTool({ conversations }: Transcript): Map<string, Use[]> {
  const uses = new Map<ToolCall, Use>();
  const byTool = new Map<string, Use[]>();
  // A sub-agent comes after the conversation that started it.
  for (const conversation of conversations.values()) {
    const steps = stepsIn(conversation);
    const parent = uses.get(conversation.recorded.startedBy?.call as ToolCall);
    if (parent) parent.subCalls = [...(parent.subCalls ?? []), ...steps.flatMap(({ request }) => request.calls)];
    for (const step of steps) {
      for (const call of step.request.calls.filter(({ indirect }) => !indirect)) {
        const use = { call, step };
        uses.set(call, use);
        getOrAdd(byTool, call.name, () => []).push(use);
      }
    }
  }
  return byTool;
}

/** The calls that end a user turn. `isWhole` says that the app finished, so a result that is missing was never to come. */
export function finalCalls(transcript: Transcript, isWhole: boolean): Set<ToolCall> {
  const steps = [...transcript.conversations.values()].flatMap(stepsIn).filter(({ request }) => request.calls.length);
  const isAnswer = ({ request, isForced }: TranscriptStep): boolean =>
    isForced || request.calls.some(({ name }) => carriesAnswer(name));
  const last = steps.filter((step) => step.request.answeredMs === undefined && (isWhole || isAnswer(step)));
  // The result of a structured answer is sent after all if the user goes on, together with the user's text.
  const names = new Set(last.filter(isAnswer).flatMap(({ request }) => request.calls.map(({ name }) => name)));
  const earlier = steps.filter(
    ({ request, next }) => next?.userText && request.calls.some(({ name }) => names.has(name) || carriesAnswer(name)),
  );
  return new Set([...last, ...earlier].flatMap(({ request }) => request.calls));
}

/** Guesses each tool's effect. A tool counts as a write unless there is a reason not to. */
export function guessEffects(
  transcript: Transcript,
  finals: Set<ToolCall>,
  guess: EffectGuesser,
): Map<string, ToolEffect> {
  const uses = usesByTool(transcript);
  const effects = new Map<string, ToolEffect>();
  const effectOf = (name: string): ToolEffect =>
    getOrAdd(effects, name, () => {
      // A sub-agent may have the very tool that started it.
      effects.set(name, { effect: "read" });
      return decide(name, uses.get(name) ?? []);
    });
  const decide = (name: string, own: Use[]): ToolEffect => {
    const guesses = own.length ? own.map(({ call }) => guess(name, call.input)) : [guess(name, {})];
    const guessed = guesses.find(({ effect }) => effect !== "read") ?? guesses[0];
    if (guessed?.isKnown && guessed.effect) return { effect: guessed.effect };
    const always = (test: (use: Use) => unknown): boolean => own.length > 0 && own.every(test);
    if (HANDOFF.test(name) && own.every(({ step }) => step.next?.hasNewSetting))
      return { effect: "read", why: "it hands the conversation to another agent" };
    const byName = effectFromName(name);
    if (carriesAnswer(name) || (byName !== "write" && always(({ call, step }) => finals.has(call) && step.isForced)))
      return { effect: "read", why: "it carries the model's answer" };
    if (byName === "write") return { effect: "write", why: "its name says so" };
    if (own.some(({ subCalls }) => subCalls?.some((call) => effectOf(call.name).effect === "write")))
      return { effect: "write", unsure: true, why: "it starts a sub-agent that may write" };
    if (guessed?.effect === "read") return { effect: "read", why: "its name says so" };
    if (always(({ subCalls }) => subCalls)) return { effect: "read", why: "it starts a sub-agent that only reads" };
    const [firstWord = ""] = /[a-z]+/i.exec(String(transcript.tools.get(name)?.description ?? "")) ?? [];
    const described = effectFromName(firstWord) ?? effectFromName(firstWord.replace(/(?<=ch)es$|s$/, ""));
    if (described) return { effect: described, why: "its description says so" };
    return { effect: "write", unsure: true, why: "nothing shows that it only reads" };
  };
  for (const name of transcript.tools.keys()) effectOf(name);
  return effects;
}
