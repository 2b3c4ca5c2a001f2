import { InputError } from "../../base/errors.js";
import { canonical, isRecord } from "../../base/json.js";
import { clip, listOf } from "../../base/words.js";
import { idOf, isSameSetup, type Setup, setupName } from "../../scenario/matrix.js";
import type { Scenario } from "../../scenario/schema.js";
import { type BaselineArm, mainRunner, type RunHeader } from "../../trace/run.js";
import type { Tally } from "../tally.js";
import { BASELINE_METRICS } from "./interval-rules.js";
import { testSettings } from "./sequential.js";
import { trialJudge } from "./trial-rules.js";

/** More trials of the baseline than this would narrow no interval noticeably. */
const MOST_BASELINE_TRIALS = 200;
const MOST_CHANGES = 20;

/** What differs between two scenarios, as "tools.get_stock.latency: 3000 → 4800". */
export function scenarioChanges(
  before: Scenario,
  after: Scenario,
  ignored: string[] = ["gate", "description"],
): string[] {
  const keyed = ({ tools, calls, ...rest }: Scenario): unknown => ({
    ...rest,
    tools: Object.fromEntries(tools.map((tool) => [tool.name, { ...tool, run: tool.run && "a function" }])),
    calls: Object.fromEntries(calls.map((call) => [call.id, call])),
  });
  const show = (value: unknown): string => (value === undefined ? "none" : clip(JSON.stringify(value), 40));
  const walk = (a: unknown, b: unknown, path: string): string[] => {
    if (ignored.includes(path) || canonical(a) === canonical(b)) return [];
    if (!isRecord(a) || !isRecord(b)) return [`${path}: ${show(a)} → ${show(b)}`];
    return [...new Set([...Object.keys(a), ...Object.keys(b)])].flatMap((key) =>
      walk(a[key], b[key], path ? `${path}.${key}` : key),
    );
  };
  const changes = walk(keyed(before), keyed(after), "");
  return changes.length > MOST_CHANGES
    ? [...changes.slice(0, MOST_CHANGES), `${changes.length - MOST_CHANGES} more`]
    : changes;
}

export function originOf({ source, recordedFrom }: Pick<RunHeader, "source" | "recordedFrom">): string {
  return recordedFrom ?? source;
}

function baselineFor(setup: Setup, header: RunHeader, baseline: Tally, file: string): BaselineArm {
  const strategy = mainRunner(header.runners);
  const index = baseline.header.setups.findIndex((other) => isSameSetup(idOf(setup), idOf(other)));
  const arm = baseline.arm(index, strategy);
  if (!arm?.scenario || !arm.completed) {
    const held = `It holds ${listOf(baseline.header.setups.map(setupName))}, as ${listOf(baseline.header.runners)}`;
    throw new InputError(
      `The baseline ${file} has no completed trial of ${setupName(setup)} as ${strategy}. ${held}. Record the baseline again; or, to gate a change of prompt, make it in the scenario rather than with --system.`,
    );
  }
  const trials = [...Array(Math.min(arm.length, MOST_BASELINE_TRIALS)).keys()];
  const completed = trials.filter((trial) => arm.isCompleted(trial));
  const isFewest = (trial: number): boolean => arm.value("extraRounds", trial) === 0;
  // A model at the expected rate falls somewhat short of it in many a short run.
  const tookMinRounds =
    completed.filter(isFewest).length >= completed.length * (testSettings(setup.scenario.gate).passRate - 0.15) - 1e-9;
  const judge = trialJudge(setup.scenario.gate ?? {}, arm, { tookMinRounds });
  const good = completed.filter((trial) => judge(trial) === null);
  const counted = new Set(good.length ? good : completed);
  const values = BASELINE_METRICS.map((metric) => {
    const sample = arm.sample(metric);
    return [
      metric,
      trials.map((trial) => (counted.has(trial) && Number.isFinite(sample[trial]) ? sample[trial] : null)),
    ];
  });
  return { changes: scenarioChanges(arm.scenario, setup.scenario), tookMinRounds, values: Object.fromEntries(values) };
}

/** Matches each set-up with its arm in the baseline, or refuses. */
export function matchBaseline(header: RunHeader, baseline: Tally, file: string): BaselineArm[] {
  const [theirs, ours] = [originOf(baseline.header), originOf(header)];
  if (theirs !== ours) {
    throw new InputError(
      `The baseline ${file} is a ${theirs} run, and this is a ${ours} one. Record a ${ours} baseline.`,
    );
  }
  return header.setups.map((setup) => baselineFor(setup, header, baseline, file));
}
