import { type AnyJson, asText, field, isRecord } from "../../../../base/json.js";
import { type Attributes, attributesOf } from "../span.js";
import { type Envelope, errorOf, eventsOf, idsOf, logRecordOf, msOf, timesOf } from "./envelope.js";

/** Phoenix nests attributes, and its data frames have a column for each. This gives them their dotted names again. */
function flatAttributes(entry: AnyJson): Attributes {
  const flat: Attributes = {};
  const add = (key: string, value: unknown): void => {
    if (value === null) return;
    flat[key] = value;
    if (key.startsWith("llm.") ? typeof value === "object" : isRecord(value))
      for (const [inner, item] of Object.entries(value as object)) add(`${key}.${inner}`, item);
  };
  add("openinference.span.kind", /^(LLM|TOOL|AGENT)$/.test(asText(entry.span_kind)) ? entry.span_kind : null);
  for (const [key, value] of Object.entries(attributesOf(entry.attributes))) add(key, value);
  for (const key in entry) if (key.startsWith("attributes.")) add(key.slice("attributes.".length), entry[key]);
  return flat;
}

const contextOf = (entry: AnyJson, name: string): unknown =>
  field(entry.context ?? entry._spanContext, name) ?? field(entry, name) ?? field(entry, `context.${name}`);

/** Spans as plain objects: what the console exporters of Python and JavaScript write, and lists much like it. */
export const flat: Envelope = {
  name: "list of spans",
  keys: ["span_id", "spanId", "traceId", "context.span_id"],
  lists: ["spans", "data", "traces"],
  isSpan: (entry) =>
    Boolean(
      "attributes" in entry ? (contextOf(entry, "spanId") ?? (entry.traceId && entry.id)) : entry["context.span_id"],
    ),
  read(entry) {
    if ("body" in entry) return logRecordOf(entry, entry.body);
    const attributes = flatAttributes(entry);
    const parent =
      field(entry, "parentSpanId") ??
      field(entry, "parentId") ??
      field(entry.parent ?? entry.parentSpanContext, "spanId");
    const { startMs, endMs } = timesOf(field(entry, "startTime") ?? entry.timestamp, entry.duration);
    const { status } = entry;
    const code = status?.code ?? status?.status_code ?? entry.status_code ?? status;
    return {
      ...idsOf(contextOf(entry, "traceId"), contextOf(entry, "spanId") ?? entry.id, parent),
      name: asText(entry.name),
      startMs,
      endMs: msOf(field(entry, "endTime")) ?? endMs,
      attributes,
      events: eventsOf(entry.events ?? entry.span_events),
      error: errorOf(code, status?.message ?? status?.description ?? entry.status_message, attributes),
    };
  },
};
