import { type AnyJson, asText } from "../../base/json.js";
import { getOrAdd } from "../../base/lists.js";
import { guessEffect, wordsOfName } from "../../scenario/effects.js";
import type { Effect } from "../../scenario/schema.js";
import { isShellTool, readingCommands } from "./shell.js";

/** A log does not say what its calls do. That comes from what the user has stated, or else from each name and input. */

export interface EffectGuess {
  effect: Effect | null;
  isKnown: boolean;
  /** The name has a word that may mean a change, so other calls of the tool may write. */
  mayWrite?: boolean;
}

/** Tool names, in which `*` stands for anything, whose effect the user has stated. One in both lists is a write. */
export interface StatedEffects {
  read?: string[];
  write?: string[];
}

const wordSet = (text: string): Set<string> => new Set(text.split(" "));

const CLAUDE_CODE_READS = wordSet("Read Glob Grep LS NotebookRead WebFetch WebSearch TodoRead TaskGet TaskList LSP");
const CLAUDE_CODE_WRITES = wordSet("Write Edit MultiEdit NotebookEdit TodoWrite TaskCreate TaskUpdate");
/** Tools with these verbs control the conversation, so, like writes, they cannot be reordered. */
const STEERING_VERBS = wordSet("handoff ask final finish exit enter wait sleep computer start");

/** The arguments in which a wrapper tool is told what to do. */
const ACTION_KEY = /^(command|cmd|action|operation|op|method|tool|tool_?name)s?$/i;
const SQL_TOOL = /sql|query|database|(^|_)db/i;
const SQL_WRITE = /^\s*(insert|update|delete|create|drop|alter|truncate|merge|replace|grant)\s/i;
const MAX_WRAPPING = 4;

function actionsIn(value: unknown, isAction = false, depth = 0): string[] {
  if (typeof value === "string") return isAction ? value.slice(0, 1000).split(/[;,&|\n]+/, 20) : [];
  if (typeof value !== "object" || value === null || depth > MAX_WRAPPING) return [];
  if (Array.isArray(value)) return value.flatMap((item) => actionsIn(item, isAction, depth + 1));
  return Object.entries(value).flatMap(([key, item]) => actionsIn(item, ACTION_KEY.test(key), depth + 1));
}

function guessFromName(name: string): EffectGuess {
  const words = wordsOfName(name);
  const { effect = null, unsure } = guessEffect(name) ?? {};
  const steers = (effect === "read" ? words.slice(0, 1) : words).some((word) => STEERING_VERBS.has(word));
  if (steers) return { effect: "write", isKnown: false };
  return { effect: unsure ? null : effect, isKnown: false, mayWrite: unsure };
}

/** The verb of an action such as "content read notes/a.md" is among its first words, before any path. */
function effectOfAction(action: string): Effect | null {
  const head = /^\s*((?:[\w-]+(?:\.\w+)?(?:\s+|$)){1,2})/.exec(action)?.[1] ?? "";
  // The space keeps "add" from being taken for a tool that does arithmetic.
  return guessFromName(`${head} `).effect;
}

/** One tool may both read and write. Then its input says which. */
function effectOfCall(name: string, byName: Effect | null, input: AnyJson): Effect | null {
  if (isShellTool(name)) return readingCommands(input) ? "read" : "write";
  if (byName === "write") return input?.command === "view" ? "read" : byName;
  const effects = actionsIn(input).map(effectOfAction);
  if (SQL_TOOL.test(name)) {
    for (const statement of asText(input?.sql ?? input?.query ?? input?.statement).split(";"))
      if (statement.trim())
        effects.push(SQL_WRITE.test(statement) ? "write" : /^\s*select\s/i.test(statement) ? "read" : null);
  }
  if (effects.includes("write")) return "write";
  return byName ?? (effects.length && !effects.includes(null) ? "read" : null);
}

function matcher(patterns: string[] = []): (name: string) => boolean {
  const toSource = (pattern: string): string => pattern.replace(/[^\w*]/g, "\\$&").replace(/\*+/g, ".*");
  const sources = patterns.flatMap((list) => list.split(",")).map((pattern) => toSource(pattern.trim()));
  const expression = new RegExp(`^(${sources.join("|")})$`);
  return (name) => sources.length > 0 && expression.test(name);
}

export type EffectGuesser = (name: string, input: unknown) => EffectGuess;

export function effectGuesser({ read, write }: StatedEffects = {}): EffectGuesser {
  const [isRead, isWrite] = [matcher(read), matcher(write)];
  const byName = new Map<string, EffectGuess>();
  const decide = (name: string): EffectGuess => {
    if (isWrite(name) || isRead(name)) return { effect: isWrite(name) ? "write" : "read", isKnown: true };
    if (CLAUDE_CODE_READS.has(name)) return { effect: "read", isKnown: true };
    if (CLAUDE_CODE_WRITES.has(name)) return { effect: "write", isKnown: true };
    return guessFromName(name);
  };
  return (name, input) => {
    const guess = getOrAdd(byName, name, () => decide(name));
    return guess.isKnown ? guess : { ...guess, effect: effectOfCall(name, guess.effect, input) };
  };
}
