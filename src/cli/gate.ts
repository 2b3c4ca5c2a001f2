import { defineCommand, inGroup, single, whole } from "./command.js";
import { MEASURE_FLAGS, measureAndPrint, SCENARIO_SOURCES } from "./measuring.js";

export const gate = defineCommand({
  name: "gate",
  takes: "SCENARIO...",
  summary: "Fail in CI if an agent or a prompt has lost its parallel calls",
  details: [
    `${SCENARIO_SOURCES} Say what to measure with --agent, --live, --replay or --mock.`,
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
  },
  examples: [
    ['app.yaml --agent "npm start"', "Gate an app that you have recorded, with no API key"],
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
