import type { Usage } from "../api/prices.js";
import type { Reply } from "../api/wire.js";
import { traceCall } from "../tools/traced-call.js";
import type { ModelRequest } from "../trace/trace.js";

/** For logs that hold responses, whole or in pieces, without the requests that got them. */

export function emptyRequest(): ModelRequest {
  return { startMs: null, endMs: null, stop: "end", usage: null, costUsd: null, calls: [], model: "" };
}

/** Pieces repeat their response's usage, and an early one may hold a count that was still growing. */
function largest(existing: Usage | null, given: Usage | null): Usage | null {
  if (!existing || !given) return existing ?? given;
  const fuller = given.inputTokens >= existing.inputTokens ? given : existing;
  fuller.outputTokens = Math.max(existing.outputTokens, given.outputTokens);
  return fuller;
}

export function addPiece(request: ModelRequest, piece: Omit<Reply, "id">, atMs: number | null = null): void {
  const { calls } = request;
  const known = calls.length;
  for (const part of piece.parts) {
    if (part.type !== "call") continue;
    const isRepeat = known > 0 && part.id !== "" && calls.some(({ id }, index) => index < known && id === part.id);
    if (!isRepeat) calls.push(traceCall(part, atMs, null));
  }
  request.usage = largest(request.usage, piece.usage);
  request.model ||= piece.model ?? "";
  if (piece.stop !== "end") request.stop = piece.stop;
  if (piece.detail) request.detail = piece.detail;
}
