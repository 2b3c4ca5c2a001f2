import type { EffectGuesser } from "../analysis/log/effects.js";
import { getOrAdd } from "../base/lists.js";
import { guessEffect, type ToolEffect } from "../scenario/effects.js";
import { carriesAnswer } from "../scenario/tool-names.js";
import type { ToolCall } from "../trace/trace.js";
import { stepsIn, type Transcript, type TranscriptStep } from "./transcript.js";

/** What a recording shows about an app's tools. */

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
    const isHandoff = own.length ? always(({ step }) => step.next?.hasNewSetting) : /agent$/i.test(name);
    if (HANDOFF.test(name) && isHandoff) return { effect: "read", why: "it hands the conversation to another agent" };
    const named = guessEffect(name, transcript.tools.get(name)?.description);
    // Frameworks name the tool for a structured answer after its class.
    const isSchema = /^[A-Z]/.test(name) && named?.effect !== "write" && !guessEffect(name);
    if (carriesAnswer(name) || (isSchema && always(({ call, step }) => finals.has(call) && step.isForced)))
      return { effect: "read", why: "it carries the model's answer" };
    if (named?.effect === "write") return named;
    if (own.some(({ subCalls }) => subCalls?.some((call) => effectOf(call.name).effect === "write")))
      return { effect: "write", unsure: true, why: "it starts a sub-agent that may write" };
    if (guessed?.effect === "read") return named ?? { effect: "read", why: "its inputs say so" };
    if (always(({ subCalls }) => subCalls)) return { effect: "read", why: "it starts a sub-agent that only reads" };
    if (named && guessed?.effect !== "write") return named;
    return { effect: "write", unsure: true, why: "nothing shows that it only reads" };
  };
  for (const name of transcript.tools.keys()) effectOf(name);
  return effects;
}
