import type { Usage } from "../../../../api/usage.js";
import { asText } from "../../../../base/json.js";
import { countOf } from "../../numbers.js";
import { unwrapped } from "../messages.js";
import { type Attributes, attributesOf, type Span, structured } from "../span.js";
import { type Convention, operationNamed, payload, usageIn, usageOf } from "./convention.js";

const observed = ({ attributes }: Span, name: string): unknown => attributes[`langfuse.observation.${name}`];

/** Langfuse counts each token under one key, so `input` leaves out the cache, and `output` the reasoning. */
function usageInDetails(details: Attributes): Usage | undefined {
  const sum = (pattern: RegExp): number =>
    Object.keys(details)
      // These two kinds of key repeat tokens that others count.
      .filter((key) => pattern.test(key) && !/priority|ephemeral/.test(key))
      .reduce((total, key) => total + (countOf(details[key]) ?? 0), 0);
  const [read, written] = [sum(/cache_read|cached/), sum(/cache_(creation|write)/)];
  // Older SDKs did not take the details out of the two main counts, which the total shows.
  const isWhole = sum(/^(in|out)put$/) === countOf(details.total);
  return usageOf(isWhole ? details.input : sum(/input/), isWhole ? details.output : sum(/output/), read, written);
}

export const langfuse: Convention = {
  operation(span) {
    const type = asText(observed(span, "type")).toLowerCase();
    // Before it had types for them, an embedding was a generation, and a tool was a span that returned a tool message.
    if (type === "generation" && /embed/.test(asText(observed(span, "model.name")))) return "other";
    if (type === "span" && unwrapped(structured(observed(span, "output")))?.tool_call_id) return "tool";
    return operationNamed(type, /^generation$/);
  },
  model(span) {
    const details = attributesOf(observed(span, "usage_details"));
    return {
      model: observed(span, "model.name"),
      input: payload(observed(span, "input")),
      output: payload(observed(span, "output")),
      parameters: structured(observed(span, "model.parameters")),
      usage: usageIn(details) ?? usageInDetails(details),
    };
  },
  tool: (span) => ({ input: observed(span, "input"), output: observed(span, "output") }),
};
