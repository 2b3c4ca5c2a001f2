import { APIS, type Api } from "../api/index.js";
import { DEFAULT_MAX_COST, DEFAULT_REQUEST_CAP } from "../budget/budget.js";
import { printable } from "../report/text.js";
import type { MeasureCommand } from "../run/options.js";
import { parseAmount, parseDuration } from "../scenario/quantities.js";
import type { ClockKind, Shard } from "../trace/run.js";
import {
  type Flags,
  normalise,
  OUTPUT_FLAGS,
  type Parsed,
  parsed,
  repeatable,
  single,
  WRITE_FLAGS,
  whole,
} from "./command.js";
import { type ExitCode, finish, type Io } from "./io.js";
import { progressBar } from "./progress.js";

/** The flags and the code that `run` and `gate` share. */

function parseShard(text: string): Shard | null {
  const [, index, count] = /^(\d+)\s*\/\s*(\d+)$/.exec(text) ?? [];
  return index ? { index: Number(index), count: Number(count) } : null;
}

function inGroup<const F extends Flags>(group: string, flags: F): F {
  return Object.fromEntries(Object.entries(flags).map(([name, flag]) => [name, { ...flag, group }])) as F;
}

export const BUDGET_FLAGS = {
  "base-url": single("URL of another server, in the form that the API's SDK takes", String),
  "max-cost": parsed(`Budget in dollars (default ${DEFAULT_MAX_COST})`, parseAmount, "Give dollars, such as 0.50."),
  "request-cap": whole(`Max requests to models with no price (default ${DEFAULT_REQUEST_CAP})`),
  prices: single("YAML or JSON file of extra prices", String),
} as const satisfies Flags;

export const AGENT_FLAGS = {
  ready: single("For a server: a URL that answers once it has started", String),
  trigger: single("For a server: a command that gives it the task", String),
  "agent-timeout": parsed("Max time without a model request", parseDuration, "Give a duration, such as 90s."),
} as const satisfies Flags;

export const MEASURE_FLAGS = {
  seed: whole("Seed for latencies and failures (default 1)"),
  clock: single("virtual (default) or real; real makes an agent wait in full", normalise<ClockKind>),
  shard: parsed("Run one part of the work, as i/n", parseShard, "Give i/n, such as 2/4."),
  ...WRITE_FLAGS,
  ...OUTPUT_FLAGS,
  ...inGroup("Matrix:", {
    model: repeatable("Model, in place of the scenario's"),
    system: repeatable("System prompt: a file, mild, strong or own; + joins them"),
    variant: repeatable("One of the scenario's variants; default all"),
  }),
  ...inGroup("Live models:", {
    live: { type: "boolean", describe: "Call the real model. Nothing else spends money" },
    api: single(`${APIS.join(", ")} (default: from the model)`, normalise<Api>),
    ...BUDGET_FLAGS,
    concurrency: whole("Trials at once (default 4; agents only while they wait)"),
    resume: single("Run file to finish", String),
    replay: single("Run file to replay, at no cost", String),
  }),
  ...inGroup("Your own agent:", {
    agent: single("Command to measure in place of the built-in loop", String),
    ...AGENT_FLAGS,
  }),
} as const satisfies Flags;

export async function measureAndPrint(
  scenarios: string[],
  flags: Parsed<typeof MEASURE_FLAGS>,
  own: MeasureCommand,
  io: Io,
): Promise<ExitCode> {
  const { measure } = await import("../commands/measure.js");
  // Only these four flags are named differently from their options.
  const { model, system, variant, agentTimeout, ...others } = flags;
  const bar = progressBar(io.stderr, own.command === "gate");
  const options: MeasureCommand = {
    ...others,
    scenarios,
    ...own,
    models: model,
    systems: system,
    variants: variant,
    agentTimeoutMs: agentTimeout,
    signal: io.interrupts(),
    onPlan: (plan) => io.stderr.write(`${printable(plan)}\n\n`),
    onNotice: (text) => bar.printAbove(`${printable(text)}\n\n`),
    onProgress: bar.update,
  };
  return finish(io, await measure(options).finally(bar.clear), flags);
}
