import { type AnyJson, field, isRecord, parseJson, records } from "../../../base/json.js";

/** A span, whatever file it came in. An envelope makes spans from a file, and a convention reads their attributes. */

export type Attributes = Record<string, AnyJson>;

export interface SpanEvent {
  name: string;
  attributes: Attributes;
  body?: AnyJson;
}

export interface Span {
  /** It is unique in a file, or empty if the span has none. Entries with one id are pieces of one span. */
  id: string;
  parentId: string;
  traceId: string;
  name: string;
  startMs: number | null;
  endMs: number | null;
  attributes: Attributes;
  events: SpanEvent[];
  /** What went wrong, if something did. */
  error: { type: string; message: string } | null;
}

/** An SDK that does not support structured values writes them as JSON text. */
export const structured = (value: unknown): AnyJson => (typeof value === "string" ? parseJson(value) : value);

/** Reads one of OTLP's typed values. Any other value is already plain. */
export function plain(value: AnyJson): unknown {
  if (!isRecord(value)) return value;
  const [list, map, integer] = [field(value, "arrayValue"), field(value, "kvlistValue"), field(value, "intValue")];
  if (list) return records(list.values).map(plain);
  if (map) return attributesOf(map.values);
  // 64-bit integers are written as text.
  if (integer !== undefined) return Number(integer);
  return field(value, "stringValue") ?? field(value, "doubleValue") ?? field(value, "boolValue");
}

/** Takes a list of keys and values, an object, or an object's JSON text. */
export function attributesOf(given: unknown): Attributes {
  const value = structured(given);
  if (isRecord(value)) return value;
  return Object.fromEntries(records(value).map(({ key, value }) => [key, plain(value)]));
}
