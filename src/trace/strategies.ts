import type { CallStyle } from "../api/wire.js";

/** How a model is prompted, and how its calls are run. The rest of the code reads these fields, and not the names. */
export interface Strategy {
  /** `one-call` turns parallel tool use off. */
  prompting: "one-call" | "free" | CallStyle;
  /** `limit` runs reads together, up to the scenario's `max_concurrency`. */
  concurrency: "one" | "limit";
  start: "response-end" | "call-ready";
  /** When set-ups are compared or gated, each is represented by its arm with the highest priority. */
  priority: number;
  /** The strategy whose time it is meant to improve on. */
  comparedWith?: "serial" | "batched" | "parallel";
  /** The time it saves over that one: the JSON field, and the cause in words. */
  saves?: ["roundTripsMs" | "overlapMs" | "earlyStartMs", string];
}

const UNRESTRICTED = { prompting: "free", concurrency: "limit", start: "response-end" } as const;

const STRATEGIES = {
  serial: { ...UNRESTRICTED, prompting: "one-call", concurrency: "one", priority: 1 },
  batched: {
    ...UNRESTRICTED,
    concurrency: "one",
    priority: 2,
    comparedWith: "serial",
    saves: ["roundTripsMs", "fewer round trips"],
  },
  parallel: { ...UNRESTRICTED, priority: 4, comparedWith: "batched", saves: ["overlapMs", "overlap"] },
  eager: {
    ...UNRESTRICTED,
    start: "call-ready",
    priority: 3,
    comparedWith: "parallel",
    saves: ["earlyStartMs", "the early start"],
  },
  programmatic: { ...UNRESTRICTED, prompting: "script", priority: 2.5, comparedWith: "parallel" },
  background: { ...UNRESTRICTED, prompting: "async", priority: 2.5, comparedWith: "parallel" },
} satisfies Record<string, Strategy>;

export type StrategyName = keyof typeof STRATEGIES;
export const STRATEGY_NAMES = Object.keys(STRATEGIES) as StrategyName[];

/** The feature of an API that a strategy needs, if any. */
export function styleOf(kind: ArmKind): CallStyle | undefined {
  const { prompting } = ARM_KINDS[kind];
  return prompting === "script" || prompting === "async" ? prompting : undefined;
}

/** What a row measures: a strategy of the built-in loop, the user's agent, or a log. */
export type ArmKind = StrategyName | "agent" | "log";

/** An agent or a log is expected to run its reads together. */
export const ARM_KINDS: Readonly<Record<ArmKind, Strategy>> = {
  ...STRATEGIES,
  agent: { ...UNRESTRICTED, priority: 5 },
  log: { ...UNRESTRICTED, priority: 0 },
};

/** The others run only when they are named. */
export const DEFAULT_STRATEGIES = STRATEGY_NAMES.filter((name) => !styleOf(name));

/** Speed-ups are measured against this strategy. */
export const REFERENCE = "serial" satisfies StrategyName;

export function mainArmKind<Kind extends ArmKind>(kinds: readonly Kind[]): Kind {
  return kinds.reduce((best, kind) => (ARM_KINDS[kind].priority > ARM_KINDS[best].priority ? kind : best));
}

/** Those of `kinds` that prompt the model as `kind` does. They send the same requests, so they can share responses. */
export function promptedLike<Kind extends ArmKind>(kind: ArmKind, kinds: readonly Kind[]): Kind[] {
  return kinds.filter((other) => ARM_KINDS[other].prompting === ARM_KINDS[kind].prompting);
}

/** The strategy that calls the model on behalf of `kind` and of all the `armKinds` that prompt like it. */
export function liveStrategyFor(kind: ArmKind, armKinds: ArmKind[]): StrategyName {
  // It must not start tools early, because a request that is retried would already have started some.
  const possible = promptedLike(kind, STRATEGY_NAMES).filter((name) => ARM_KINDS[name].start === "response-end");
  const wanted = possible.filter((name) => armKinds.includes(name));
  return mainArmKind(wanted.length ? wanted : possible);
}

/** The strategies that call the model in a live trial of `armKinds`. */
export function liveStrategiesFor(armKinds: ArmKind[]): StrategyName[] {
  return [...new Set(armKinds.map((kind) => liveStrategyFor(kind, armKinds)))];
}

/** How many tools may run at once. */
export function concurrencyOf(kind: ArmKind, maxConcurrency = Number.POSITIVE_INFINITY): number {
  return ARM_KINDS[kind].concurrency === "one" ? 1 : maxConcurrency;
}

/** The row whose strategy has the highest priority. */
export function mainOf<Row extends { strategy: ArmKind }>(rows: readonly Row[]): Row {
  const main = mainArmKind(rows.map(({ strategy }) => strategy));
  return rows.findLast(({ strategy }) => strategy === main) as Row;
}
