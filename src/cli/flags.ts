import { listOf } from "../base/format.js";
import { DEFAULT_MAX_COST, DEFAULT_REQUEST_CAP } from "../budget/budget.js";
import { EXTENSIONS, isRunFile } from "../report/outputs.js";
import { parseAmount, parseDuration } from "../scenario/quantities.js";
import type { ClockKind } from "../trace/run.js";
import { type Flags, normalise, parsed, repeatable, single, whole } from "./command.js";

/** The flags that several commands have. */

const reportExtensions = EXTENSIONS.filter((extension) => !isRunFile(extension));
export const REPORT_FORMATS = `${listOf(reportExtensions, 9, "or")}, where .xml is JUnit`;

export const duration = (describe: string) => parsed(describe, parseDuration, "Give a duration, such as 90s.");

export const json = { type: "boolean", describe: "Print JSON, and nothing else, on stdout" } as const;
export const seed = whole("The seed for random latencies and failures (default 1)");
export const prices = single("A YAML or JSON file of prices that add to or replace the built-in ones", String);
export const clock = single(
  "virtual skips the waits for the mock, and real takes them in full. By default they are skipped, apart from one of an agent's trials, which shows whether that is safe",
  normalise<ClockKind>,
);

export const REPORT_FLAGS = { json, out: repeatable(`Write a report: ${REPORT_FORMATS}`) } as const satisfies Flags;

export const RUN_OUTPUT_FLAGS = {
  json,
  out: repeatable(`Save the run (.jsonl), or write a report: ${REPORT_FORMATS}`),
} as const satisfies Flags;

export const WRITE_FLAGS = {
  "allow-writes": {
    type: "boolean",
    describe: "Let tools that write really run: a scenario's run functions, an MCP server's, or an app's own",
  },
} as const satisfies Flags;

export const EFFECT_FLAGS = {
  read: repeatable("The name of a tool that only reads, in which * matches anything"),
  write: repeatable("The name of a tool that changes something, in which * matches anything"),
} as const satisfies Flags;

export const MCP_FLAGS = {
  mcp: single("The command or URL of an MCP server", String),
  header: repeatable('A header to send to that URL, as "Name: value"'),
} as const satisfies Flags;

export const BUDGET_FLAGS = {
  "base-url": single("The API's address, as its SDK takes it, if it is not the usual one", String),
  "max-cost": parsed(`The budget in dollars (default ${DEFAULT_MAX_COST})`, parseAmount, "Give dollars, such as 0.50."),
  "request-cap": whole(`The most requests to send to models with no known price (default ${DEFAULT_REQUEST_CAP})`),
  prices,
} as const satisfies Flags;

/** `timeout` is the command's default for --agent-timeout. */
export function agentFlags(timeout: string) {
  return {
    agent: single("The shell command that starts it", String),
    ready: single("If it is a server: a URL that answers once it has started", String),
    trigger: single("If it is a server: a shell command that gives it the task", String),
    "agent-timeout": duration(`How long it may go without a model request, such as 90s (default: ${timeout})`),
  } as const satisfies Flags;
}

export const AGENT_SETUP =
  "An agent needs no API key for the mock, at which abreast points its SDK. It reads its task from ABREAST_PROMPT, lists its tools with GET $ABREAST_TOOLS_URL, and runs each with POST $ABREAST_TOOLS_URL/NAME.";
