import { groupBy } from "../../base/lists.js";
import { roundNoise } from "../statistics.js";
import { type Advice, addSaved, type Candidate, type HabitKind, type ModelHabit } from "./facts.js";

/** The file from which each coding agent takes standing instructions. */
const INSTRUCTION_FILES: [agent: RegExp, file: string][] = [
  [/claude.code/i, "CLAUDE.md"],
  [/gemini.cli/i, "GEMINI.md"],
  [/codex|opencode|copilot|^pi\b/i, "AGENTS.md"],
];
const ADVISED_HABITS = 3;

/** A prompt cannot help where the requests turn parallel use off. A finding says what does. */
const LINES: Record<HabitKind, (tools: string) => string | undefined> = {
  reads: (tools) => `Put all ${tools} calls whose inputs you already know in one response.`,
  mixed: () => "Put all read-only calls whose inputs you already know in one response.",
  searches: (tools) => `Put independent ${tools} calls in one response, then read what they find.`,
  commands: (tools) => `Put independent read-only ${tools} commands in one response, or one call.`,
  "to-do": (tools) => `Send ${tools} with the next step's tool calls, never alone.`,
  "parallel-off": () => undefined,
};

/** People paste the lines into a prompt, so a log must not be able to put sentences there. */
const isPlainName = (tool: string): boolean => /^[\w.:-]{1,64}$/.test(tool);

/** Adds up candidates by agent, kind and tool. */
export class HabitTally {
  private readonly habits = new Map<string, { habit: ModelHabit; exampleTrips: number }>();

  /** `source` names the coding agent, or the format of its log. */
  add(kind: HabitKind, tool: string, candidate: Candidate, source: string): ModelHabit {
    const { place, roundTrips, ms, inputTokens, costUsd } = candidate;
    const file = INSTRUCTION_FILES.find(([agent]) => agent.test(source))?.[1] ?? null;
    const key = `${file} ${kind} ${tool}`;
    const known = this.habits.get(key);
    if (!known) {
      const habit = { kind, tool, file, roundTrips, ms, inputTokens, costUsd, example: place };
      this.habits.set(key, { habit, exampleTrips: roundTrips });
      return habit;
    }
    addSaved(known.habit, candidate);
    if (roundTrips > known.exampleTrips) [known.habit.example, known.exampleTrips] = [place, roundTrips];
    return known.habit;
  }

  /** The costliest come first. */
  list(): ModelHabit[] {
    return [...this.habits.values()]
      .map(({ habit }) => ({ ...habit, costUsd: habit.costUsd && roundNoise(habit.costUsd) }))
      .sort((a, b) => b.roundTrips - a.roundTrips || (b.ms ?? 0) - (a.ms ?? 0));
  }
}

export const worstOf = (habits: ModelHabit[]): ModelHabit[] => habits.slice(0, ADVISED_HABITS);

export function adviceFor(habits: ModelHabit[]): Advice[] {
  return groupBy(worstOf(habits), ({ file }) => file).flatMap((ofFile) => {
    const lines = groupBy(ofFile, ({ kind }) => kind).flatMap((same) => {
      const tools = same.map(({ tool }) => tool).filter(isPlainName);
      return LINES[same[0].kind](tools.join(" and ") || "tool") ?? [];
    });
    return lines.length ? [{ file: ofFile[0].file, lines }] : [];
  });
}
