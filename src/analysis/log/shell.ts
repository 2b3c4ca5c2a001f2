import { type AnyJson, asText } from "../../base/json.js";
import { remembered } from "../../base/recent.js";

/** Reads just enough of a shell command to tell whether it only reads. Anything that it cannot tell is a write. */

const SHELL_TOOL =
  /^(bash|powershell|(local_)?shell|(exec|shell|bash|run_shell)_command|run_terminal_cmd|execute_bash|container\.exec)$/i;
const WORD_OR_SEPARATOR = /(?:[^\s'"\\|&;]+|\\[\s\S]|'[^']*'|"[^"\\]*(?:\\[\s\S][^"\\]*)*")+|[|&;\n]+|\S/g;
const QUOTED = /'([^']*)'|"([^"\\]*(?:\\[\s\S][^"\\]*)*)"/g;
const HARMLESS_REDIRECTION = /[12&]?>\s?\/dev\/null|2>&1|\\\n/g;
/** A longer command holds a script or a file. */
const MAX_LENGTH = 4000;

/** The programs that read, each with the arguments that would make it write, run something else, or never end. */
const READERS = new Map<string, RegExp | null>([
  ..."ls cat head wc nl grep egrep pwd stat file du cut tr jq which diff basename dirname realpath"
    .split(" ")
    .map((name): [string, null] => [name, null]),
  ["tail", /^(-\w*[fF]|--follow)/],
  ["rg", /^--pre\b/],
  ["find", /^-(delete|exec|ok|fprint|fls)/],
  ["fd", /^(-\w*[xX]|--exec)/],
  ["tree", /^-o$/],
  ["sort", /^(-\w*o|--output)/],
  ["uniq", /^[^-]/],
]);
/** These read nothing, but often stand between commands that do. */
const GLUE = new Set(["cd", "echo", "printf", "true", "test"]);
const GIT_READS = /^(status|log|diff|show|blame|grep|ls-files|ls-tree|rev-parse)$/;
export const SED_PRINT = /^(\d+)(?:,(\d+|\$))?p(?:;\s*[\d,]+p)*$/;

/** A program and its arguments. */
export type ShellCommand = [program: string, ...args: string[]];

export const isShellTool = (name: string): boolean => SHELL_TOOL.test(name);

function split(script: string): ShellCommand[] | undefined {
  if (script.length > MAX_LENGTH) return undefined;
  const commands: string[][] = [[]];
  for (const token of script.replace(HARMLESS_REDIRECTION, " ").match(WORD_OR_SEPARATOR) ?? []) {
    const bare = token.replace(QUOTED, (_, __, double = "") => (/`|\$\(/.test(double) ? "`" : "_"));
    if (token === "&" || /[>`'"]|<<|\(/.test(bare.replace(/\\./g, ""))) return undefined;
    if (/^[|&;\n]/.test(token)) commands.push([]);
    else commands.at(-1)?.push(token.replace(QUOTED, "$1$2"));
  }
  return commands.filter((words): words is ShellCommand => words.length > 0);
}

function commandsIn(input: AnyJson): ShellCommand[] | undefined {
  const given = input?.command ?? input?.cmd ?? input?.keystrokes ?? input;
  if (!Array.isArray(given)) return split(asText(given));
  const words = given.map(asText) as ShellCommand;
  const [program, flag = "", script = ""] = words;
  return /(^|\/)(ba|z)?sh$/.test(program) && /^-l?c$/.test(flag) ? split(script) : words.length ? [words] : [];
}

/** Drops the program's folder, and the options that come before the verb of `git`. */
function withoutPrefixes([path, ...args]: ShellCommand): ShellCommand {
  const program = path.replace(/^(\/usr)?\/bin\//, "");
  while (program === "git" && (args[0] === "-C" || args[0] === "--no-pager")) args.splice(0, args[0] === "-C" ? 2 : 1);
  return [program, ...args];
}

function onlyReads([program, ...args]: ShellCommand): boolean {
  if (program === "git" && args[0] === "branch")
    return args.slice(1).every((arg) => /^(-[avr]+|--show-current)$/.test(arg));
  if (program === "git") return GIT_READS.test(args[0] ?? "") && !args.some((arg) => /^(--output|-O)/.test(arg));
  if (program === "sed")
    return args[0] === "-n" && SED_PRINT.test(args[1] ?? "") && !args.slice(2).some((arg) => arg.startsWith("-"));
  const forbidden = READERS.get(program);
  return forbidden !== undefined && !args.some((arg) => forbidden?.test(arg));
}

/** The commands in the input of a shell tool, if all of them only read. */
export const readingCommands = remembered((input: unknown): ShellCommand[] | undefined => {
  const commands = commandsIn(input)?.map(withoutPrefixes) ?? [];
  const working = commands.filter(([program]) => !GLUE.has(program));
  return working.length && working.every(onlyReads) ? commands : undefined;
}, 8);
