import type { StrategyName } from "../trace/strategies.js";
import { defineCommand, normalise, repeatable, whole } from "./command.js";
import { MEASURE_FLAGS, measureAndPrint } from "./measuring.js";

export const run = defineCommand({
  name: "run",
  takes: "[SCENARIO...]",
  summary: "Measure scenarios, serially and in parallel",
  details:
    'A scenario is a file, a folder or a bundled name ("abreast list"); the default is meridian. The model is a mock unless --live or --replay is given.',
  flags: {
    trials: whole("Trials of each arm (default 20; 5 live; 3 on the real clock)"),
    strategy: repeatable("serial, batched, parallel or eager; default all"),
    ...MEASURE_FLAGS,
  },
  examples: [
    ["", "See what parallel calls save"],
    ["my.yaml --out report.html", "Write an HTML report of your scenario"],
    ["--live --system own --system own+strong", "Which prompt batches?"],
    ['order --agent "python agent.py"', "Test your own loop"],
  ],
  run(scenarios, flags, io) {
    const strategies = flags.strategy?.flatMap((list) => list.split(",")).map(normalise<StrategyName>);
    return measureAndPrint(scenarios, flags, { command: "run", trials: flags.trials, strategies }, io);
  },
});
