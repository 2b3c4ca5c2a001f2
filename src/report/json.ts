import type { Report } from "../analysis/report.js";
import { unicodeEscape } from "./text.js";

/** JSON leaves some control characters bare, and this text is also printed to terminals. */
export function renderJson({ summary }: Pick<Report, "summary">): string {
  return `${JSON.stringify(summary, null, 2).replace(/[\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g, unicodeEscape)}\n`;
}
