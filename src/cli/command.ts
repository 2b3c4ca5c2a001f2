import type { ArgumentsCamelCase, Argv, InferredOptionTypes, Options } from "yargs";
import { InputError } from "../base/errors.js";
import { listOf, quote } from "../base/format.js";
import { DEFAULT_MAX_COST, DEFAULT_REQUEST_CAP } from "../budget/budget.js";
import { EXTENSIONS, isRunFile } from "../report/outputs.js";
import { parseAmount, parseDuration } from "../scenario/quantities.js";
import type { ClockKind } from "../trace/run.js";
import type { ExitCode, Io } from "./io.js";

/** A yargs option. Its `coerce` also gets the flag's name, for error messages. */
interface Flag extends Omit<Options, "coerce"> {
  coerce?(value: string | string[], flag?: string): unknown;
}

export type Flags = Record<string, Flag>;
export type Parsed<F extends Flags> = ArgumentsCamelCase<InferredOptionTypes<F>>;

export type Example = [command: string, what: string];

export interface Command<F extends Flags = Flags> {
  name: string;
  /** Its positional arguments, as the usage line shows them. */
  takes: string;
  summary: string;
  /** The paragraphs of the command's own help. */
  details: string[];
  flags: F;
  examples: Example[];
  run(names: string[], flags: Parsed<F>, io: Io): Promise<ExitCode>;
}

/** Infers the types of the flags that `run` gets. */
export function defineCommand<const F extends Flags>(command: Command<F>): Command {
  return command as Command;
}

export function configureCommand(parser: Argv, { name, takes, summary, details, flags, examples }: Command): void {
  parser.usage([`$0 ${name} ${takes}`.trim(), `${summary}.`, ...details].join("\n\n")).strictCommands(false);
  for (const [flag, { coerce, ...option }] of Object.entries(flags))
    parser.option(flag, { ...option, coerce: coerce && ((value) => coerce(value, flag)) });
  const lines = examples.map(([command, what]): Example => [`${name} ${command}`.trim(), what]);
  parser.epilogue(describeExamples(lines));
}

/** The table that yargs makes of examples would break a command in two. */
export function describeExamples(examples: Example[]): string {
  return `Examples:\n${examples.map(([command, what]) => `  # ${what}\n  $0 ${command}`).join("\n\n")}`;
}

/** Puts flags under a heading in the help. */
export function inGroup<const F extends Flags>(group: string, flags: F): F {
  return Object.fromEntries(Object.entries(flags).map(([name, flag]) => [name, { ...flag, group }])) as F;
}

/** A flag with one value. Giving it twice is an error, because the user may expect both values to count. */
export function single<T>(describe: string, parse: (text: string, flag?: string) => T) {
  const coerce = (value: string | string[], flag?: string): T => {
    if (Array.isArray(value)) throw new InputError(`--${flag} is given ${value.length} times. Give it once.`);
    if (!String(value).trim()) throw new InputError(`--${flag} is empty. Give it a value, or leave it out.`);
    return parse(String(value), flag);
  };
  return { type: "string", describe, requiresArg: true, coerce } as const;
}

export const normalise = <Word extends string>(text: string): Word => text.trim().toLowerCase() as Word;

/** A flag whose `parse` returns `null` for an invalid value. The error message then ends with `advice`. */
export function parsed<T>(describe: string, parse: (text: string) => T | null, advice: string) {
  return single(describe, (text, flag) => {
    const value = parse(normalise(text));
    if (value === null) throw new InputError(`--${flag} is ${quote(text)}. ${advice}`);
    return value;
  });
}

export function whole(describe: string) {
  return parsed(describe, (text) => (/^-?\d+$/.test(text) ? Number(text) : null), "Give a whole number.");
}

export function repeatable(describe: string) {
  return { type: "string", array: true, describe: `${describe} (repeatable)`, requiresArg: true } as const;
}

// The flags that several commands have.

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

export const reset = single("A shell command that restores its test data before each run", String);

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
    preload: {
      type: "boolean",
      describe:
        "Load a small module into a Node or Python app, to see its own tools (default). --no-preload leaves it out",
    } as const,
    "agent-timeout": duration(`How long it may go without a model request, such as 90s (default: ${timeout})`),
  } as const satisfies Flags;
}

export const AGENT_SETUP =
  "An agent needs no API key for the mock, at which abreast points its SDK. It reads its task from ABREAST_PROMPT, lists its tools with GET $ABREAST_TOOLS_URL, and runs each with POST $ABREAST_TOOLS_URL/NAME.";
