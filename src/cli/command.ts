import type { ArgumentsCamelCase, Argv, InferredOptionTypes, Options } from "yargs";
import { InputError } from "../base/errors.js";
import { listOf, quote } from "../base/format.js";
import { EXTENSIONS } from "../report/outputs.js";
import type { ExitCode, Io } from "./io.js";

export type Flags = Record<string, Options>;
export type Parsed<F extends Flags> = ArgumentsCamelCase<InferredOptionTypes<F>>;

interface Definition<F extends Flags> {
  name: string;
  /** What its arguments are, as the usage line shows them. */
  takes: string;
  summary: string;
  /** Said in its own help only. */
  details?: string;
  flags: F;
  examples: [command: string, what: string][];
  run(names: string[], flags: Parsed<F>, io: Io): Promise<ExitCode>;
}

export type Command = (parser: Argv, io: Io, exitWith: (code: ExitCode) => void) => Argv;

export function defineCommand<const F extends Flags>({
  name,
  takes,
  summary,
  details,
  flags,
  examples,
  run,
}: Definition<F>): Command {
  return (parser, io, exitWith) =>
    parser.command(
      name,
      summary,
      (inner) =>
        inner
          .usage([`$0 ${name} ${takes}`.trim(), summary, details].filter(Boolean).join("\n\n"))
          .options(flags)
          .strictCommands(false)
          .example(examples.map(([command, what]) => [`$0 ${name} ${command}`.trim(), what])),
      async (argv) => exitWith(await run(argv._.slice(1).map(String), argv as Parsed<F>, io)),
    );
}

/** A flag with one value. Given twice, it is refused: the user may have hoped for both. */
export function single<T>(
  flag: string,
  describe: string,
  parse: (text: string) => T,
): { type: "string"; describe: string; requiresArg: true; coerce: (value: string | string[]) => T } {
  const coerce = (value: string | string[]): T => {
    if (Array.isArray(value)) throw new InputError(`--${flag} is given ${value.length} times. Give it once.`);
    if (!String(value).trim()) throw new InputError(`--${flag} is empty. Give it a value, or leave it out.`);
    return parse(String(value));
  };
  return { type: "string", describe, requiresArg: true, coerce };
}

export function parsed<T>(
  flag: string,
  describe: string,
  parse: (text: string) => T | null,
  advice: string,
): ReturnType<typeof single<T>> {
  return single(flag, describe, (text) => {
    const value = parse(text.trim().toLowerCase());
    if (value === null) throw new InputError(`--${flag} is ${quote(text)}. ${advice}`);
    return value;
  });
}

export function whole(flag: string, describe: string): ReturnType<typeof single<number>> {
  return parsed(flag, describe, (text) => (/^-?\d+$/.test(text) ? Number(text) : null), "Give a whole number.");
}

export function repeatable(describe: string): { type: "string"; array: true; describe: string; requiresArg: true } {
  return { type: "string", array: true, describe: `${describe} (repeatable)`, requiresArg: true };
}

export const WRITE_FLAGS = {
  "allow-writes": { type: "boolean", describe: "Let tools that have a real function and write really run" },
} as const satisfies Flags;

export const OUTPUT_FLAGS = {
  json: { type: "boolean", describe: "Print JSON, and nothing else, on stdout" },
  out: repeatable(`Write a file: ${listOf(EXTENSIONS, 9, "or")}`),
} as const satisfies Flags;
