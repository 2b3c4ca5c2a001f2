import type { AnyJson } from "../../base/json.js";
import { geminiTraits } from "../models.js";
import { mockCalls, type Piece, stages } from "../rendering.js";
import type { MockReply, Rejection } from "../wire.js";
import { signatureOf } from "./shared-rules.js";

const STATUSES: Record<number, string> = {
  402: "FAILED_PRECONDITION",
  403: "PERMISSION_DENIED",
  404: "NOT_FOUND",
  500: "INTERNAL",
  502: "UNAVAILABLE",
};

export function renderError({ status, message }: Rejection): AnyJson {
  return { error: { code: status, message, status: STATUSES[status] ?? "INVALID_ARGUMENT" } };
}

/** Gives the parts for each call, and for the text. A call comes whole, so one that is cut short has none. */
function pieceParts(reply: MockReply): AnyJson[][] {
  const hasIds = reply.habit !== "missing-ids" && geminiTraits(reply.model).sendsIds;
  const calls = mockCalls(reply, "call").map(({ id, name, input, isCut }, index) => {
    const functionCall = { name, args: input, id: hasIds ? id : undefined };
    return isCut ? [] : [{ functionCall, thoughtSignature: index ? undefined : signatureOf(reply) }];
  });
  return reply.text === null ? calls : [...calls, [{ text: reply.text }]];
}

function response({ usage, model, serial, isTruncated }: MockReply, parts: AnyJson[], isLast: boolean): AnyJson {
  const finishReason = isLast ? (isTruncated ? "MAX_TOKENS" : "STOP") : undefined;
  const output = isLast ? usage.outputTokens : 0;
  return {
    candidates: [{ content: { parts: parts.length ? parts : [{ text: "" }], role: "model" }, finishReason, index: 0 }],
    usageMetadata: {
      promptTokenCount: usage.inputTokens,
      candidatesTokenCount: output,
      totalTokenCount: usage.inputTokens + output,
    },
    modelVersion: model,
    responseId: serial,
  };
}

export function renderBody(reply: MockReply): AnyJson {
  return response(reply, pieceParts(reply).flat(), true);
}

/** Without alt=sse, a stream is one JSON list that arrives item by item. */
export function streamType(url: string): string | undefined {
  return /[?&](\$|%24)?alt=sse/.test(url) ? undefined : "application/json";
}

export function renderStream(reply: MockReply, _request: AnyJson, url?: string): string[] {
  const isList = url !== undefined && streamType(url);
  const chunk = (parts: AnyJson[], isLast: boolean): string => {
    const json = JSON.stringify(response(reply, parts, isLast));
    return isList ? json + (isLast ? "]" : ",\r\n") : `data: ${json}\r\n\r\n`;
  };
  const pieces = pieceParts(reply).map((parts): Piece => ["", parts.length ? chunk(parts, false) : ""]);
  return stages(isList ? "[" : "", pieces, chunk([], true));
}
