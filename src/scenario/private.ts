import { digest, isRecord } from "../base/json.js";
import type { Scenario } from "./schema.js";

/** Keeps a recorded app's text out of a gate's files. Equal values stay equal, so verdicts and comparisons do too. */

const HIDDEN = /^#[\w-]{6}$/;
const TEXT_KEYS = new Set("prompt system context answer input raw_input returns values description error".split(" "));

/** Small numbers stay, since they say little and a digest would not hide them. */
export function hidden(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(hidden);
  if (isRecord(value)) return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, hidden(child)]));
  const isText = typeof value === "string" ? !HIDDEN.test(value) : typeof value === "number" && Math.abs(value) >= 1000;
  return isText ? `#${digest(String(value)).slice(0, 6)}` : value;
}

export function withoutText(scenario: Scenario): Scenario {
  const visit = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(visit);
    if (!isRecord(value)) return value;
    const entries = Object.entries(value).map(([key, child]) => {
      if (key === "input_schema")
        return [key, { type: "object", digest: child.digest ?? digest(JSON.stringify(child)) }];
      if (key === "mock" || key === "tool_choice" || key === "shape") return [key, child];
      return [key, TEXT_KEYS.has(key) ? hidden(child) : visit(child)];
    });
    return Object.fromEntries(entries);
  };
  return scenario.recorded ? (visit(scenario) as Scenario) : scenario;
}
