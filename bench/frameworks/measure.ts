import { join } from "node:path";
import type * as Library from "../../dist/types/index.js";
import { AGENTS, type Agent } from "./frameworks.ts";

// This folder is a package of its own, so it cannot import abreast by name.
const { gate, run }: typeof Library = await import(new URL("../../dist/lib/index.js", import.meta.url).href);
type Row = Library.Row;

export const TIMED_SCENARIOS = ["meridian", "order", "meridian-outage", "fan-out"] as const;
export const SCENARIOS = [...TIMED_SCENARIOS, "failed-write"] as const;
export type ScenarioName = (typeof SCENARIOS)[number];

/** A loop under test, with a row for each trial that it has had. */
export interface Subject extends Pick<Agent, "name" | "framework"> {
  trial(scenario: string): Promise<Row | undefined>;
  rows: Map<ScenarioName, Row[]>;
}

function builtIn(strategy: "parallel" | "eager"): Subject {
  return {
    name: `abreast \`${strategy}\``,
    rows: new Map(),
    trial: async (scenario) =>
      (await run({ scenarios: [scenario], strategies: [strategy], clock: "real", trials: 1 })).results[0],
  };
}

function outside({ name, framework, command, model }: Agent): Subject {
  // `run` would add a serial trial, which takes twice as long and is not needed when the scenario's tools are used.
  const options = { agent: command, models: model ? [model] : undefined, rules: { max_trials: 1 } };
  return {
    name,
    framework,
    rows: new Map(),
    trial: async (scenario) => (await gate({ ...options, scenarios: [scenario] })).results[0],
  };
}

export const EAGER = builtIn("eager");
export const SUBJECTS = [builtIn("parallel"), EAGER, ...AGENTS.map(outside)];

/** Every trial has the same seed, so all meet the same latencies and differ only by overhead and noise. */
export async function measure(trials: number, concurrency: number, onTrial: (left: number) => void): Promise<void> {
  const round = SCENARIOS.flatMap((scenario) => SUBJECTS.map((subject) => ({ scenario, subject })));
  const jobs = Array.from({ length: trials }, () => round).flat();
  const work = async (worker: number): Promise<void> => {
    // Agents that started together would reach each step together, and slow one another there.
    await new Promise((resolve) => setTimeout(resolve, worker * 1300));
    for (let job = jobs.shift(); job; job = jobs.shift()) {
      const { scenario, subject } = job;
      const source = scenario === "failed-write" ? join(import.meta.dirname, "failed-write.yaml") : scenario;
      const row = await subject.trial(source);
      if (!row) throw new Error(`${subject.name} gave no result on ${scenario}.`);
      subject.rows.set(scenario, [...(subject.rows.get(scenario) ?? []), row]);
      onTrial(jobs.length);
    }
  };
  await Promise.all(Array.from({ length: concurrency }, (_, worker) => work(worker)));
}

export function rowsOf({ rows }: Subject, scenario?: ScenarioName): Row[] {
  return scenario ? (rows.get(scenario) ?? []) : [...rows.values()].flat();
}

export function kindsOf(subject: Subject, scenario?: ScenarioName): Set<string> {
  return new Set(rowsOf(subject, scenario).flatMap(({ findings }) => findings.map(({ kind }) => kind)));
}

/** Racing writes or passing the limit saves time that a sound loop cannot. */
export function shortcutsOf(subject: Subject, scenario: ScenarioName): string[] {
  return ["write-race", "over-limit"].filter((kind) => kindsOf(subject, scenario).has(kind));
}

/** The median, or `null` if any trial failed. */
export function wallMsOf(subject: Subject, scenario: ScenarioName): number | null {
  const rows = rowsOf(subject, scenario);
  const walls = rows.flatMap(({ wallMs }) => (wallMs ? wallMs.mean : [])).sort((a, b) => a - b);
  if (walls.length < rows.length) return null;
  const middle = (walls.length - 1) / 2;
  return ((walls[Math.floor(middle)] ?? Number.NaN) + (walls[Math.ceil(middle)] ?? Number.NaN)) / 2;
}
