import { InputError } from "../base/errors.js";
import { plural } from "../base/format.js";
import { parseJson } from "../base/json.js";
import { MIB } from "../base/limits.js";
import { present } from "../base/lists.js";
import { isZstd } from "./format.js";
import { KNOWN_FORMATS, mayBeLog } from "./formats/index.js";
import type { LogInput } from "./inputs.js";

/** Says which files were read, and what was skipped and why. */

/** A file or an entry that was not read. */
export interface Skip {
  place: string;
  reason: string;
}

/** What became of one file. It is plain data, so that it can come from another thread. */
export interface FileOutcome extends Pick<ReadStats, "formats" | "notes" | "skipped"> {
  input: LogInput;
  hasLogFormat: boolean;
  /** `message` is for a file that the user named, and `reason` for one in a folder. */
  problem?: { kind: "no-traffic" | "damaged"; reason: string; message: string };
}

export interface ReadStats {
  /** The files that held traffic. */
  logs: string[];
  formats: Set<string>;
  /** What the readers have to say about the logs, such as what they hide. */
  notes: Set<string>;
  /** `leftOut` lists the first skipped files, starting with those that look like logs. */
  files: { read: number; passedOver: number; leftOut: Skip[] };
  /** How many entries could not be read, and where the first of them are. */
  skipped: { count: number; first: Skip[] };
}

/** The file or the folder holds no model traffic. */
export class NoTraffic extends InputError {}

export const ARCHIVE = "an archive, or compressed other than with gzip";
export const NOT_UTF8 = "not UTF-8 text";
const ZSTD = "compressed with zstd, which needs Node 22.15 or later; use that, or unpack it";

