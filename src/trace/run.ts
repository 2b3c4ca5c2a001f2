import * as z from "zod";
import { APIS, WIRES } from "../api/index.js";
import type { Prices } from "../api/prices.js";
import { isRecord } from "../base/json.js";
import { LIMITS } from "../base/limits.js";
import { type Setup, usesServers } from "../scenario/setup.js";
import { type ArmKind, REFERENCE, STRATEGY_NAMES } from "./strategies.js";
import { hasFaults, type Trace } from "./trace.js";

/** The version of the run file and of the JSON output. */
export const FORMAT = 1;

/** For each figure that could explain a regression: the low end of its interval, its mean, and the high end. */
const profileSchema = z.record(z.string(), z.tuple([z.number(), z.number(), z.number()]));

export const BASELINE_METRICS = ["rounds", "toolMs", "overlap", "tokens", "costUsd", "modelMs"] as const;

/** The part of a baseline that the gate needs, so that the run file alone is enough to repeat the verdict. */
const baselineSchema = z.object({
  /** What differs between the two scenarios. */
  changes: z.array(z.string()),
  /** Whether the baseline reliably took the fewest rounds possible. */
  tookMinRounds: z.boolean(),
  /** If it did not: the median of its extra rounds, and a lower bound on the share of its trials that took no more. */
  usualExtraRounds: z.object({ limit: z.number(), share: z.number().gt(0).max(1) }).optional(),
  /** If too many of its trials were not correct for the usual pass rate: how many were good, and how many were judged. */
  good: z.tuple([z.int(), z.int()]).optional(),
  /** How many of its trials were left out because they failed or were not correct, and how many it has in all. */
  leftOut: z.object({ trials: z.int(), of: z.int() }).optional(),
  /** Each metric's value in each trial. It is `null` if the trial does not count or the value is unknown. */
  values: z.preprocess(
    // Older files have no cost.
    (values) => (isRecord(values) ? { costUsd: [], ...values } : values),
    z.record(z.enum(BASELINE_METRICS), z.array(z.number().nullable())),
  ),
  profile: profileSchema.optional(),
});

/** The report card of a check. Its traces would not show why a probe was skipped, or whether a failure counted. */
const cardSchema = z.object({
  strict: z.boolean(),
  stopped: z.string().optional(),
  checks: z.array(
    z
      .object({
        name: z.string(),
        group: z.enum(["required", "advised", "portable"]),
        status: z.enum(["passed", "failed", "skipped"]),
        description: z.string(),
        findings: z.array(
          z.object({
            kind: z.string(),
            layer: z.string(),
            message: z.string(),
            fix: z.string(),
            costMs: z.number().nullable(),
          }),
        ),
        counts: z.boolean().optional(),
      })
      .catchall(z.string()),
  ),
});

/** The limits on spending that the user gave. Each has a default. `maxCost` is in dollars. */
const limitsSchema = z.object({ maxCost: z.number().positive().optional(), requestCap: z.int().min(1).optional() });

