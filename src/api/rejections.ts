import type { Rejection } from "./wire.js";

/** What the mocks of several APIs have in common when they check a request. */

export function badRequest(message: string, more: Partial<Rejection> = {}): Rejection {
  return { status: 400, message, ...more };
}

/** Whether a result's content is text, content blocks or absent. Data that was never serialised is not valid. */
export function isResultContent(content: unknown): boolean {
  if (Array.isArray(content)) return content.every((block) => typeof block?.type === "string");
  return typeof content === "string" || content === undefined || content === null;
}
