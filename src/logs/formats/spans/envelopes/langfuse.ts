import { type AnyJson, asText, field } from "../../../../base/json.js";
import { attributesOf, structured } from "../span.js";
import { type Envelope, errorOf, idsOf, msOf } from "./envelope.js";

const OBSERVATION_TYPE = /^(GENERATION|SPAN|EVENT|AGENT|TOOL|CHAIN|RETRIEVER|EVALUATOR|EMBEDDING|GUARDRAIL)$/;

const isTrace = (entry: AnyJson): boolean =>
  Boolean(!entry.type && entry.id && entry.timestamp) && ("bookmarked" in entry || "htmlPath" in entry);

/** Before `usageDetails`, there were only two counts. */
function usageOf(entry: AnyJson): unknown {
  const details = attributesOf(field(entry, "usageDetails"));
  if (Object.keys(details).length) return details;
  return { input: entry.usage?.input ?? entry.promptTokens, output: entry.usage?.output ?? entry.completionTokens };
}

/** Langfuse's traces and observations, from its UI, API or blob storage, as the spans that its SDKs would send. */
export const langfuse: Envelope = {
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
        "langfuse.observation.usage_details": usageOf(entry),
      },
      events: [],
      error: errorOf(entry.level, field(entry, "statusMessage")),
    };
  },
};
