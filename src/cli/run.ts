import type { StrategyName } from "../trace/strategies.js";
import { defineCommand, normalise, repeatable, whole } from "./command.js";
import { AGENT_SETUP } from "./flags.js";
import { MEASURE_FLAGS, measureAndPrint, SCENARIO_SOURCES } from "./measuring.js";

export const run = defineCommand({
  name: "run",
  takes: "[SCENARIO...]",
  summary: "Measure how much time parallel tool calls save",
  details: [
    `${SCENARIO_SOURCES} The default is meridian. The model is a mock unless --live or --replay is given.`,
    AGENT_SETUP,
  ],
  flags: {
    trials: whole("How often to run each strategy (default 20, but 5 with --live and 3 on the real clock)"),
    strategy: repeatable(
      "Run only this one: serial (one call in each response), batched (several, run in turn), parallel (run together) or eager (started while the response streams). With --agent: agent or serial",
    ),
    ...MEASURE_FLAGS,
  },
  examples: [
    ["", "See what parallel calls save"],
    ["my.yaml --out report.html", "Write an HTML report of your scenario"],
    ["--live --system own --system own+strong", "See which prompt makes the real model batch its calls"],
    ['order --agent "python agent.py"', "Measure your own loop"],
  ],
  run(scenarios, flags, io) {
    const strategies = flags.strategy?.flatMap((list) => list.split(",")).map(normalise<StrategyName>);
    return measureAndPrint(scenarios, flags, { command: "run", trials: flags.trials, strategies }, io);
  },
});
