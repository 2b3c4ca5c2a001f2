import { upperFirst } from "../base/format.js";
import { groupBy } from "../base/lists.js";
import type { Scenario } from "../scenario/schema.js";
import { scriptOf, scriptsOf } from "../scenario/scripts.js";
import type { Failure } from "../trace/trace.js";
import type { Arm, ArmName } from "./arm.js";
import type { Efficiency } from "./efficiency.js";
import type { FailedCalls } from "./failed-calls.js";
import type { Finding } from "./findings/kinds.js";
import { type Estimate, known, meanOf, pairedRatio, quantile, roundNoise, timeInterval } from "./statistics.js";
import type { Metric } from "./trial/metrics.js";
import { sentencesOf } from "./trial/score.js";

/** One arm's results. docs/metrics.md defines each field. `null` is unknown. */
export interface Row extends ArmName, Efficiency, FailedCalls {
  /** The file that the row came from, in a comparison of saved runs. */
  run?: string;
  trials: number;
  failed: number;
  /** Trials that completed, but were not correct. */
  incorrect: number | null;
  wallMs: { mean: number; low: number | null; high: number | null; p50: number; p95: number } | null;
  modelMs: number | null;
  toolMs: number | null;
  speedup: Estimate | null;
  toolsPerResponse: number | null;
  requests: number | null;
  rounds: number | null;
  minRounds: number | null;
  overlap: number | null;
  correct: number | null;
  inputTokens: number | null;
  outputTokens: number | null;
  cachedTokens: number | null;
  cacheWriteTokens: number | null;
  costUsd: number | null;
  retries: number;
  retryWaitMs: number;
  failures: (Failure & { trials: number })[];
  /** Why trials that completed were not correct. `trial` is the first of them. */
  mistakes: { message: string; trial: number; trials: number }[];
  findings: Finding[];
}

export interface Entry {
  arm: Arm;
  row: Row;
}

const MAX_FAILURES_LISTED = 5;

function wallOf(sample: Float64Array): Row["wallMs"] {
  const interval = timeInterval(sample);
  if (!interval) return null;
  const sorted = known(sample).sort();
  const { value: mean, low, high } = interval;
  return { mean, low, high, p50: quantile(sorted, 0.5), p95: quantile(sorted, 0.95) };
}

function failuresOf(arm: Arm): Row["failures"] {
  const inTrialOrder = [...arm.failures].sort(([a], [b]) => a - b).map(([, failure]) => failure);
  return groupBy(inTrialOrder, ({ message }) => message)
    .map((group) => ({ ...group[0], trials: group.length }))
    .sort((a, b) => b.trials - a.trials)
    .slice(0, MAX_FAILURES_LISTED);
}

function mistakesOf({ mistakes }: Arm): Row["mistakes"] {
  return Array.from(mistakes.values(), (each) => ({
    message: upperFirst(sentencesOf(each)),
    trial: each.trial,
    trials: each.trials,
  }))
    .sort((a, b) => b.trials - a.trials || a.trial - b.trial)
    .slice(0, MAX_FAILURES_LISTED);
}

/** Like `rounds`, it is that of the conversation with the most. */
function minRoundsOf(scenario: Scenario, isAgent: boolean): number {
  const scripts = isAgent ? scriptsOf(scenario) : [scriptOf(scenario)];
  return scripts.reduce((most, { key }) => Math.max(most, key.minRounds), 0);
}

/** The times of such a row describe only a few of its trials, or a task that was not done. */
export function isMostlyBad({ trials, failed, incorrect }: Pick<Row, "trials" | "failed" | "incorrect">): boolean {
  return 2 * (failed + (incorrect ?? 0)) > trials + failed;
}

function countsOf({ completed, failures, scenario, correct }: Arm): Pick<Row, "trials" | "failed" | "incorrect"> {
  return { trials: completed, failed: failures.size, incorrect: scenario && completed - correct };
}

/** Why no speed-up or saving may be measured against this serial arm. */
export function whyNotReference(serial: Arm): string | undefined {
  if (serial.findings.counts.has("flag-ignored")) return "the server did not keep serial to one call at a time";
  return isMostlyBad(countsOf(serial)) ? "most of serial's trials failed or were not correct" : undefined;
}

export function rowOf(arm: Arm, serial?: Arm): Row {
  const mean = (metric: Metric): number | null => meanOf(arm.sample(metric));
  const pooled = (top: Metric, bottom: Metric): number | null => {
    const whole = mean(bottom);
    return whole ? Number(((mean(top) ?? 0) / whole).toPrecision(10)) : null;
  };
  const overlap = pooled("savedMs", "possibleMs");
  const wall = arm.sample("wallMs");
  const total = arm.completed + arm.failures.size;
  const { correct, judged } = arm;
  const found = arm.findings.counts;
  return {
    ...arm.name,
    ...countsOf(arm),
    wallMs: wallOf(wall),
    ...arm.efficiency.result(
      arm.name.strategy,
      found.has("write-race") || found.has("over-limit"),
      found.size > 0,
      arm.scenario ? undefined : arm.completed,
    ),
    modelMs: mean("modelMs"),
    toolMs: mean("toolMs"),
    speedup:
      serial && !whyNotReference(serial) && !isMostlyBad(countsOf(arm))
        ? pairedRatio(serial.sample("wallMs"), wall)
        : null,
    toolsPerResponse: pooled("toolCalls", "toolResponses"),
    requests: mean("requests"),
    rounds: mean("rounds"),
    minRounds: arm.scenario && minRoundsOf(arm.scenario, arm.playsConversations),
    overlap: overlap && Math.min(1, Math.max(0, overlap)),
    correct: arm.scenario && judged ? roundNoise(correct / judged) : null,
    inputTokens: mean("inputTokens"),
    outputTokens: mean("outputTokens"),
    cachedTokens: mean("cachedTokens"),
    cacheWriteTokens: mean("cacheWriteTokens"),
    costUsd: mean("costUsd"),
    retries: arm.retries,
    retryWaitMs: Math.round(arm.retryWaitMs),
    ...arm.calls.result(arm.completed),
    failures: failuresOf(arm),
    mistakes: mistakesOf(arm),
    findings: arm.findings.findings(total, arm.scenario ? "trial" : "conversation"),
  };
}
