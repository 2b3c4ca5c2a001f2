import type { ArgumentsCamelCase, Argv, InferredOptionTypes, Options } from "yargs";
import { InputError } from "../base/errors.js";
import { listOf, quote } from "../base/format.js";
import { present } from "../base/lists.js";
import { EXTENSIONS } from "../report/outputs.js";
import type { ExitCode, Io } from "./io.js";

/** A yargs option. Its `coerce` also gets the flag's name, for error messages. */
interface Flag extends Omit<Options, "coerce"> {
  coerce?(value: string | string[], flag?: string): unknown;
}

export type Flags = Record<string, Flag>;
export type Parsed<F extends Flags> = ArgumentsCamelCase<InferredOptionTypes<F>>;

export interface Command<F extends Flags = Flags> {
  name: string;
  /** Its positional arguments, as the usage line shows them. */
  takes: string;
  summary: string;
  /** Shown only in the command's own help. */
  details?: string;
  flags: F;
  examples: [command: string, what: string][];
  run(names: string[], flags: Parsed<F>, io: Io): Promise<ExitCode>;
}

/** Infers the types of the flags that `run` gets. */
export function defineCommand<const F extends Flags>(command: Command<F>): Command {
  return command as Command;
}

export function configureCommand(parser: Argv, { name, takes, summary, details, flags, examples }: Command): void {
  parser.usage(present([`$0 ${name} ${takes}`.trim(), summary, details]).join("\n\n")).strictCommands(false);
  for (const [flag, { coerce, ...option }] of Object.entries(flags))
    parser.option(flag, { ...option, coerce: coerce && ((value) => coerce(value, flag)) });
  for (const [command, what] of examples) parser.example(`$0 ${name} ${command}`.trim(), what);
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

export const WRITE_FLAGS = {
  "allow-writes": {
    type: "boolean",
    describe: "Let write tools really run: run functions, or those of a server or a recorded app",
  },
} as const satisfies Flags;

export const MCP_FLAGS = {
  mcp: single("The command or URL of an MCP server", String),
  header: repeatable('For an MCP URL: a header, as "Name: value"'),
} as const satisfies Flags;

export const OUTPUT_FLAGS = {
  json: { type: "boolean", describe: "Print JSON, and nothing else, on stdout" },
  out: repeatable(`Write a file: ${listOf(EXTENSIONS, 9, "or")}`),
} as const satisfies Flags;
