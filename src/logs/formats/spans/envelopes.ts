import { type AnyJson, asText, field, isRecord, records } from "../../../base/json.js";
import { type Attributes, attributesOf, plain, type Span, type SpanEvent, structured } from "./span.js";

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
function idsOf(trace: unknown, span: unknown, parent: unknown): Pick<Span, "id" | "parentId" | "traceId"> {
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
function timesOf(start: unknown, duration: AnyJson): Pick<Span, "startMs" | "endMs"> {
  const startMs = msOf(start);
  const lengthMs = Array.isArray(duration) ? duration[0] * 1e3 + duration[1] / 1e6 : (duration ?? Number.NaN) / 1e3;
  return { startMs, endMs: startMs !== null && lengthMs >= 0 ? startMs + lengthMs : null };
}

function errorOf(status: unknown, message: unknown, attributes: Attributes = {}): Span["error"] {
  const type = asText(attributes["error.type"]);
  return type || status === 2 || /error$/i.test(asText(status))
    ? { type: type || "an error", message: asText(message) }
    : null;
}

function eventsOf(events: unknown): SpanEvent[] {
  return records(events).map((event) => ({
    name: asText(event.name ?? event.event_name),
    attributes: attributesOf(event.attributes),
  }));
}

/** A log record, as a piece of its span that holds only an event. */
function logRecordOf(record: AnyJson, body: unknown): Span {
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

/** OTLP's JSON encoding. Tempo puts it in `batches` or `trace`, and version 3 of Jaeger's API in `result`. */
const otlp: Envelope = {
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

/** The JSON of Jaeger's UI and query API. A span's attributes are its tags, and its events are its logs. */
const jaeger: Envelope = {
  name: "Jaeger",
  keys: ["spanID"],
  lists: ["data", "spans"],
  isSpan: (entry) => Boolean(entry.spanID && "operationName" in entry),
  read(entry) {
    const attributes = attributesOf(entry.tags);
    const parent = records(entry.references).find(({ refType }) => refType === "CHILD_OF");
    const status = String(attributes.error) === "true" ? "ERROR" : attributes["otel.status_code"];
    return {
      ...idsOf(entry.traceID, entry.spanID, parent?.spanID ?? entry.parentSpanID),
      name: asText(entry.operationName),
      ...timesOf(entry.startTime, entry.duration),
      attributes,
      events: records(entry.logs).map(({ fields }) => {
        const attributes = attributesOf(fields);
        return { name: asText(attributes.event), attributes };
      }),
      error: errorOf(status, attributes["otel.status_description"], attributes),
    };
  },
};

const OBSERVATION_TYPE = /^(GENERATION|SPAN|EVENT|AGENT|TOOL|CHAIN|RETRIEVER|EVALUATOR|EMBEDDING|GUARDRAIL)$/;

const isTrace = (entry: AnyJson): boolean =>
  Boolean(!entry.type && entry.id && entry.timestamp) && ("bookmarked" in entry || "htmlPath" in entry);

/** Before `usageDetails`, there were only two counts. */
function usageDetailsOf(entry: AnyJson): unknown {
  const details = attributesOf(field(entry, "usageDetails"));
  if (Object.keys(details).length) return details;
  return { input: entry.usage?.input ?? entry.promptTokens, output: entry.usage?.output ?? entry.completionTokens };
}

/** Langfuse's traces and observations, from its UI, API or blob storage, as the spans that its SDKs would send. */
const langfuse: Envelope = {
  name: "Langfuse",
  keys: ["observations", "parentObservationId", "parent_observation_id", "bookmarked"],
  lists: ["data", "traces", "trace", "observations"],
  isSpan: (entry) =>
    isTrace(entry) || (OBSERVATION_TYPE.test(asText(entry.type)) && Boolean(field(entry, "startTime"))),
  read(entry) {
    const traceId = isTrace(entry) ? entry.id : field(entry, "traceId");
    // A trace stands for the span above its observations, one of which may have the trace's own id.
    const [id, parent] = isTrace(entry) ? ["trace"] : [entry.id, field(entry, "parentObservationId") || "trace"];
    return {
      ...idsOf(traceId, id, parent),
      name: asText(entry.name),
      startMs: msOf(field(entry, "startTime")),
      endMs: msOf(field(entry, "endTime")),
      attributes: {
        // An observation that came through OpenTelemetry keeps its attributes, except for its messages.
        ...attributesOf(structured(entry.metadata)?.attributes),
        "langfuse.observation.type": entry.type ?? "agent",
        "langfuse.observation.input": entry.input,
        "langfuse.observation.output": entry.output,
        "langfuse.observation.model.name": entry.model ?? field(entry, "providedModelName"),
        "langfuse.observation.model.parameters": field(entry, "modelParameters"),
        "langfuse.observation.usage_details": usageDetailsOf(entry),
      },
      events: [],
      error: errorOf(entry.level, field(entry, "statusMessage")),
    };
  },
};

/** LangSmith's runs, whole or as a post and a patch. Their ids are UUIDs, and a patch may not name its trace. */
const langsmith: Envelope = {
  name: "LangSmith",
  keys: ["run_type", "dotted_order"],
  lists: ["runs", "child_runs", "post", "patch"],
  isSpan: (run) => Boolean((run.id ?? run.run_id) && (run.run_type || run.dotted_order || run.operation === "patch")),
  read(run) {
    const extra = structured(run.extra);
    const metadata = extra?.metadata ?? run.metadata ?? run.custom_metadata;
    return {
      id: String(run.id ?? run.run_id),
      parentId: String(run.parent_run_id ?? ""),
      traceId: String(run.trace_id ?? ""),
      name: asText(run.name),
      startMs: msOf(run.start_time),
      endMs: msOf(run.end_time),
      attributes: {
        "langsmith.span.kind": run.run_type === "chain" && !run.parent_run_id ? "agent" : run.run_type,
        "langsmith.inputs": run.inputs,
        "langsmith.outputs": run.outputs,
        "langsmith.parameters": extra?.invocation_params,
        "langsmith.metadata.ls_model_name": metadata?.ls_model_name,
        "langsmith.tool_call_id": extra?.tool_call_id,
        "langsmith.usage":
          metadata?.usage_metadata ??
          run.token_usage ??
          (run.prompt_tokens && {
            input_tokens: run.prompt_tokens,
            output_tokens: run.completion_tokens,
            input_token_details: run.prompt_token_details,
          }),
      },
      events: [],
      error: errorOf(run.error ? "error" : run.status, run.error),
    };
  },
};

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
const flat: Envelope = {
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

export const ENVELOPES = [otlp, jaeger, langfuse, langsmith, flat];
