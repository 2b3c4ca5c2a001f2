import { type AnyJson, asText, digest, records } from "../../base/json.js";
import {
  invalidResult,
  MOCK_CREATED,
  missingParameter,
  renderUsage,
  settingsRejection,
  toolNameRejection,
} from "../openai/shared.js";
import { badRequest, isResultContent, pairingFault } from "../rejections.js";
import { halves, mockCalls, namedFrame, type Piece, stages } from "../rendering.js";
import { isAsyncCall } from "../tools-on-offer.js";
import { partsIn } from "../turns.js";
import type { ApiRequest, MockReply, Rejection, ScriptText, WireMock } from "../wire.js";

/** The mock's side of the Responses API: what it rejects, and how it writes a response. */

/** The id of the mock's first call after a reasoning item has that item's serial, so this check needs no state. */
const CALL_AFTER_REASONING = /^fc_(mock\w*)_r$/;

function historyProblem(request: ApiRequest): string | undefined {
  const parts = partsIn(request.turns);
  for (const [index, { type, item = "" }] of parts.entries()) {
    if (type === "reference") return `Item with id '${item}' not found.`;
    const serial = CALL_AFTER_REASONING.exec(item)?.[1];
    if (serial && parts[index - 1]?.item !== `rs_${serial}`)
      return `Item '${item}' of type 'function_call' was provided without its required 'reasoning' item: 'rs_${serial}'.`;
  }
  return pairingFault(request, {
    due: "in the end",
    mayWait: (call) => isAsyncCall(call, request),
    unanswered: (_, [id]) => `No tool output found for function call ${id}.`,
    unasked: ({ id }) => `No tool call found for function call output with call_id ${id}.`,
  });
}

function itemRejection(input: unknown): Rejection | null {
  for (const [index, { type, output, tools, fingerprint }] of records(input).entries()) {
    if (type === "program" && !fingerprint) return missingParameter(`input[${index}].fingerprint`);
    const isOutput = type === "function_call_output" || type === "custom_tool_call_output";
    if (isOutput && !isResultContent(output)) return invalidResult(`input[${index}].output`);
    const badName = type === "additional_tools" && toolNameRejection(tools, `input[${index}].tools`);
    if (badName) return badName;
  }
  return null;
}

export const rejection: WireMock["rejection"] = (body, request) => {
  if (!request.turns.length) return missingParameter("input");
  if (body.previous_response_id && body.conversation) {
    return badRequest("'previous_response_id' cannot be used together with 'conversation'.", { param: "conversation" });
  }
  const isUnnamed = (tool: AnyJson): boolean => tool?.type === "function" && !tool.name;
  const unnamed = Array.isArray(body.tools) ? body.tools.findIndex(isUnnamed) : -1;
  if (unnamed >= 0) return missingParameter(`tools[${unnamed}].name`);
  if (isUnnamed(body.tool_choice)) return missingParameter("tool_choice.name");
  const problem = historyProblem(request);
  const rejection = settingsRejection(body, request) ?? itemRejection(body.input);
  return rejection ?? (problem ? badRequest(problem, { param: "input" }) : null);
};

export const historyRejection: WireMock["historyRejection"] = (id, problem) => {
  const details = { param: "previous_response_id", code: "previous_response_not_found" };
  return problem === "unknown" ? badRequest(`Previous response with id '${id}' not found.`, details) : null;
};

/** A server may send reasoning for a model that the loop did not know to reason. */
function thinkingOf({ thinking, habit, calls, serial }: MockReply): string | null {
  return thinking ?? (habit === "extra-fields" && calls.length ? digest(serial) : null);
}

function programItem({ id, text, isOutput }: ScriptText): AnyJson {
  return isOutput
    ? { id: `progo_${id}`, type: "program_output", call_id: id, result: text, status: "completed" }
    : { id: `prog_${id}`, type: "program", call_id: id, code: text, fingerprint: digest(text) };
}

function outputItems(reply: MockReply): AnyJson[] {
  const { serial, text } = reply;
  const thinking = thinkingOf(reply);
  const items: AnyJson[] = mockCalls(reply, "call").map(({ id, name, input, json, isCut, tool, script }, index) => {
    const status = isCut ? "incomplete" : "completed";
    if (tool?.isSearch) {
      const search = { type: "tool_search_call", status, call_id: id, execution: "client" };
      return { id: `tsc_${serial}_${index}`, ...search, arguments: isCut ? {} : input };
    }
    const place = thinking && index === 0 && !script ? "r" : index;
    const item: AnyJson = tool?.isCustom
      ? { id: `ctc_${serial}_${index}`, type: "custom_tool_call", status, call_id: id, name, input: json }
      : { id: `fc_${serial}_${place}`, type: "function_call", status, call_id: id, name, arguments: json };
    if (tool?.namespace) item.namespace = tool.namespace;
    if (tool?.isAsync) item.async = true;
    if (script) item.caller = { type: "program", caller_id: script };
    return item;
  });
  items.unshift(...(reply.scripts ?? []).map(programItem));
  if (thinking) items.unshift({ id: `rs_${serial}`, type: "reasoning", summary: [], encrypted_content: thinking });
  if (text !== null) {
    const content = [{ type: "output_text", text, annotations: [], logprobs: [] }];
    items.push({ id: `msg_${serial}`, type: "message", status: "completed", role: "assistant", content });
  }
  return items;
}

