import type { ArgumentsCamelCase, Argv, InferredOptionTypes, Options } from "yargs";
import { InputError } from "../base/errors.js";
import { quote } from "../base/format.js";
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
