import type { EffectGuesser } from "../analysis/log/effects.js";
import type { ToolDefinition } from "../api/wire.js";
import { getOrAdd } from "../base/lists.js";
import { guessEffect, type ToolEffect } from "../scenario/effects.js";
import { carriesAnswer } from "../scenario/tool-names.js";
import type { ToolCall } from "../trace/trace.js";
import type { Transcript, TranscriptStep } from "../trace/transcript.js";

/** What a recording shows about an app: the conversations that it had, and what its tools do. */

export interface RecordedApp {
  /** In the order in which they began. Each has only the steps that the app went on from, and may have none. */
  transcripts: Transcript[];
  tools: Map<string, ToolDefinition>;
  uses: Map<string, Use[]>;
  /** The calls that end a user turn. */
  finals: Set<ToolCall>;
  effects: Map<string, ToolEffect>;
}

interface Use {
  call: ToolCall;
  step: TranscriptStep;
  next: TranscriptStep | undefined;
  /** The calls of the conversations that it started, if it started any. */
  subCalls?: ToolCall[];
}

const HANDOFF = /^(transfer|hand_?off|delegate)_?(back_?)?to/i;

export const isHandoff = (name: string): boolean => HANDOFF.test(name);

/** Follows a conversation from its first usable response through the first usable one that continued each. */
function mainLineOf(transcript: Transcript): Transcript {
  const steps: TranscriptStep[] = [];
  let latest: number | null = null;
  for (const [index, step] of transcript.steps.entries()) {
    if (step.messages?.answer === undefined || step.parent !== latest) continue;
    steps.push({ ...step, parent: steps.length ? steps.length - 1 : null });
    latest = index;
  }
  return { ...transcript, steps };
}

function usesByTool(transcripts: Transcript[]): Map<string, Use[]> {
  const uses = new Map<ToolCall, Use>();
  const byTool = new Map<string, Use[]>();
  // A sub-agent comes after the conversation that started it.
  for (const { steps, startedBy } of transcripts) {
    const parent = startedBy && uses.get(startedBy);
    if (parent) parent.subCalls = [...(parent.subCalls ?? []), ...steps.flatMap(({ request }) => request.calls)];
    for (const [index, step] of steps.entries()) {
      for (const call of step.request.calls.filter(({ indirect }) => !indirect)) {
        const use = { call, step, next: steps[index + 1] };
        uses.set(call, use);
        getOrAdd(byTool, call.name, () => []).push(use);
      }
    }
  }
  return byTool;
}

function finalCalls(transcripts: Transcript[], isWhole: boolean): Set<ToolCall> {
  const steps = transcripts.flatMap(({ steps }) => steps.map((step, index) => ({ ...step, next: steps[index + 1] })));
  const isAnswer = ({ request, messages }: TranscriptStep): boolean =>
    Boolean(messages?.isForced) || request.calls.some(({ name }) => carriesAnswer(name));
  const last = steps.filter((step) => step.request.answeredMs === undefined && (isWhole || isAnswer(step)));
  // An app may answer the call that carried a structured answer after all, together with the user's next message.
  const names = new Set(last.filter(isAnswer).flatMap(({ request }) => request.calls.map(({ name }) => name)));
  const earlier = steps.filter(
    ({ request, next }) => next?.userText && request.calls.some(({ name }) => names.has(name) || carriesAnswer(name)),
  );
  return new Set([...last, ...earlier].flatMap(({ request }) => request.calls));
}

const changesSetting = ({ step, next }: Use): boolean =>
  next !== undefined && (next.system !== step.system || next.toolNames !== step.toolNames);

/** Guesses each tool's effect. A tool counts as a write unless there is a reason not to. */
function guessEffects(
  { tools, uses, finals }: Omit<RecordedApp, "effects">,
  guess: EffectGuesser,
): Map<string, ToolEffect> {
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
    const handsOver = own.length ? always(changesSetting) : /agent$/i.test(name);
    if (isHandoff(name) && handsOver) return { effect: "read", why: "it hands the conversation to another agent" };
    const named = guessEffect(name, tools.get(name)?.description);
    // Frameworks name the tool for a structured answer after its class.
    const isSchema = /^[A-Z]/.test(name) && named?.effect !== "write" && !guessEffect(name);
    if (carriesAnswer(name) || (isSchema && always(({ call, step }) => finals.has(call) && step.messages?.isForced)))
      return { effect: "read", why: "it carries the model's answer" };
    if (named?.effect === "write") return named;
    if (own.some(({ subCalls }) => subCalls?.some((call) => effectOf(call.name).effect === "write")))
      return { effect: "write", unsure: true, why: "it starts a sub-agent that may write" };
    if (guessed?.effect === "read") return named ?? { effect: "read", why: "its inputs say so" };
    if (always(({ subCalls }) => subCalls)) return { effect: "read", why: "it starts a sub-agent that only reads" };
    if (named && guessed?.effect !== "write") return named;
    return { effect: "write", unsure: true, why: "nothing shows that it only reads" };
  };
  for (const name of tools.keys()) effectOf(name);
  return effects;
}

/** `isWhole` says that the app finished, so a result that is missing was never to come. */
export function recordedApp(recorded: Transcript[], isWhole: boolean, guess: EffectGuesser): RecordedApp {
  const transcripts = recorded.map(mainLineOf);
  const tools = new Map<string, ToolDefinition>();
  for (const [name, tool] of recorded.flatMap((each) => [...each.tools]))
    if (!tool.isSearch && !tools.has(name)) tools.set(name, tool);
  const app = { transcripts, tools, uses: usesByTool(transcripts), finals: finalCalls(transcripts, isWhole) };
  return { ...app, effects: guessEffects(app, guess) };
}
