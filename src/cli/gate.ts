import { defineCommand, single, whole } from "./command.js";
import { MEASURE_FLAGS, measureAndPrint } from "./measuring.js";

export const gate = defineCommand({
  name: "gate",
  takes: "SCENARIO...",
  summary: "Measure until it is clear whether parallelism was lost",
  details: "It needs --live, --replay, --agent or --mock. It exits 0 if passed, 1 if regressed and 3 if inconclusive.",
  flags: {
    mock: { type: "boolean", describe: "Gate the built-in loop against the mock" },
    baseline: single("Run file to compare with", String),
    tolerance: single("How much worse than the baseline still passes (default 25%)", String),
    "pass-rate": single("Share of trials expected to be good (default 95%)", String),
    "drop-to": single("Catch a drop to this share of good trials (default 60%)", String),
    "false-alarms": single("Chance of failing an unchanged set-up (default 1%)", String),
    misses: single("Chance of passing such a drop (default 5%)", String),
    "max-trials": { ...whole("Max trials of each arm (default 30)"), alias: "trials" },
    ...MEASURE_FLAGS,
  },
  examples: [
    ['order --agent "node agent.js"', "Gate your loop, with no API key"],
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
