import { InputError } from "../base/errors.js";
import {
  AGENT_SETUP,
  agentFlags,
  clock,
  defineCommand,
  duration,
  type Flags,
  inGroup,
  json,
  MCP_FLAGS,
  REPORT_FORMATS,
  repeatable,
  single,
  WRITE_FLAGS,
  whole,
} from "./command.js";
import { finish, progressBar } from "./io.js";

const AGENT_ONLY = {
  ...agentFlags("15s in the first probe, and then 8s plus twice that probe's time"),
  strict: { type: "boolean", describe: 'Also fail on the "portable" probes, which copy the quirks of other servers' },
  model: single("The model's name to give the agent in ABREAST_MODEL", String),
  clock,
  ...WRITE_FLAGS,
} as const satisfies Flags;

const MCP_ONLY = {
  header: MCP_FLAGS.header,
  call: repeatable("Call a tool with this input, even if it may write, as 'NAME={…}'"),
  text: { type: "boolean", describe: "Quote the server's answers in findings, and so in saved files" },
  timeout: duration("How long the server may take to start or to answer (default 30s)"),
} as const satisfies Flags;

export const check = defineCommand({
  name: "check",
  takes: "",
  summary: "Test your tool loop or MCP server, and print a report card",
  details: [
    `With --agent, it runs your loop through probes, which are short tasks that each test one thing. ${AGENT_SETUP}`,
    "With --mcp, it calls each read-only tool of the server alone and in groups, to see whether calls overlap, and whether that changes their answers.",
    "It exits 0 if the check passed, 1 if it failed and 3 if nothing could be checked.",
  ],
  flags: {
    ...inGroup("Your agent:", AGENT_ONLY),
    ...inGroup("Your MCP server:", { mcp: MCP_FLAGS.mcp, ...MCP_ONLY }),
    "max-concurrency": whole("The most calls that your loop or server runs at once, if it has a limit"),
    probe: repeatable("Run only this probe or, with --mcp, check only this tool"),
    json,
    out: repeatable(`Write a report: ${REPORT_FORMATS}. With --agent, .jsonl saves the trials`),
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
    const stray = Object.keys(mcp ? AGENT_ONLY : MCP_ONLY).find((flag) => flags[flag] !== undefined);
    if (stray)
      throw new InputError(
        `--${stray} ${mcp ? "cannot be used with --mcp. Leave out one." : "is for an MCP server. Add --mcp COMMAND|URL, or leave it out."}`,
      );
    const bar = progressBar(io, false, mcp ? "tools" : undefined);
    const options = {
      ...flags,
      probes: flags.probe,
      signal: io.interrupts(),
      onPlan: bar.printAbove,
      onNotice: bar.printAbove,
      onProgress: bar.update,
    };
    const checking = mcp
      ? (await import("../commands/check/mcp.js")).checkMcp({
          ...options,
          mcp,
          headers: flags.header,
          calls: flags.call,
          timeoutMs: flags.timeout,
        })
      : (await import("../commands/check/agent.js")).checkAgent({ ...options, agentTimeoutMs: flags.agentTimeout });
    return finish(io, await checking.finally(bar.clear), flags);
  },
});
