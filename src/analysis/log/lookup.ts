import { type AnyJson, asCount, asText, isRecord } from "../../base/json.js";
import { remembered } from "../../base/recent.js";
import { wordsOfName } from "../../scenario/effects.js";
import { valuesOf } from "./origins.js";
import { isShellTool, readingCommands, SED_PRINT, type ShellCommand } from "./shell.js";

/** What a call that reads asks for, whichever agent's tool or shell command it uses. */
export interface Lookup {
  /** Whether its result tells where things are, as that of a search or a listing does. */
  isSearch: boolean;
  paths: string[];
  patterns: string[];
  /** The first and the last line of each part of a file that it reads, unless it reads them whole. */
  parts: [first: number, last: number][];
  /** What it asks for in words, without line numbers, options and remarks to the user. */
  text: string;
  /** Two calls of one tool have the same label if they ask for the same thing. */
  label: string;
}

const SEARCH_WORD = /^(search|websearch|find|fd|e?grep|rg|glob|list|ls|tree|wc|status)$/;
const PATH_KEY = /^(\w*path|\w*paths|(target_)?(file|dir|directory)|file_?name)$/i;
const PATTERN_KEY = /^(pattern|regex|query|q|search_?(term|query))$/i;
const RANGE_KEY = /^(offset|(head_)?limit|(start|end)_?line|view_range)$/i;
/** The options of `grep` and `rg` that take a value other than the pattern. */
const TAKES_VALUE = /^(-[ABCgtTm]|--(glob|type|include|exclude|exclude-dir|max-count|context))$/;
const TAKES_PATTERN = /^(-e|--regexp|-i?name|-i?path)$/;

// A job's status is no list of files, as that of git is.
const isSearchTool = remembered((name: string) =>
  wordsOfName(name).some((word) => word !== "status" && SEARCH_WORD.test(word)),
);

function addCommand(lookup: Lookup, [name, ...rest]: ShellCommand): void {
  if (name === "echo" || name === "printf") return;
  const [program = "", ...args] = name === "git" ? rest : [name, ...rest];
  lookup.isSearch ||= SEARCH_WORD.test(program.replace(/-.*/, "")) || args.some((arg) => /^--(stat|name-)/.test(arg));
  const isGrep = /^(e?grep|rg)$/.test(program);
  let needsPattern = (isGrep || program === "fd") && !args.some((arg) => arg === "-e" || arg === "--files");
  for (const [index, arg] of args.entries()) {
    const option = args[index - 1] ?? "";
    const range = program === "sed" ? SED_PRINT.exec(arg) : program === "tail" ? /^\+(\d+)$/.exec(arg) : null;
    if (range) lookup.parts.push([Number(range[1]), Number(range[2] ?? (program === "sed" && range[1])) || Infinity]);
    else if (/^(-|\d+$)/.test(arg) || option === "-type" || (isGrep && TAKES_VALUE.test(option))) continue;
    else if (needsPattern || TAKES_PATTERN.test(option)) {
      lookup.patterns.push(arg);
      needsPattern = false;
    } else lookup.paths.push(arg);
  }
}

function fileRangesIn(input: AnyJson): Lookup["parts"] {
  const first = asCount(input.offset ?? input.start_line ?? input.startLine ?? input.view_range?.[0]);
  const [limit, last] = [asCount(input.limit), asCount(input.end_line ?? input.endLine ?? input.view_range?.[1])];
  if (first === null && limit === null) return [];
  return [[first ?? 1, last ?? (first ?? 1) + (limit ?? Infinity)]];
}

export function lookupOf(name: string, input: AnyJson): Lookup {
  const lookup: Lookup = { isSearch: false, paths: [], patterns: [], parts: [], text: "", label: "" };
  const commands = isShellTool(name) && readingCommands(input);
  if (commands) {
    for (const command of commands) addCommand(lookup, command);
    lookup.text = [...lookup.patterns, ...lookup.paths, asText(input.workdir ?? input.dir_path)].join(" ");
    lookup.label = `${commands} ${lookup.text}`;
    return lookup;
  }
  lookup.label = valuesOf(input);
  lookup.isSearch = isSearchTool(name);
  if (!isRecord(input)) return { ...lookup, text: lookup.label };
  const entries = Object.entries(input);
  for (const [key, value] of entries) {
    const list = PATH_KEY.test(key) ? lookup.paths : PATTERN_KEY.test(key) ? lookup.patterns : undefined;
    if (Array.isArray(value)) list?.push(...value.slice(0, 100).map(asText));
    else list?.push(asText(value));
  }
  // The offset of a page of records, unlike that of a file, is an argument like any other.
  const isFile = lookup.paths.length > 0;
  if (isFile && !lookup.isSearch) lookup.parts = fileRangesIn(input);
  lookup.text = valuesOf(entries.map(([key, value]) => (isFile && RANGE_KEY.test(key) ? null : value)));
  return lookup;
}
