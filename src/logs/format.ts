import type { PriceList } from "../api/prices.js";
import type { UncheckedJson } from "../base/json.js";
import type { OpenConversations } from "./conversation.js";
import type { SeenIds } from "./seen-ids.js";

/** One entry that cannot be read. It is skipped, and the message says why in a few words, quoting nothing. */
export class Unreadable extends Error {}

/** What a reader is given for one file. */
export interface Reading {
  conversations: OpenConversations;
  prices: PriceList;
  /** The responses in all the transcripts read so far. */
  seen: SeenIds;
  /** How many bytes of JSON Lines have been read. */
  size: number;
  /** Says that the file holds model traffic. */
  found(): void;
  /** Says that a line is of a response which was counted before. */
  repeated(): void;
  /** Runs `read`, and notes the entry as skipped if it proves unreadable. */
  attempt(place: string, read: () => void): void;
}

export interface Reader {
  take(value: UncheckedJson, place: string): void;
  end?(): void;
}

export interface Format {
  name: string;
  /** `value` is a whole JSON file, a line of one, or an item of a list. */
  recognises(value: UncheckedJson): boolean;
  reader(reading: Reading): Reader;
}

/** Milliseconds by the calendar, from a date in ISO form. */
export function timeOf(date: unknown): number | null {
  const ms = typeof date === "string" ? Date.parse(date) : Number.NaN;
  return Number.isNaN(ms) ? null : ms;
}
