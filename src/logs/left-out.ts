import type { LeftOutFile } from "../analysis/log/facts.js";
import { parseJson } from "../base/json.js";
import { MIB } from "../base/limits.js";
import { isZstd } from "./format.js";
import { mayBeLog } from "./formats/index.js";

/** Says why a file is skipped, and which skipped files to list first. */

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
const MAX_LISTED = 100;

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

export interface SkippedFile extends LeftOutFile {
  hasLogFormat: boolean;
}

function looksLikeLog({ place, reason, hasLogFormat }: SkippedFile): boolean {
  return (
    hasLogFormat || LIKELY_LOGS.has(reason) || LOG_NAME.test(place) || (reason === NOT_UTF8 && DATA_NAME.test(place))
  );
}

/** Lists the first skipped files, starting with those that the user probably expected to be read. */
export function listLeftOut(files: SkippedFile[]): LeftOutFile[] {
  const sorted = files.toSorted((a, b) => Number(looksLikeLog(b)) - Number(looksLikeLog(a)));
  return sorted.slice(0, MAX_LISTED).map(({ place, reason }) => ({ place, reason }));
}
