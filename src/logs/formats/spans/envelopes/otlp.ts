import { asText, field } from "../../../../base/json.js";
import { attributesOf, plain } from "../span.js";
import { type Envelope, errorOf, eventsOf, idsOf, logRecordOf, msOf } from "./envelope.js";

/** OTLP's JSON encoding. Tempo puts it in `batches` or `trace`, and version 3 of Jaeger's API in `result`. */
export const otlp: Envelope = {
  name: "OTLP",
  keys: ["resourceSpans", "resource_spans", "resourceLogs", "batches"],
  // Before OTLP 0.15 a scope was an instrumentation library.
  lists: [
    ...["resourceSpans", "scopeSpans", "instrumentationLibrarySpans", "spans"],
    ...["resourceLogs", "scopeLogs", "logRecords", "batches", "trace", "result"],
  ],
  isExport: (value) => Array.isArray(field(value, "resourceSpans") ?? field(value, "resourceLogs")),
  isSpan: (entry) =>
    Boolean(field(entry, "startTimeUnixNano") || (entry.spanId && (entry.body || Array.isArray(entry.attributes)))),
  read(entry) {
    const isLogRecord = entry.body || entry.eventName || entry.timeUnixNano || entry.observedTimeUnixNano;
    if (isLogRecord) return logRecordOf(entry, plain(entry.body));
    const attributes = attributesOf(entry.attributes);
    return {
      ...idsOf(field(entry, "traceId"), field(entry, "spanId"), field(entry, "parentSpanId")),
      name: asText(entry.name),
      startMs: msOf(field(entry, "startTimeUnixNano")),
      endMs: msOf(field(entry, "endTimeUnixNano")),
      attributes,
      events: eventsOf(entry.events),
      error: errorOf(entry.status?.code, entry.status?.message, attributes),
    };
  },
};
