import yargs from "yargs";
import manifest from "../../package.json" with { type: "json" };
import { InputError } from "../base/errors.js";
import { Secrets } from "../base/secrets.js";
import { DEFAULT_WIDTH, printable } from "../report/text.js";
import { analyze } from "./analyze.js";
import { check } from "./check.js";
import { configureCommand, describeExamples, type Example, type Flags, type Parsed } from "./command.js";
import { init, list } from "./init.js";
import { EXIT, type ExitCode, type Io, messageText, widthOf } from "./io.js";
import { gate, run } from "./measure.js";
import { record } from "./record.js";
import { compare, report } from "./saved.js";
import { serve } from "./serve.js";

declare module "yargs" {
  // The types of yargs lack this method.
  interface Argv<T> {
    usageConfiguration(options: { "hide-types": boolean }): this;
  }
}

const COMMANDS = [run, record, gate, check, compare, report, analyze, init, serve, list];

const EXAMPLES: Example[] = [
  ["run", "See what parallel calls save, against a mock"],
  ['record --agent "npm start" --out app.yaml', "Make a scenario from your app"],
  ['gate app.yaml --agent "npm start"', "Fail if that app has a fault"],
  ['check --agent "node agent.js"', "Get a report card for your loop"],
  ["run --help", "Show the flags of a command"],
];

const EXIT_CODES = `Exit codes:
  0  It succeeded
  1  A gate regressed, or a check failed
  2  The input is invalid, or an output could not be written
  3  There is no answer: the result is inconclusive, or the run stopped early
  4  abreast has a bug`;

export function reportBug(io: Io, error: unknown): ExitCode {
  const details = new Secrets()
    .learn(Object.entries(io.env))
    .redact((error instanceof Error && error.stack) || String(error));
  io.stderr.write(`This is a bug in abreast, not a problem with your input.\n${printable(details)}\n`);
  return EXIT.bug;
}

/** Runs one command line, and returns its exit code. */
export async function main(args: string[], io: Io): Promise<ExitCode> {
  let code: ExitCode = EXIT.done;
  const parser = yargs()
    .scriptName("abreast")
    .usage("$0 COMMAND\n\nMeasures what parallel tool calls save an LLM agent, and whether a change has lost them.")
    .version(manifest.version)
    .alias("help", "h")
    .locale("en")
    .wrap(Math.min(DEFAULT_WIDTH, widthOf(io, io.stdout) ?? DEFAULT_WIDTH))
    .usageConfiguration({ "hide-types": true })
    .parserConfiguration({ "greedy-arrays": false, "parse-positional-numbers": false, "dot-notation": false })
    .strictOptions()
    .strictCommands()
    .recommendCommands()
    .epilogue(`${describeExamples(EXAMPLES)}\n\n${EXIT_CODES}`)
    .exitProcess(false)
    .fail((message, error) => {
      if (error && error.name !== "YError") throw error;
      // Our own messages end with a full stop, and already say what to change. Those of yargs do not.
      if (message.endsWith(".")) throw new InputError(message);
      throw new InputError(`${message.replace(/[^?]$/, "$&.")} See "abreast --help", or a command's own --help.`);
    });
  for (const command of COMMANDS) {
    const handler = async (argv: Parsed<Flags>): Promise<void> => {
      code = await command.run(argv._.slice(1).map(String), argv, io);
    };
    parser.command(command.name, command.summary, (inner) => configureCommand(inner, command), handler);
  }
  try {
    const onHelp = (_: unknown, __: unknown, text: string): void => {
      if (text) io.stdout.write(`${text}\n`);
    };
    const { _: words, help, version } = await parser.parseAsync(args.length ? args : ["--help"], {}, onHelp);
    if (!words.length && !help && !version && args[0] !== "help")
      throw new InputError('Name a command, as in "abreast run".');
    return code;
  } catch (error) {
    if (!(error instanceof InputError)) return reportBug(io, error);
    io.stderr.write(messageText(io, error.message));
    return EXIT.badInput;
  }
}
