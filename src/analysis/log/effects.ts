import { type AnyJson, asText } from "../../base/json.js";
import { effectFromName } from "../../scenario/effects.js";
import type { Effect } from "../../scenario/schema.js";

/** A log does not say what its tools do. This tells what can be told, and how surely. */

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
/** Tools with these verbs steer the conversation, so they can no more be moved than a write can. */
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
  const sources = patterns
    .flatMap((list) => list.split(","))
    .map((pattern) =>
      pattern
        .trim()
        .replace(/[^\w*]/g, "\\$&")
        .replace(/\*+/g, ".*"),
    );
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
    let guess = byName.get(name);
    if (!guess) {
      guess = decide(name);
      byName.set(name, guess);
    }
    return guess === "by command" ? guessFromCommand(input) : guess;
  };
}
