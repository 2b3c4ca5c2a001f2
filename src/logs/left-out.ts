import type { LeftOutFile } from "../analysis/log/facts.js";

/** Says why a file is skipped, and which skipped files to list first. */

export const ARCHIVE = "an archive, or compressed other than with gzip";
export const NOT_UTF8 = "not UTF-8 text";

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

export function isArchive(name: string, head: Buffer): boolean {
  return ARCHIVE_NAME.test(name) && !isText(head);
}

/** Describes a file in which nothing was recognised. */
export function describeUnknown(name: string, head: Buffer): string {
  if (!isText(head)) return isArchive(name, head) ? ARCHIVE : NOT_UTF8;
  return head.length ? "in no known log format" : "empty";
}

export interface SkippedFile extends LeftOutFile {
  hasLogFormat: boolean;
}

function looksLikeLog({ place, reason, hasLogFormat }: SkippedFile): boolean {
  return hasLogFormat || reason === ARCHIVE || LOG_NAME.test(place) || (reason === NOT_UTF8 && DATA_NAME.test(place));
}

/** Lists the first skipped files, starting with those that the user probably expected to be read. */
export function listLeftOut(files: SkippedFile[]): LeftOutFile[] {
  const sorted = files.toSorted((a, b) => Number(looksLikeLog(b)) - Number(looksLikeLog(a)));
  return sorted.slice(0, MAX_LISTED).map(({ place, reason }) => ({ place, reason }));
}
