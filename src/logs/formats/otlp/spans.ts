import { type AnyJson, asText, records } from "../../../base/json.js";

/** OTLP's JSON encoding, as plain values. */

export type Attributes = Record<string, AnyJson>;

export interface SpanEvent {
  name: string;
  attributes: Attributes;
  body?: AnyJson;
}

export interface Span {
  /** Span ids include the trace's id, so that they are unique in a file. */
  id: string;
  parentId: string;
  traceId: string;
  startMs: number | null;
  endMs: number | null;
  attributes: Attributes;
  events: SpanEvent[];
  /** What went wrong, if its status says that something did. */
  error: string | null;
  place: string;
}

const STATUS_ERROR = [2, "STATUS_CODE_ERROR"];

function plain(value: AnyJson): unknown {
  if (value?.arrayValue) return records(value.arrayValue.values).map(plain);
  if (value?.kvlistValue) return attributesOf(value.kvlistValue.values);
  // 64-bit integers are written as text.
  if (value?.intValue !== undefined) return Number(value.intValue);
  return value?.stringValue ?? value?.doubleValue ?? value?.boolValue;
}

function attributesOf(pairs: unknown): Attributes {
  return Object.fromEntries(records(pairs).map(({ key, value }) => [key, plain(value)]));
}

const msOf = (nanoseconds: unknown): number | null => Number(nanoseconds) / 1e6 || null;

export function readSpan(span: AnyJson, place: string): Span {
  const attributes = attributesOf(span.attributes);
  const type = asText(attributes["error.type"]);
  const hasFailed = type || STATUS_ERROR.includes(span.status?.code);
  return {
    id: `${span.traceId} ${span.spanId}`,
    parentId: `${span.traceId} ${span.parentSpanId}`,
    traceId: asText(span.traceId),
    startMs: msOf(span.startTimeUnixNano),
    endMs: msOf(span.endTimeUnixNano),
    attributes,
    events: records(span.events).map(({ name, attributes }) => ({
      name: asText(name),
      attributes: attributesOf(attributes),
    })),
    error: hasFailed ? `${type || "an error"}: ${asText(span.status?.message)}` : null,
    place,
  };
}

/** The spans of an export request. Before OTLP 0.15 a scope was an instrumentation library. */
export function spansIn(batch: AnyJson): AnyJson[] {
  return records(batch.resourceSpans)
    .flatMap((resource) => records(resource.scopeSpans ?? resource.instrumentationLibrarySpans))
    .flatMap((scope) => records(scope.spans));
}

/** The log records of an export request, each with the id of its span. */
export function eventsIn(batch: AnyJson): [spanId: string, event: SpanEvent][] {
  return records(batch.resourceLogs)
    .flatMap((resource) => records(resource.scopeLogs))
    .flatMap((scope) => records(scope.logRecords))
    .map((record) => {
      const attributes = attributesOf(record.attributes);
      const name = asText(record.eventName) || asText(attributes["event.name"]);
      return [`${record.traceId} ${record.spanId}`, { name, attributes, body: plain(record.body) }];
    });
}
