import type { LogFormat } from "../../format.js";
import { someSpan } from "./envelopes/envelope.js";
import { flat } from "./envelopes/flat.js";
import { jaeger } from "./envelopes/jaeger.js";
import { langfuse } from "./envelopes/langfuse.js";
import { langsmith } from "./envelopes/langsmith.js";
import { otlp } from "./envelopes/otlp.js";
import { SpanReader } from "./reader.js";

/** Each envelope is a format, and any of them may hold spans of any convention. */
export const SPAN_FORMATS = [otlp, jaeger, langfuse, langsmith, flat].map(
  (envelope): LogFormat => ({
    name: envelope.name,
    keys: envelope.keys,
    recognises(value) {
      const holdsSpans = (item: unknown): boolean => envelope.isExport?.(item) || someSpan(item, envelope, () => true);
      // A list that holds anything else is read an item at a time.
      return Array.isArray(value) ? value.length > 0 && value.every(holdsSpans) : holdsSpans(value);
    },
    reader: (reading) => new SpanReader(envelope, reading),
  }),
);
