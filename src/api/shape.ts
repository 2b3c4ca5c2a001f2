import { type AnyJson, asText, isRecord, parseJson, records } from "../base/json.js";
import { asMessage } from "./bedrock/read.js";
import { isFromModel, readParts } from "./gemini/read.js";
import { WIRES } from "./index.js";
import { normalReply, textParts } from "./reading.js";
import type { Reply, Turn, Wire } from "./wire.js";

/** Reads the traffic of logs that record no URL, where only the shape of a body or a message shows its API. */

const {
  anthropic,
  bedrock,
  "openai-chat": chat,
  "openai-responses": responses,
  gemini,
  "gemini-interactions": interactions,
} = WIRES;

const isChatMessage = (message: AnyJson): boolean =>
  Boolean(message.tool_calls ?? message.function_call) || message.role === "tool" || message.role === "function";

const ITEM_TYPE =
  /^(reasoning|item_reference|configuration_update|program|\w+_call|(\w+_call|tool_search|program)_output)$/;
const isResponsesItem = ({ type, role, content }: AnyJson): boolean =>
  role ? records(content).some((block) => /^(in|out)put_/.test(asText(block.type))) : ITEM_TYPE.test(asText(type));

/** The parts of OpenTelemetry's messages and of the Vercel AI SDK's have a type. */
const isGeminiContent = ({ role, parts }: AnyJson): boolean =>
  Boolean(role) && Array.isArray(parts) && records(parts).every((part) => !part.type);

/** The blocks of Converse have no type. */
const isConverseMessage = ({ content }: AnyJson): boolean =>
  records(content).some(
    (block) => !block.type && ["text", "toolUse", "toolResult", "reasoningContent"].some((key) => key in block),
  );

const isInteractionStep = ({ type, call_id, arguments: input }: AnyJson): boolean =>
  /^(user_input|model_output|thought|function_result)$/.test(asText(type)) ||
  (type === "function_call" && !call_id && isRecord(input));

const isInteractionRequest = (body: AnyJson): boolean =>
  Boolean(body.previous_interaction_id ?? body.generation_config ?? body.system_instruction) ||
  records(body.input).some(isInteractionStep);

const isStreamEvent = ({ type, choices, event_type }: AnyJson): boolean =>
  /^(response\.|message_start|interaction\.)/.test(asText(type ?? event_type)) ||
  Boolean(choices?.[0]?.delta) ||
  choices?.length === 0;

/** Takes a whole response, or the first event of a stream. */
export function wireOfResponse(body: AnyJson): Wire | undefined {
  const type = asText(body?.type);
  if (Array.isArray(body?.choices)) return chat;
  if ((body?.output?.message && body.stopReason) || body?.messageStart) return bedrock;
  if (records(body?.candidates)[0]?.content || body?.usageMetadata || body?.usage_metadata?.prompt_token_count)
    return gemini;
  if (body?.object === "interaction" || body?.event_type === "interaction.created") return interactions;
  if (body?.object === "response" || type.startsWith("response.") || (Array.isArray(body?.output) && !type))
    return responses;
  const isMessage = body?.role === "assistant" && Array.isArray(body.content);
  return type === "message_start" || isMessage || (body?.stop_reason && body.content) ? anthropic : undefined;
}

export function wireOfRequest(body: AnyJson): Wire | undefined {
  if (records(body?.contents).some(({ parts }) => parts)) return gemini;
  if (body?.input && (body.model ?? body.agent) && isInteractionRequest(body)) return interactions;
  if (!Array.isArray(body?.messages)) return body?.model && (body.input ?? body.prompt?.id) ? responses : undefined;
  if (body.modelId || body.toolConfig || body.inferenceConfig) return bedrock;
  const isChat =
    records(body.messages).some(isChatMessage) ||
    records(body.tools).some((tool) => tool.function) ||
    body.parallel_tool_calls !== undefined;
  return isChat ? chat : anthropic;
}

/** Returns the data of the first server-sent event that holds a JSON object. */
export function firstEvent(text: string): AnyJson {
  return parseJson(/^data: ?(\{.*)/m.exec(text)?.[1] ?? "");
}

/** One entry of a list of messages. */
export interface Message extends Turn {
  /** Set if the message came from the model. It adds details such as the usage and the stop reason. */
  reply?: Reply;
  /** Whether its API merges it with adjacent messages of the same role into one turn. */
  isPiece: boolean;
}

/** Reads a message, an item or a whole response of any of the APIs. Returns `undefined` for anything else. */
export function readMessage(entry: unknown): Message | undefined {
  if (!isRecord(entry) || isStreamEvent(entry)) return undefined;
  const { role } = entry;
  if (role === "system" || role === "developer")
    return { role: "system", parts: textParts(entry.content), isPiece: false };
  if (role && isConverseMessage(entry) && !isChatMessage(entry)) return readMessage(asMessage(entry));
  if (isGeminiContent(entry)) return readGeminiContent(entry);
  if (isInteractionStep(entry) || isResponsesItem(entry)) {
    const [turn] = (isInteractionStep(entry) ? interactions : responses).reader.readRequest({ input: [entry] }).turns;
    return turn && { ...turn, isPiece: true };
  }
  if (role && isChatMessage(entry)) {
    const [turn] = chat.reader.readRequest({ messages: [entry] }).turns;
    if (turn?.role !== "assistant") return turn && { ...turn, isPiece: true };
  }
  if (role === "user" && "content" in entry) {
    return { role, parts: anthropic.reader.readReply({ content: entry.content }).parts, isPiece: false };
  }
  const reply = role === "assistant" ? readAssistant(entry) : !role && wireOfResponse(entry)?.reader.readReply(entry);
  if (reply && entry.candidates) reply.parts = readGeminiContent(entry.candidates[0]?.content ?? {}).parts;
  return reply ? { role: "assistant", parts: reply.parts, reply, isPiece: false } : undefined;
}

/** A call or its result may lack an id, and each message is read alone. So their order pairs them. */
function readGeminiContent(content: AnyJson): Message {
  const parts = readParts(content, () => "");
  return { role: isFromModel(content) ? "assistant" : "user", parts, isPiece: isFromModel(content) };
}

function readAssistant(message: AnyJson): Reply {
  const isChat = isChatMessage(message) || message.usage?.prompt_tokens !== undefined;
  return isChat ? chat.reader.readReply({ ...message, choices: [{ message }] }) : readUnfinished(message);
}

/** Reads an Anthropic message from a history or a transcript, where its stop reason may be missing. */
export function readUnfinished(message: AnyJson): Reply {
  const reply = anthropic.reader.readReply(message);
  return message.stop_reason ? reply : normalReply(message, reply.parts, reply.usage);
}

/** Returns the messages in a request's body, or in a record that is shaped like one. */
export function historyOf(body: AnyJson): unknown[] | undefined {
  const history = body?.messages ?? body?.contents ?? body?.input;
  return Array.isArray(history) ? history : undefined;
}

/** An empty request, for a log that holds only messages. */
export const BLANK_REQUEST = anthropic.reader.readRequest({});