export const headerSchema = z.object({
  abreast: z.literal("run"),
  format: z.literal(FORMAT),
  startedAt: z.string(),
  source: z.enum(["mock", "live", "replay"]),
  /** For a replay: where the recording came from. */
  recordedFrom: z.enum(["mock", "live"]).optional(),
  clock: z.enum(["virtual", "real"]),
  /** For an agent against the mock: abreast may skip its own waits. `unguarded` leaves out the checks for timeouts. */
  skipping: z.enum(["guarded", "unguarded"]).optional(),
  seed: z.int(),
  /** The number of trials for each set-up. A gate may stop sooner. */
  trials: z.int().min(1).max(LIMITS.trials),
  runners: z.array(z.enum(["agent", ...STRATEGY_NAMES])).min(1),
  setups: z
    .array(
      z.object({
        scenario: z.looseObject({}),
        variant: z.string(),
        api: z.enum(APIS),
        baseUrl: z.string().optional(),
        edits: z.object({ model: z.string().optional(), system: z.array(z.string().nullable()).optional() }).optional(),
      }),
    )
    .min(1),
  /** It never has credentials or a query. */
  baseUrl: z.string().optional(),
  /** A hash of the agent's command. The command itself is not stored, because it may contain a key. */
  agent: z.string().optional(),
  /** In the file, digests take the place of a recorded app's prompts and inputs. */
  hidesText: z.literal(true).optional(),
  /** `index` counts from 1. */
  shard: z.object({ index: z.int().min(1), count: z.int().min(1) }).optional(),
  /** The prices that the user gave. */
  prices: z.custom<Prices>(isRecord).optional(),
  /** For a live run. `tooSmall` is a limit that was reached before any trial had finished. */
  budget: limitsSchema.extend({ tooSmall: limitsSchema.optional() }).optional(),
  gate: z
    .object({
      /** If it was given a baseline, there is one entry for each set-up. */
      baselines: z.array(baselineSchema).optional(),
      /** In their place for a suite: the baseline's share of good trials on each set-up's task. */
      scores: z.array(z.number().nullable()).optional(),
      /** How many good trials pass an app with tools of its own, where abreast draws nothing at random. */
      steadyTrials: z.int().min(1).optional(),
    })
    .optional(),
  /** The set-ups are the tasks of one suite, which is judged by its score. */
  suite: z.object({ name: z.string(), dropsArms: z.literal(true).optional() }).optional(),
  /** A sentence on a strategy that was not run, and that would save much time. */
  hint: z.string().optional(),
  card: cardSchema.optional(),
});

/** The first line of a run file: everything that decides what the trials are. */
export interface RunHeader extends Omit<z.infer<typeof headerSchema>, "runners" | "setups" | "card"> {
  card?: Card;
  runners: ArmKind[];
  setups: Setup[];
}

export type Source = RunHeader["source"] | "log";
export type ClockKind = RunHeader["clock"];
export type Shard = NonNullable<RunHeader["shard"]>;
export type BudgetLimits = z.infer<typeof limitsSchema>;
export type BaselineArm = z.infer<typeof baselineSchema>;
export type Profile = z.infer<typeof profileSchema>;
export type Card = Omit<z.infer<typeof cardSchema>, "checks"> & { checks: object[] };
export type BaselineMetric = keyof BaselineArm["values"];
export type Traces = Partial<Record<ArmKind, Trace>>;

/** Each later line of a run file: one trial of one set-up, with a trace for each arm. */
export interface TrialRecord {
  /** An index into the header's `setups`. */
  setup: number;
  /** From 0. */
  trial: number;
  traces: Traces;
}

/** A run is sharded by trial. A gate is sharded by set-up, because its test needs all of a set-up's trials. */
export function isInShard({ shard, gate, trials }: RunHeader, setup: number, trial: number): boolean {
  return !shard || (gate ? setup : setup * trials + trial) % shard.count === shard.index - 1;
}

/** Whether the API failed through no fault of the loop, so that a resumed run should retry the conversation. */
export function isRetriedOnResume({ failure, requests }: Trace): boolean {
  const didApiFail = failure?.kind === "rejected" || failure?.kind === "unavailable";
  return didApiFail && !hasFaults({ requests });
}

/** The run's source or, for a replay, the source of its recording. */
export function originOf({ source, recordedFrom }: RunHeader): string {
  return recordedFrom ?? source;
}

/** Whether the run's trials take neither money nor real time. */
export function isFree({ source, clock }: RunHeader): boolean {
  return source !== "live" && clock === "virtual";
}

export function hasAgent({ runners }: RunHeader): boolean {
  return runners.includes("agent");
}

export function lacksParallelSwitch({ api, scenario }: Setup): boolean {
  return WIRES[api].client.lacksParallelSwitch?.(scenario.model) ?? false;
}

/** A real model that cannot be told to make one call at a time would batch in the reference strategy too. */
export function cannotRunReference(header: RunHeader, setup: Setup): boolean {
  return originOf(header) === "live" && header.runners.includes(REFERENCE) && lacksParallelSwitch(setup);
}

/** A gate runs the reference strategy only for the set-ups whose rules or MCP servers need it. */
export function armKindsFor(header: RunHeader, setup: Setup): ArmKind[] {
  const { gate, runners } = header;
  const isNeedless = gate && !setup.scenario.gate?.speedup && !usesServers(setup);
  return isNeedless || cannotRunReference(header, setup) ? runners.filter((kind) => kind !== REFERENCE) : runners;
}