const EXPORT = "`opencode export SESSION_ID > session.json`";
/** How each of these files starts, and what to read in its place. */
const LOOK_ALIKES: [start: RegExp, reason: string][] = [
  [/^SQLite format 3\0/, `an SQLite database; if it is opencode's, save each session with ${EXPORT}`],
  [
    /^\{\s*"(id":\s*"(msg|prt)_|type":\s*"step_start").*?"sessionID":/s,
    `a part of an opencode session; save the whole of it with ${EXPORT}`,
  ],
  [
    /^\{\s*"type":\s*"thread\.started"/,
    "the output of `codex exec --json`, which does not show responses; read the session in ~/.codex/sessions",
  ],
  [
    /^\{\s*"type":\s*"init",\s*"timestamp"/,
    "Gemini CLI's stream-json output, which does not show responses; read the chat in ~/.gemini/tmp",
  ],
  [
    /^\{\r?\n {2}(resource: \{|traceId: ')/m,
    "the output of JavaScript's ConsoleSpanExporter, which is not JSON and cuts long text; export the spans as OTLP JSON",
  ],
];
const LIKELY_LOGS = new Set([ARCHIVE, ZSTD, ...LOOK_ALIKES.map(([, reason]) => reason)]);

const ARCHIVE_NAME = /\.(zip|tar|tar\.gz|tgz|bz2|xz|zst|br|lz4|7z|rar)$/i;
const LOG_NAME = /\.(har|jsonl|ndjson|log)(\.|$)/i;
const DATA_NAME = /\.(json|ya?ml)(\.|$)/i;
const LISTED_FILES = 100;
export const LISTED_SKIPS = 20;

function isText(head: Buffer): boolean {
  try {
    // It is decoded as a stream, because the head may end in the middle of a character.
    new TextDecoder("utf-8", { fatal: true }).decode(head, { stream: true });
    return !head.includes(0);
  } catch {
    return false;
  }
}

/** Finds why a file must not be read, although some of its lines might pass for a log's. */
export function obstacleIn(name: string, head: Buffer, text: string): string | undefined {
  if (isZstd(head)) return ZSTD;
  // Most lines of a tar of logs could be read, which would hide the loss of the rest.
  if (ARCHIVE_NAME.test(name) && !isText(head)) return ARCHIVE;
  return LOOK_ALIKES.find(([start]) => start.test(text))?.[1];
}

/** Says what keeps a text from being JSON or JSON Lines. */
function flawIn(text: string, isWhole: boolean): string | undefined {
  if (/^(```|\/\/|#).*\r?\n\s*[{[]\s*["{]/.test(text))
    return "not valid JSON, because its first line is a comment or a Markdown fence";
  if (!isWhole || !text.startsWith("{") || text.includes("\n") || parseJson(text) !== undefined) return undefined;
  return text.includes("\r")
    ? "not valid JSON Lines, because its lines end in a carriage return alone"
    : "not valid JSON";
}

/** Describes a file in which nothing was recognised. */
export function describeUnknown(head: Buffer): string {
  if (!isText(head)) return NOT_UTF8;
  const text = head.toString().trim();
  return (mayBeLog(text) && flawIn(text, head.length < MIB)) || (head.length ? "in no known log format" : "empty");
}

function looksLikeLog({ input: { name }, problem, hasLogFormat }: FileOutcome): boolean {
  const reason = problem?.reason ?? "";
  return (
    hasLogFormat || LIKELY_LOGS.has(reason) || LOG_NAME.test(name) || (reason === NOT_UTF8 && DATA_NAME.test(name))
  );
}

/** A log in which every entry is damaged is reported as damaged, and not as an unrelated file. */
function isPassedOver({ problem, hasLogFormat, skipped }: FileOutcome): boolean {
  return problem?.kind === "no-traffic" && !(hasLogFormat && skipped.count);
}

/** Lists the first few of `count` places, each with its reason. */
function firstOf(skips: Skip[], count: number): string {
  const named = skips.slice(0, 3).map(({ place, reason }) => `${place} (${reason})`);
  return named.join(", ") + (count > named.length ? " and more" : "");
}

export function describeSkipped({ count, first }: ReadStats["skipped"]): string | undefined {
  if (!count) return undefined;
  return `Skipped ${plural(count, "unreadable entry", "unreadable entries")}: ${firstOf(first, count)}.`;
}

export function describeLeftOut({ passedOver, leftOut }: ReadStats["files"]): string | undefined {
  return passedOver ? `Skipped ${plural(passedOver, "file")}: ${firstOf(leftOut, passedOver)}.` : undefined;
}

/** Throws if the user named the file, and it could not be read as a log. */
export function checked(outcome: FileOutcome): FileOutcome {
  const { input, problem } = outcome;
  if (problem && input.isNamed) throw new (problem.kind === "no-traffic" ? NoTraffic : InputError)(problem.message);
  return outcome;
}

/** Throws unless one of the files was a log. */
export function statsOf(outcomes: readonly FileOutcome[]): ReadStats {
  const skipOf = ({ input, problem }: FileOutcome): Skip => ({ place: input.name, reason: problem?.reason ?? "" });
  const passedOver = outcomes.filter(isPassedOver).sort((a, b) => Number(looksLikeLog(b)) - Number(looksLikeLog(a)));
  const read = outcomes.filter((outcome) => !isPassedOver(outcome));
  const logs = read.filter(({ formats }) => formats.size).map(({ input }) => input.name);
  const files = {
    read: logs.length,
    passedOver: passedOver.length,
    leftOut: passedOver.slice(0, LISTED_FILES).map(skipOf),
  };
  const skipped: ReadStats["skipped"] = { count: 0, first: [] };
  for (const outcome of read) {
    const damage = outcome.problem?.kind === "damaged" ? [skipOf(outcome)] : [];
    skipped.count += outcome.skipped.count + damage.length;
    skipped.first = [...skipped.first, ...outcome.skipped.first, ...damage].slice(0, LISTED_SKIPS);
  }
  if (!logs.length) {
    const problem = `Found no model traffic in the ${plural(outcomes.length, "file")} there.`;
    throw new NoTraffic(present([problem, describeSkipped(skipped), describeLeftOut(files), KNOWN_FORMATS]).join(" "));
  }
  const all = (key: "formats" | "notes"): Set<string> => new Set(read.flatMap((outcome) => [...outcome[key]]));
  return { logs, formats: all("formats"), notes: all("notes"), files, skipped };
}