export function renderBody(reply: MockReply, request: AnyJson): AnyJson {
  return {
    id: `resp_${reply.serial}`,
    object: "response",
    created_at: MOCK_CREATED,
    status: reply.isTruncated ? "incomplete" : "completed",
    error: null,
    incomplete_details: reply.isTruncated ? { reason: "max_output_tokens" } : null,
    model: reply.model,
    output: outputItems(reply),
    parallel_tool_calls: request.parallel_tool_calls ?? true,
    previous_response_id: request.previous_response_id ?? null,
    tool_choice: request.tool_choice ?? "auto",
    tools: request.tools ?? [],
    usage: reply.habit === "no-usage" ? undefined : renderUsage(reply.usage, "input_tokens", "output_tokens"),
  };
}

/** The fields of each kind of item that are still empty when a stream opens it. */
const BLANKS: Record<string, AnyJson> = {
  function_call: { arguments: "" },
  custom_tool_call: { input: "" },
  tool_search_call: { arguments: {} },
  message: { content: [] },
};

export function renderStream(reply: MockReply, request: AnyJson): string[] {
  const response = renderBody(reply, request);
  const isInterleaved = reply.habit === "interleaved";
  let sequence = 0;
  const frame = (name: string, fields: AnyJson): string =>
    namedFrame({ type: `response.${name}`, sequence_number: sequence++, ...fields });

  const delta = (item: AnyJson, output_index: number, text: string): string => {
    const name = item.type === "function_call" ? "function_call_arguments" : "custom_tool_call_input";
    return frame(`${name}.delta`, { item_id: item.id, output_index, delta: text });
  };
  /** Returns the part of a call's text that is sent as it opens, and the part that is sent as it closes. */
  const fragments = (item: AnyJson): [early: string, late: string] => {
    const text = asText(item.arguments ?? item.input);
    return isInterleaved ? halves(text) : ["", text];
  };

  const open = (item: AnyJson, output_index: number): string => {
    const blank = BLANKS[item.type];
    const opened = blank ? { ...item, ...blank, status: "in_progress" } : item;
    const [early] = fragments(item);
    return frame("output_item.added", { output_index, item: opened }) + (early && delta(item, output_index, early));
  };

  const close = (item: AnyJson, output_index: number): string => {
    const at = { item_id: item.id, output_index };
    let middle = "";
    if (item.type === "function_call") {
      middle += delta(item, output_index, fragments(item)[1]);
      middle += frame("function_call_arguments.done", { ...at, name: item.name, arguments: item.arguments });
    } else if (item.type === "custom_tool_call") {
      middle += delta(item, output_index, fragments(item)[1]);
      middle += frame("custom_tool_call_input.done", { ...at, input: item.input });
    } else if (item.type === "message") {
      const [part] = item.content;
      const place = { ...at, content_index: 0 };
      middle += frame("content_part.added", { ...place, part: { ...part, text: "" } });
      middle += frame("output_text.delta", { ...place, delta: part.text, logprobs: [] });
      middle += frame("output_text.done", { ...place, text: part.text, logprobs: [] });
      middle += frame("content_part.done", { ...place, part });
    }
    return middle + frame("output_item.done", { output_index, item });
  };

  // Frames are numbered as they are made, so they are made in the order in which they are sent.
  const begun = { response: { ...response, status: "in_progress", incomplete_details: null, output: [], usage: null } };
  let head = frame("created", begun) + frame("in_progress", begun);
  const items = [...(response.output as AnyJson[]).entries()];
  for (const [index, item] of items.splice(0, (thinkingOf(reply) ? 1 : 0) + (reply.scripts?.length ?? 0)))
    head += open(item, index) + close(item, index);
  if (isInterleaved) for (const [index, item] of items) head += open(item, index);
  const pieces = items.map(([index, item]): Piece => [isInterleaved ? "" : open(item, index), close(item, index)]);
  return stages(head, pieces, frame(response.status, { response }));
}
