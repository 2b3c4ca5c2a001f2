import { InputError } from "../base/errors.js";
import { printable } from "../report/text.js";
import { parseDuration } from "../scenario/quantities.js";
import { defineCommand, MCP_FLAGS, OUTPUT_FLAGS, parsed, repeatable, single, whole } from "./command.js";
import { finish } from "./io.js";
import { AGENT_FLAGS, MEASURE_FLAGS } from "./measuring.js";
import { progressBar } from "./progress.js";

const AGENT_ONLY = ["agent", "ready", "trigger", "agent-timeout", "max-concurrency", "model", "clock"] as const;
const MCP_ONLY = ["header", "call", "timeout"] as const;

export const check = defineCommand({
  name: "check",
  takes: "",
  summary: "Test your tool loop or MCP server, and print a report card",
  details:
    "It needs no scenario and no API key. It exits 0 if passed, 1 if a required probe failed and 3 if nothing could be checked.",
  flags: {
    agent: single("Command that starts your agent", String),
    ...AGENT_FLAGS,
    probe: repeatable("Run only this probe, or check only this tool"),
    strict: { type: "boolean", describe: "Also fail if a portable probe fails" },
    "max-concurrency": whole("Your loop's own limit on tools at once"),
    model: single("Model name to give the agent in ABREAST_MODEL", String),
    clock: MEASURE_FLAGS.clock,
    ...MCP_FLAGS,
    call: repeatable("Call this MCP tool even if it may write, as 'NAME={…}'"),
    timeout: parsed(
      "Max wait for an MCP server to start or answer (default 30s)",
      parseDuration,
      "Give a duration, such as 90s.",
    ),
    ...OUTPUT_FLAGS,
  },
  examples: [
    ['--agent "python3 agent.py"', "Get a report card"],
    ['--agent "node agent.js" --probe cut-off', "Run one probe again"],
    ['--mcp "node server.js"', "See whether an MCP server runs calls together"],
  ],
  async run(names, flags, io) {
    if (names.length)
      throw new InputError(
        'check takes no scenario. To run one probe, give --probe NAME. For a scenario, use "abreast gate".',
      );
    const { mcp } = flags;
    const stray = (mcp ? AGENT_ONLY : MCP_ONLY).find((flag) => flags[flag] !== undefined);
    if (stray)
      throw new InputError(
        `--${stray} ${mcp ? "cannot be used with --mcp. Leave out one." : "is for an MCP server. Add --mcp COMMAND|URL, or leave it out."}`,
      );
    const bar = progressBar(io.stderr, false, mcp ? "tools" : undefined);
    const options = {
      ...flags,
      probes: flags.probe,
      signal: io.interrupts(),
      onNotice: (text: string) => bar.printAbove(`${printable(text)}\n\n`),
      onProgress: bar.update,
    };
    const checking = mcp
      ? (await import("../commands/check-mcp.js")).checkMcp({
          ...options,
          mcp,
          headers: flags.header,
          calls: flags.call,
          timeoutMs: flags.timeout,
        })
      : (await import("../commands/check.js")).checkAgent({ ...options, agentTimeoutMs: flags.agentTimeout });
    return finish(io, await checking.finally(bar.clear), flags);
  },
});
