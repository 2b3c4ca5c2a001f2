import { createParser } from "eventsource-parser";
import { type AnyJson, asText, isRecord, parseJson, records } from "../base/json.js";
import type { ApiRequest, Part, Reader, Reply } from "./wire.js";

/** What the readers of several APIs have in common. */

/** Returns the text of content that is a string or a list of blocks. */
export function textOf(content: unknown): string {
  if (typeof content === "string") return content;
  return records(content)
    .map((block) => asText(block.text))
    .join("");
}

export function textParts(content: unknown): Part[] {
  if (typeof content === "string") return content ? [{ type: "text", text: content }] : [];
  return records(content).flatMap(({ text }): Part[] => {
    if (typeof text !== "string") return [{ type: "other", isMedia: true }];
    return text ? [{ type: "text", text }] : [];
  });
}

export function parseArguments(text: unknown): unknown {
  if (typeof text !== "string") return text ?? {};
  // Groq sends "null" for a tool that takes no arguments.
  return /^\s*(null\s*)?$/.test(text) ? {} : (parseJson(text) ?? text);
}

/** Parses a custom tool's free-text input. The mock writes a JSON object there, which must match the answer key. */
export function parseFreeText(text: unknown): unknown {
  const value = typeof text === "string" && text.startsWith("{") ? parseJson(text) : undefined;
  return value ?? text;
}

/** Sets the request's `answerSchema` if the format asks for JSON. Only Chat Completions wraps it in `json_schema`. */
export function withAnswerFormat(request: ApiRequest, format: AnyJson): ApiRequest {
  if (format?.type !== "json_schema" && format?.type !== "json_object") return request;
  const { schema } = format.json_schema ?? format;
  request.answerSchema = isRecord(schema) ? schema : { type: "object" };
  return request;
}

/** A reply that ended normally. Several servers, including OpenAI's, have sent calls with the stop reason "stop". */
export function normalReply(body: AnyJson, parts: Part[], usage: Reply["usage"]): Reply {
  const stop = parts.some((part) => part.type === "call") ? "tool_use" : "end";
  return { id: asText(body.id) || null, model: asText(body.model) || null, parts, usage, stop };
}

/** Most of the APIs stream server-sent events. */
export const decodeStream: Reader["decodeStream"] = (onEvent) => {
  const parser = createParser({ onEvent: ({ data }) => onEvent(data) });
  const decoder = new TextDecoder();
  return {
    feed: (bytes) => parser.feed(typeof bytes === "string" ? bytes : decoder.decode(bytes, { stream: true })),
    // Recorders trim the blank line that ends the last event.
    end: () => parser.feed("\n\n"),
  };
};
