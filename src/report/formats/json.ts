import type { Report } from "../../analysis/report.js";
import { unicodeEscape } from "../text.js";

/** Escapes the control characters that `JSON.stringify` leaves as they are, because the text may go to a terminal. */
export function renderJson({ summary }: Pick<Report, "summary">): string {
  return `${JSON.stringify(summary, null, 2).replace(/[\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g, unicodeEscape)}\n`;
}
