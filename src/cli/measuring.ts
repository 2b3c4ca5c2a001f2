import { APIS, type Api } from "../api/index.js";
import { listOf } from "../base/format.js";
import type { MeasureCommand } from "../run/options.js";
import type { Shard } from "../trace/run.js";
import { type Flags, inGroup, normalise, type Parsed, parsed, repeatable, single, whole } from "./command.js";
import { agentFlags, BUDGET_FLAGS, clock, RUN_OUTPUT_FLAGS, seed, WRITE_FLAGS } from "./flags.js";
import { type ExitCode, finish, type Io } from "./io.js";
import { progressBar } from "./progress.js";

/** The flags and the code that `run` and `gate` share. */

function parseShard(text: string): Shard | null {
  const [, index, count] = /^(\d+)\s*\/\s*(\d+)$/.exec(text) ?? [];
  return index ? { index: Number(index), count: Number(count) } : null;
}

export const MEASURE_FLAGS = {
  ...inGroup("Your own agent, in place of the built-in loop:", agentFlags("30s plus twice the tools' times")),
  ...inGroup("Models and prompts (every combination is run):", {
    model: repeatable("A model to use in place of the scenario's"),
    system: repeatable(
      "A system prompt: a file, own (the scenario's), or mild or strong (which ask for parallel calls). Join several with +",
    ),
    variant: repeatable("Run only this variant of the scenario"),
  }),
  ...inGroup("Live models:", {
    live: { type: "boolean", describe: "Call the real model, which spends money" },
    api: single(`One of ${listOf(APIS, APIS.length, "or")} (default: chosen by the model's name)`, normalise<Api>),
    ...BUDGET_FLAGS,
    replay: single("A saved run (.jsonl) whose responses to play again, at no cost", String),
  }),
  seed,
  clock,
  concurrency: whole("How many trials run at once (default 4, but 1 with an agent, real tools or a local model)"),
  shard: parsed(
    "Run only part i of n, given as i/n. Merge the parts with report",
    parseShard,
    "Give i/n, such as 2/4.",
  ),
  resume: single("A saved run (.jsonl) to finish", String),
  ...WRITE_FLAGS,
  ...RUN_OUTPUT_FLAGS,
} as const satisfies Flags;

export const SCENARIO_SOURCES = 'A scenario is a file, a folder, or a name from "abreast list".';

export async function measureAndPrint(
  scenarios: string[],
  flags: Parsed<typeof MEASURE_FLAGS>,
  own: MeasureCommand,
  io: Io,
): Promise<ExitCode> {
  const { measure } = await import("../commands/measure.js");
  // Only these four flags are named differently from their options.
  const { model, system, variant, agentTimeout, ...others } = flags;
  const bar = progressBar(io, own.command === "gate");
  const options: MeasureCommand = {
    ...others,
    scenarios,
    ...own,
    models: model,
    systems: system,
    variants: variant,
    agentTimeoutMs: agentTimeout,
    signal: io.interrupts(),
    onPlan: bar.printAbove,
    onNotice: bar.printAbove,
    onProgress: bar.update,
  };
  return finish(io, await measure(options).finally(bar.clear), flags);
}
