import { type AnyJson, asText } from "../../base/json.js";
import { getOrAdd } from "../../base/lists.js";
import { effectFromName } from "../../scenario/effects.js";
import type { Effect } from "../../scenario/schema.js";

/** A log does not say what its tools do. This file guesses whether they read or write, and how sure that is. */

export interface EffectGuess {
  effect: Effect | null;
  isKnown: boolean;
}

/** Tool names, in which `*` stands for anything, whose effect the user has stated. */
export interface StatedEffects {
  read?: string[];
  write?: string[];
}

const wordsOf = (text: string): Set<string> => new Set(text.split(" "));

const CLAUDE_CODE_READS = wordsOf("Read Glob Grep LS NotebookRead WebFetch WebSearch TodoRead TaskGet TaskList LSP");
const CLAUDE_CODE_WRITES = wordsOf("Write Edit MultiEdit NotebookEdit TodoWrite TaskCreate TaskUpdate");
/** Tools with these verbs control the conversation, so, like writes, they cannot be reordered. */
const STEERING_VERBS = wordsOf("handoff ask final finish exit enter wait sleep computer start");

const SHELL_TOOL = /^(bash|shell|local_shell|exec_command|run_terminal_cmd)$/i;
const READING_COMMAND = /^\s*(ls|cat|head|tail|wc|grep|rg|find|pwd|stat|tree|git (status|log|diff|show|blame))(\s|$)/;
const SIDE_EFFECT = /[>`]|\$\(|\s-(delete|exec|ok|fprint)|\s--output/;

function guessFromCommand(input: AnyJson): EffectGuess {
  const command = asText(input?.command ?? input?.cmd).replaceAll("2>/dev/null", "");
  const isReading = !SIDE_EFFECT.test(command) && command.split(/[|&;\n]+/).every((part) => READING_COMMAND.test(part));
  return { effect: isReading ? "read" : "write", isKnown: false };
}

function guessFromName(name: string): EffectGuess {
  if (CLAUDE_CODE_READS.has(name)) return { effect: "read", isKnown: true };
  if (CLAUDE_CODE_WRITES.has(name)) return { effect: "write", isKnown: true };
  return { effect: effectFromName(name, STEERING_VERBS), isKnown: false };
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
  const byName = new Map<string, EffectGuess | "by command">();
  const decide = (name: string): EffectGuess | "by command" => {
    if (isWrite(name) || isRead(name)) return { effect: isWrite(name) ? "write" : "read", isKnown: true };
    return SHELL_TOOL.test(name) ? "by command" : guessFromName(name);
  };
  return (name, input) => {
    const guess = getOrAdd(byName, name, () => decide(name));
    return guess === "by command" ? guessFromCommand(input) : guess;
  };
}
