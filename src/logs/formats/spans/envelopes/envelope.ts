import { type AnyJson, asText, field, isRecord, records } from "../../../../base/json.js";
import { type Attributes, attributesOf, type Span, type SpanEvent } from "../span.js";

export interface Envelope {
  name: string;
  /** See `LogFormat`. */
  keys: string[];
  /** The fields that may hold spans, directly or further down. */
  lists: string[];
  /** Recognises a file that may have no spans. */
  isExport?(value: AnyJson): boolean;
  isSpan(entry: AnyJson): boolean;
  read(entry: AnyJson): Span;
}

/** A span's own id is unique only in its trace. */
export function idsOf(trace: unknown, span: unknown, parent: unknown): Pick<Span, "id" | "parentId" | "traceId"> {
  const traceId = String(trace ?? "");
  return { traceId, id: span ? `${traceId} ${span}` : "", parentId: parent ? `${traceId} ${parent}` : "" };
}

/** Reads a time as milliseconds since the epoch. A date with no zone is in UTC, and a number's size shows its unit. */
export function msOf(time: AnyJson): number | null {
  if (Array.isArray(time)) return time[0] * 1e3 + time[1] / 1e6 || null;
  // JavaScript's protobuf library keeps a 64-bit integer as two halves.
  const number = isRecord(time) ? time.high * 2 ** 32 + (time.low >>> 0) : Number(time);
  if (number > 0) return number / (number > 1e17 ? 1e6 : number > 1e14 ? 1e3 : number > 1e11 ? 1 : 1e-3);
  // `Date.parse` would drop the microseconds.
  const [, day, clock, fraction, zone] = /^([\d-]{10})[T ]([\d:]{8})(\.\d+)? ?(.*)$/.exec(asText(time)) ?? [];
  return Date.parse(`${day}T${clock}${zone?.replace("UTC", "") || "Z"}`) + Number(fraction ?? 0) * 1e3 || null;
}

/** The times of a span that has a duration, in microseconds or as seconds and nanoseconds. */
export function timesOf(start: unknown, duration: AnyJson): Pick<Span, "startMs" | "endMs"> {
  const startMs = msOf(start);
  const lengthMs = Array.isArray(duration) ? duration[0] * 1e3 + duration[1] / 1e6 : (duration ?? Number.NaN) / 1e3;
  return { startMs, endMs: startMs !== null && lengthMs >= 0 ? startMs + lengthMs : null };
}

export function errorOf(status: unknown, message: unknown, attributes: Attributes = {}): string | null {
  const type = asText(attributes["error.type"]);
  return type || status === 2 || /error$/i.test(asText(status)) ? `${type || "an error"}: ${asText(message)}` : null;
}

export function eventsOf(events: unknown): SpanEvent[] {
  return records(events).map((event) => ({
    name: asText(event.name ?? event.event_name),
    attributes: attributesOf(event.attributes),
  }));
}

/** A log record, as a piece of its span that holds only an event. */
export function logRecordOf(record: AnyJson, body: unknown): Span {
  const attributes = attributesOf(record.attributes);
  const name = asText(field(record, "eventName")) || asText(attributes["event.name"]);
  const ids = idsOf(field(record, "traceId"), field(record, "spanId"), null);
  const events = [{ name, attributes, body }];
  return { ...ids, name: "", startMs: null, endMs: null, attributes: {}, events, error: null };
}

/** Visits the spans in a value until `visit` returns true, and says whether it did. */
export function someSpan(value: AnyJson, envelope: Envelope, visit: (entry: AnyJson) => boolean): boolean {
  if (Array.isArray(value)) return value.some((item) => someSpan(item, envelope, visit));
  if (!isRecord(value)) return false;
  if (envelope.isSpan(value) && visit(value)) return true;
  return envelope.lists.some((name) => someSpan(field(value, name), envelope, visit));
}
