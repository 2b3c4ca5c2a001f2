import { InputError } from "../base/errors.js";
import { printable } from "../report/text.js";
import { defineCommand, OUTPUT_FLAGS, repeatable, single, whole } from "./command.js";
import { finish } from "./io.js";
import { AGENT_FLAGS, MEASURE_FLAGS } from "./measuring.js";
import { progressBar } from "./progress.js";

export const check = defineCommand({
  name: "check",
  takes: "",
  summary: "Test your tool loop with a fixed set of probes, and print a report card",
  details:
    "It needs no scenario and no API key. It exits 0 if passed, 1 if a required probe failed and 3 if nothing could be checked.",
  flags: {
    agent: single("Command that starts your agent", String),
    ...AGENT_FLAGS,
    probe: repeatable("Run only this probe"),
    strict: { type: "boolean", describe: "Also fail if a portable probe fails" },
    "max-concurrency": whole("Your loop's own limit on tools at once"),
    model: single("Model name to give the agent in ABREAST_MODEL", String),
    clock: MEASURE_FLAGS.clock,
    ...OUTPUT_FLAGS,
  },
  examples: [
    ['--agent "python3 agent.py"', "Get a report card"],
    ['--agent "node agent.js" --probe cut-off', "Run one probe again"],
  ],
  async run(names, flags, io) {
    if (names.length)
      throw new InputError(
        'check takes no scenario. To run one probe, give --probe NAME. For a scenario, use "abreast gate".',
      );
    const { checkAgent } = await import("../commands/check.js");
    const bar = progressBar(io.stderr, false);
    const report = await checkAgent({
      ...flags,
      probes: flags.probe,
      agentTimeoutMs: flags.agentTimeout,
      signal: io.interrupts(),
      onNotice: (text) => bar.printAbove(`${printable(text)}\n\n`),
      onProgress: bar.update,
    }).finally(bar.clear);
    return finish(io, report, flags);
  },
});
