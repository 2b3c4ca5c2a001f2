import { ARM_KINDS, type ArmKind } from "../../trace/strategies.js";

/** Explains the page's terms to a reader who has not seen the manual. The page's script imports this file too. */

export const IDEAL_MEANING =
  "The ideal is the time that the same responses and tool durations would take if reads ran together and nothing else waited.";

export const OVERLAP_MEANING =
  "Overlap is 1 if the reads of a response ran together as far as they could, and 0 if they ran one after another.";

export function armMeaning(kind: ArmKind): string | undefined {
  if (kind === "agent" || kind === "log") return undefined;
  const { prompting, concurrency, start } = ARM_KINDS[kind];
  if (prompting === "one-call") return "The model asks for one call in each response.";
  if (concurrency === "one") return "The model may ask for several calls at once. They run one after another.";
  return start === "response-end"
    ? "The reads of a response run at the same time, once the response has ended."
    : "Each read starts as soon as the model has written it. That is the early start.";
}
