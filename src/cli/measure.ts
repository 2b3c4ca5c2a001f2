import { APIS, type Api } from "../api/index.js";
import { listOf } from "../base/format.js";
import { renderAnnotations } from "../report/formats/annotations.js";
import type { MeasureCommand } from "../run/options.js";
import type { Shard } from "../trace/run.js";
import type { StrategyName } from "../trace/strategies.js";
import {
  AGENT_SETUP,
  agentFlags,
  BUDGET_FLAGS,
  clock,
  defineCommand,
  type Flags,
  inGroup,
  normalise,
  type Parsed,
  parsed,
  RUN_OUTPUT_FLAGS,
  repeatable,
  reset,
  seed,
  single,
  WRITE_FLAGS,
  whole,
} from "./command.js";
import { type ExitCode, finish, type Io, progressBar } from "./io.js";

/** The flags and the code that `run` and `gate` share. */

function parseShard(text: string): Shard | null {
  const [, index, count] = /^(\d+)\s*\/\s*(\d+)$/.exec(text) ?? [];
  return index ? { index: Number(index), count: Number(count) } : null;
}

const MEASURE_FLAGS = {
  ...inGroup("Your own agent, in place of the built-in loop:", {
    ...agentFlags("30s plus twice the tools' times"),
    reset,
    text: {
      type: "boolean",
      describe: "Let reports and saved files hold a recorded app's prompts and inputs, and quote its results",
    },
  }),
  ...inGroup("Models and prompts (every combination is run):", {
    model: repeatable("A model to use in place of the scenario's. NAME@URL puts it on a server of its own"),
    system: repeatable(
      "A system prompt: a file, own (the scenario's, or a live agent's), or mild or strong (which ask for parallel calls). Join several with +",
    ),
    variant: repeatable("Run only this variant of the scenario"),
  }),
  ...inGroup("The tasks of a suite:", {
    tag: repeatable("Run only the tasks with this tag"),
    sample: whole("Run only this many tasks, chosen by the seed"),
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
  resume: single("A saved run (.jsonl) to finish, or to add models, prompts, tasks or trials to", String),
  ...WRITE_FLAGS,
  ...RUN_OUTPUT_FLAGS,
} as const satisfies Flags;

const SCENARIO_SOURCES = 'A scenario is a file, a folder, or a name from "abreast list".';

async function measureAndPrint(
  scenarios: string[],
  flags: Parsed<typeof MEASURE_FLAGS> & { annotations?: boolean },
  own: MeasureCommand,
  io: Io,
): Promise<ExitCode> {
  const { measure } = await import("../commands/measure.js");
  // Only these flags are named differently from their options.
  const { model, system, variant, tag, agentTimeout, ...others } = flags;
  const bar = progressBar(io, own.command === "gate");
  const options: MeasureCommand = {
    ...others,
    scenarios,
    ...own,
    models: model,
    systems: system,
    variants: variant,
    tags: tag,
    agentTimeoutMs: agentTimeout,
    signal: io.interrupts(),
    onPlan: bar.printAbove,
    onNotice: bar.printAbove,
    onProgress: bar.update,
  };
  const report = await measure(options).finally(bar.clear);
  const code = finish(io, report, flags);
  if (flags.annotations && report.kind === "gate")
    (flags.json ? io.stderr : io.stdout).write(renderAnnotations(report));
  return code;
}

export const run = defineCommand({
  name: "run",
  takes: "[SCENARIO...]",
  summary: "Measure how much time parallel tool calls save",
  details: [
    `${SCENARIO_SOURCES} The default is meridian. The model is a mock unless --live or --replay is given.`,
    AGENT_SETUP,
  ],
  flags: {
    trials: whole(
      "How often to run each strategy (default 20, but 5 with --live, 3 on the real clock and 1 for a suite)",
    ),
    full: { type: "boolean", describe: "In a live suite, keep the arms that are clearly behind" },
    strategy: repeatable(
      "Run only this one: serial (one call in each response), batched (several, run in turn), parallel (run together) or eager (started while the response streams). programmatic (called from a script) and background (the model goes on meanwhile) run only if named. With --agent: agent or serial",
    ),
    ...MEASURE_FLAGS,
  },
  examples: [
    ["", "See what parallel calls save"],
    ["my.yaml --out report.html", "Write an HTML report of your scenario"],
    ["--live --system own --system own+strong", "See which prompt makes the real model batch its calls"],
    ["batching --live --model A --model B", "Compare two models over the bundled suite"],
    ['order --agent "python agent.py"', "Measure your own loop"],
  ],
  run(scenarios, flags, io) {
    const strategies = flags.strategy?.flatMap((list) => list.split(",")).map(normalise<StrategyName>);
    return measureAndPrint(scenarios, flags, { command: "run", trials: flags.trials, strategies }, io);
  },
});

export const gate = defineCommand({
  name: "gate",
  takes: "SCENARIO...",
  summary: "Fail in CI if an agent or a prompt has lost its parallel calls",
  details: [
    `${SCENARIO_SOURCES} Unless it has an agent, say what to measure with --agent, --live, --replay or --mock.`,
    "Trials run until the verdict is clear. A good trial is correct, and has no extra round and no early or repeated call. One fault in the loop fails the gate. It exits 0 if the gate passed, 1 if it regressed, and 3 if it was inconclusive or could not check something.",
  ],
  flags: {
    ...inGroup("The verdict:", {
      baseline: single("A saved run (.jsonl) to compare with", String),
      tolerance: single("How much worse than the baseline still passes (default 25%)", String),
      "pass-rate": single("The share of trials that you expect to be good (default 95%)", String),
      "drop-to": single("A share of good trials so low that the gate must fail (default 60%)", String),
      "false-alarms": single("The chance of failing when nothing has changed (default 1%)", String),
      misses: single("The chance of passing after such a drop (default 5%)", String),
      "max-trials": { ...whole("The most trials of each scenario, model and variant (default 30)"), alias: "trials" },
      "allow-unchecked": { type: "boolean", describe: "Let the gate pass although it could not check something" },
    }),
    mock: { type: "boolean", describe: "Gate the built-in loop against the mock, which tests only the scenario" },
    ...MEASURE_FLAGS,
    annotations: { type: "boolean", describe: "Also print the findings as annotations for GitHub Actions" },
  },
  examples: [
    ["app.yaml --allow-writes", "Gate an app that you have recorded, with no API key"],
    ['order --agent "node agent.js"', "Gate a loop that takes its tools from ABREAST_TOOLS_URL"],
    ["my.yaml --live", "Gate a prompt on the real model"],
    ["my.yaml --live --baseline main.jsonl", "Gate it against a saved run"],
  ],
  run(scenarios, flags, io) {
    const { mock, baseline, tolerance, misses } = flags;
    const rules = {
      tolerance,
      misses,
      pass_rate: flags.passRate,
      drop_to: flags.dropTo,
      false_alarms: flags.falseAlarms,
      max_trials: flags.maxTrials,
    };
    return measureAndPrint(scenarios, flags, { command: "gate", mock, baseline, rules, trials: undefined }, io);
  },
});
