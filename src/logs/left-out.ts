import type { LeftOutFile } from "../analysis/log/facts.js";

/** Why a file is left out, and which of such files are worth naming first. */

export const ARCHIVE = "an archive, or compressed other than with gzip";
export const NOT_UTF8 = "not UTF-8 text";

const ARCHIVE_NAME = /\.(zip|tar|tar\.gz|tgz|bz2|xz|zst|br|lz4|7z|rar)$/i;
const LOG_NAME = /\.(har|jsonl|ndjson|log)(\.|$)/i;
const DATA_NAME = /\.(json|ya?ml)(\.|$)/i;
const MAX_LISTED = 100;

function isText(head: Buffer): boolean {
  try {
    // As a stream, since the head may end in the middle of a character.
    new TextDecoder("utf-8", { fatal: true }).decode(head, { stream: true });
    return !head.includes(0);
  } catch {
    return false;
  }
}

export function isArchive(name: string, head: Buffer): boolean {
  return ARCHIVE_NAME.test(name) && !isText(head);
}

/** What a file is, if nothing in it was recognised. */
export function describeUnknown(name: string, head: Buffer): string {
  if (!isText(head)) return isArchive(name, head) ? ARCHIVE : NOT_UTF8;
  return head.length ? "in no known log format" : "empty";
}

/** The first files that were left out. Those that the user likely meant to have read come before the rest. */
export class LeftOutList {
  private readonly likely: LeftOutFile[] = [];
  private readonly others: LeftOutFile[] = [];

  add(file: LeftOutFile, hasLogFormat: boolean): void {
    const { place, reason } = file;
    const isLikely =
      hasLogFormat || reason === ARCHIVE || LOG_NAME.test(place) || (reason === NOT_UTF8 && DATA_NAME.test(place));
    const list = isLikely ? this.likely : this.others;
    if (list.length < MAX_LISTED) list.push(file);
  }

  list(): LeftOutFile[] {
    return [...this.likely, ...this.others].slice(0, MAX_LISTED);
  }
}
