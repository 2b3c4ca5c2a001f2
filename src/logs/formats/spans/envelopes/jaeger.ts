import { asText, records } from "../../../../base/json.js";
import { attributesOf } from "../span.js";
import { type Envelope, errorOf, idsOf, timesOf } from "./envelope.js";

/** The JSON of Jaeger's UI and query API. A span's attributes are its tags, and its events are its logs. */
export const jaeger: Envelope = {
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
