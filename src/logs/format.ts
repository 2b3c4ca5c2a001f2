import { plainUsage, type Usage } from "../api/usage.js";
import { type AnyJson, asCount } from "../base/json.js";
import type { Transcript } from "../trace/transcript.js";

/** One entry that cannot be read. It is skipped. The message briefly says why, and never quotes the log. */
export class Unreadable extends Error {}

/** What a reader is given for one file. */
export interface LogFileContext {
  /** Sentences for the report, about what the log hides. */
  notes: Set<string>;
  /** How many bytes of JSON Lines have been read. */
  size: number;
  addTranscript(transcript: Transcript): void;
  skip(place: string, reason: string): void;
  /** Runs `read`, and notes the entry as skipped if it is unreadable. */
  attempt(place: string, read: () => void): void;
}

/** Attempts each item of a list. An item's place is `label` and its number, as in "chat.json message 3". */
export function attemptEach(
  reading: LogFileContext,
  items: readonly AnyJson[],
  label: string,
  read: (item: AnyJson, place: string) => void,
): void {
  for (const [index, item] of items.entries()) {
    const place = `${label} ${index + 1}`;
    reading.attempt(place, () => read(item, place));
  }
}

export interface LogReader {
  take(value: AnyJson, place: string): void;
  end?(): void;
}

export interface LogFormat {
  name: string;
  /** A file in a folder is read only if its start holds one of these JSON keys. */
  keys: string[];
  /** `value` is a whole JSON file, a line of one, or an item of a list. */
  recognises(value: AnyJson): boolean;
  /** Bare messages that follow one of its lines are its own. */
  holdsMessages?: true;
  reader(reading: LogFileContext): LogReader;
}

/** Converts an ISO date to milliseconds since the epoch. */
export function timeOf(date: unknown): number | null {
  const ms = typeof date === "string" ? Date.parse(date) : Number.NaN;
  return Number.isNaN(ms) ? null : ms;
}

/** Smaller times are in seconds. As milliseconds, they would be from before 1974. */
const FIRST_EPOCH_MS = 1e11;

/** A number, also if a converter has put it in quotes. */
export const countOf = (value: unknown): number | null =>
  asCount(typeof value === "string" && value.trim() ? Number(value) : value);

/** Adds counts that may be missing to one that may not. */
export function totalOf(main: unknown, ...more: unknown[]): number | null {
  const count = countOf(main);
  return count === null ? null : more.reduce<number>((sum, each) => sum + (countOf(each) ?? 0), count);
}

export function epochOf(value: unknown): number | null {
  const time = countOf(value);
  return time !== null && time < FIRST_EPOCH_MS ? time * 1000 : time;
}

/** `input` includes the cache. Agents write zeros for usage that they never got. */
export function usageOf(input: unknown, output: unknown, cacheRead: unknown, cacheWrite?: unknown): Usage | null {
  const [inputTokens, outputTokens] = [countOf(input), countOf(output)];
  if (inputTokens === null || outputTokens === null || inputTokens + outputTokens === 0) return null;
  const cached = { cacheReadTokens: countOf(cacheRead) ?? 0, cacheWriteTokens: countOf(cacheWrite) ?? 0 };
  return Object.assign(plainUsage(inputTokens, outputTokens), cached);
}

export function isGzip(bytes: Uint8Array): boolean {
  return bytes[0] === 0x1f && bytes[1] === 0x8b;
}

export function isZstd(bytes: Buffer): boolean {
  return bytes.length >= 4 && bytes.readUInt32LE() === 0xfd2fb528;
}
