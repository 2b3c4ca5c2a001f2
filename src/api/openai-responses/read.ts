import { type AnyJson, asText, isRecord, records } from "../../base/json.js";
import { errorMessage } from "../errors.js";
import { isReasoningModel } from "../models.js";
import { readReferences, readSettings, readTools, readUsage } from "../openai/shared.js";
import { normalReply, parseArguments, parseFreeText, textOf, textParts, withAnswerFormat } from "../reading.js";
import { addToTurn } from "../turns.js";
import type { ApiRequest, Assembler, Call, Part, Reply, Stop, ToolChange, Turn } from "../wire.js";

/** Reads the requests, responses and streams of the Responses API. */

/** The kinds of call that a client runs. Hosted tools, such as web search, have kinds of their own. */
const CLIENT_CALL = /^(function|custom_tool|computer|local_shell|shell|apply_patch)_call$/;

/** The client or the provider may run a tool search. If an item does not say which, a call id means the client. */
const isClientSearch = ({ execution, call_id }: AnyJson): boolean =>
  execution ? execution === "client" : Boolean(call_id);

export function isClientCall(item: AnyJson): boolean {
  if (item.type === "tool_search_call") return isClientSearch(item);
  return CLIENT_CALL.test(item.type) && item.environment?.type !== "container_reference";
}

function readCall(item: AnyJson): Call {
  const input =
    item.type === "function_call" || item.type === "tool_search_call"
      ? parseArguments(item.arguments)
      : (parseFreeText(item.input) ?? item.action ?? item.operation ?? {});
  const call: Call = { id: asText(item.call_id), name: asText(item.name) || item.type.replace(/_call$/, ""), input };
  if (item.caller?.type === "program" || item.type === "tool_search_call") call.indirect = true;
  if (item.caller?.type === "program") call.script = asText(item.caller.caller_id);
  if (item.async === true) call.isAsync = true;
  return call;
}

const definitions = (list: unknown): ToolChange[] => readTools(list).map((define) => ({ define }));

function readToolUpdate(update: AnyJson): ToolChange[] {
  const removed = Array.isArray(update?.replace) ? [{}] : readReferences(update?.remove);
  const added = records(update?.replace ?? update?.add).flatMap(({ definition, reference }) => [
    ...definitions([definition]),
    ...readReferences([reference]).map((enable) => ({ enable })),
  ]);
  return [...removed.map((disable) => ({ disable })), ...added];
}

function resultOf(id: string, output: unknown): Part {
  return { type: "result", id, content: textOf(output), isError: false };
}

/** `hosted` collects the ids of calls that the provider ran, because their outputs look just like the client's. */
function readItem(entry: AnyJson, hosted: Set<string>): Turn {
  const item = asText(entry.id) || undefined;
  const type = asText(entry.type);
  const callId = asText(type === "local_shell_call_output" ? (entry.call_id ?? entry.id) : entry.call_id);
  const fromModel = (part: Part): Turn => ({ role: "assistant", parts: [{ ...part, item }] });
  if (isClientCall(entry)) return fromModel({ type: "call", ...readCall(entry) });
  if (type.endsWith("_output") && CLIENT_CALL.test(type.slice(0, -"_output".length)) && !hosted.has(callId)) {
    // An output may have no call id, and then it is not the result of any call.
    const hasCall = typeof entry.call_id === "string" || callId !== "";
    return { role: "user", parts: [hasCall ? resultOf(callId, entry.output) : { type: "other" }] };
  }
  if (type === "tool_search_output") {
    const found: Part = { type: "tools", changes: definitions(entry.tools) };
    return isClientSearch(entry) ? { role: "user", parts: [resultOf(callId, ""), found] } : fromModel(found);
  }
  if (type === "additional_tools" || type === "configuration_update") {
    const changes = type === "additional_tools" ? definitions(entry.tools) : readToolUpdate(entry.tools);
    return { role: "system", parts: [{ type: "tools", changes, item }] };
  }
  if (type === "reasoning")
    return fromModel({ type: "thinking", text: "", signature: asText(entry.encrypted_content) });
  if (entry.role === "assistant") return fromModel({ type: "text", text: textOf(entry.content) });
  if (entry.role) return { role: entry.role === "user" ? "user" : "system", parts: textParts(entry.content) };
  if (!type || type === "item_reference") return fromModel({ type: "reference" });
  if (callId) hosted.add(callId);
  const other: Part = { type: "other", hostedCallId: callId || undefined };
  if (type === "program") other.script = { id: callId, text: asText(entry.code) };
  if (type === "program_output") other.script = { id: callId, text: asText(entry.result), isOutput: true };
  return fromModel(other);
}

export function readRequest(body: AnyJson): ApiRequest {
  const request = readSettings("openai-responses", body, body.max_output_tokens);
  request.system = textOf(body.instructions);
  const hosted = new Set<string>();
  let hasBegun = false;
  for (const entry of typeof body.input === "string" ? [{ role: "user", content: body.input }] : records(body.input)) {
    const { role, parts } = readItem(entry, hosted);
    hasBegun ||= role !== "system";
    if (hasBegun || parts[0]?.type === "tools") addToTurn(request.turns, role, parts);
    else request.system += textOf(entry.content);
  }
  const [after, conversation] = [asText(body.previous_response_id), asText(body.conversation?.id ?? body.conversation)];
  request.serverHistory = after ? { after } : conversation ? { conversation } : null;
  request.isStored = body.store !== false;
  request.thinks = isReasoningModel(request.model) && body.reasoning?.effort !== "none";
  return withAnswerFormat(request, body.text?.format);
}

/** A response is "truncated" only if a higher token limit would fix it. A steered one continues in the next. */
const INCOMPLETE_STOPS = new Map<string, Stop>([
  ["max_output_tokens", "truncated"],
  ["max_tokens", "truncated"],
  ["content_filter", "refusal"],
  ["steered", "pause"],
]);

export function readReply(body: AnyJson): Reply {
  const hosted = new Set<string>();
  const output = records(body.output);
  const { status } = body;
  const parts = output.flatMap((item) => readItem(item, hosted).parts).filter((part) => part.type !== "result");
  const reply = normalReply(body, parts, readUsage(body.usage, "input_tokens", "output_tokens", body.service_tier));
  if (body.error || status === "failed") return { ...reply, stop: "cut", detail: errorMessage(body.error ?? status) };
  if (status === "incomplete") {
    const detail = asText(body.incomplete_details?.reason) || status;
    return { ...reply, stop: INCOMPLETE_STOPS.get(detail) ?? "error", detail };
  }
  // A background response has not finished yet.
  if (status === "queued" || (status === "in_progress" && body.background)) return { ...reply, stop: "pause" };
  if (!Array.isArray(body.output) || (status && status !== "completed")) {
    return { ...reply, stop: "error", detail: `status ${status}` };
  }
  // A program has ended, and the model answers in the next response.
  if (output.at(-1)?.type === "program_output") return { ...reply, stop: "pause" };
  const isRefusal = output.some((item) => records(item.content).some(({ type }) => type === "refusal"));
  if (isRefusal) return { ...reply, stop: "refusal" };
  // OpenAI always sends this field. llama.cpp never does, and calls every response "completed".
  return "incomplete_details" in body ? reply : { ...reply, hidesTruncation: true };
}

const LAST_EVENTS = ["response.completed", "response.incomplete", "response.failed", "response.done"];

/** A truncated call is marked "done" too, but its status is "incomplete" or its arguments are not JSON. */
function isWholeCall(item: AnyJson): boolean {
  return item.status !== "incomplete" && (item.type !== "function_call" || isRecord(readCall(item).input));
}

export function assemble(onCall?: (call: Call) => void): Assembler {
  let response: AnyJson = {};
  let isComplete = false;
  const slots = new Map<unknown, { item: AnyJson; isDone: boolean }>();
  const calls: { item: AnyJson; isDone: boolean }[] = [];
  let announced = 0;

  const output = (): AnyJson[] => {
    const final = records(response.output);
    return final.length ? final : [...slots.values()].map(({ item }) => item);
  };

  const announce = (): void => {
    for (let call = calls[announced]; call?.isDone && isWholeCall(call.item); call = calls[++announced]) {
      onCall?.(readCall(call.item));
    }
    if (!isComplete || response.status !== "completed") return;
    for (const item of output().filter(isClientCall).slice(announced)) {
      announced++;
      onCall?.(readCall(item));
    }
  };

  return {
    push(event) {
      // llama.cpp gives a call no index and no item id, and refers to it by its call id.
      const key = event.output_index ?? event.item_id ?? event.item?.id ?? event.item?.call_id;
      let slot = slots.get(key);
      if (isRecord(event.item) && asText(event.type).startsWith("response.output_item.")) {
        if (!slot) {
          slot = { item: event.item, isDone: false };
          slots.set(key, slot);
          if (isClientCall(event.item)) calls.push(slot);
        }
        slot.item = { ...event.item };
        slot.isDone = event.type === "response.output_item.done";
      } else if (event.type === "response.function_call_arguments.delta" && slot) {
        slot.item.arguments = asText(slot.item.arguments) + asText(event.delta);
      } else if (event.type === "error" || event.error) response.error = event.error ?? event;
      else if (isRecord(event.response)) {
        response = { ...event.response, error: event.response.error ?? response.error };
        isComplete ||= LAST_EVENTS.includes(event.type);
      }
      if (onCall) announce();
    },
    finish: () => ({ body: { ...response, output: output() }, isComplete }),
  };
}
