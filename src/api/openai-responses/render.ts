import type { AnyJson } from "../../base/json.js";
import { MOCK_CREATED, renderUsage } from "../openai.js";
import { mockCalls, namedFrame, type Piece, stages } from "../shared.js";
import type { MockReply } from "../wire.js";

function outputItems(reply: MockReply): AnyJson[] {
  const { serial, thinking, text } = reply;
  const items: AnyJson[] = mockCalls(reply, "call").map(({ id, name, json, isCut, tool }, index) => {
    const status = isCut ? "incomplete" : "completed";
    const place = thinking && index === 0 ? "r" : index;
    const item: AnyJson = tool?.isCustom
      ? { id: `ctc_${serial}_${index}`, type: "custom_tool_call", status, call_id: id, name, input: json }
      : { id: `fc_${serial}_${place}`, type: "function_call", status, call_id: id, name, arguments: json };
    if (tool?.namespace) item.namespace = tool.namespace;
    if (tool?.isAsync) item.async = true;
    return item;
  });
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
    usage: renderUsage(reply.usage, "input_tokens", "output_tokens"),
  };
}

/** The fields of each kind of item that are still empty when a stream opens it. */
const BLANKS: Record<string, AnyJson> = {
  function_call: { arguments: "" },
  custom_tool_call: { input: "" },
  message: { content: [] },
};

export function renderStream(reply: MockReply, request: AnyJson): string[] {
  const response = renderBody(reply, request);
  let sequence = 0;
  const frame = (name: string, fields: AnyJson): string =>
    namedFrame({ type: `response.${name}`, sequence_number: sequence++, ...fields });

  const itemFrames = (item: AnyJson, output_index: number): Piece => {
    const at = { item_id: item.id, output_index };
    const blank = BLANKS[item.type];
    const opened = blank ? { ...item, ...blank, status: "in_progress" } : item;
    const open = frame("output_item.added", { output_index, item: opened });
    let middle = "";
    if (item.type === "function_call") {
      middle += frame("function_call_arguments.delta", { ...at, delta: item.arguments });
      middle += frame("function_call_arguments.done", { ...at, name: item.name, arguments: item.arguments });
    } else if (item.type === "custom_tool_call") {
      middle += frame("custom_tool_call_input.delta", { ...at, delta: item.input });
      middle += frame("custom_tool_call_input.done", { ...at, input: item.input });
    } else if (item.type === "message") {
      const [part] = item.content;
      const place = { ...at, content_index: 0 };
      middle += frame("content_part.added", { ...place, part: { ...part, text: "" } });
      middle += frame("output_text.delta", { ...place, delta: part.text, logprobs: [] });
      middle += frame("output_text.done", { ...place, text: part.text, logprobs: [] });
      middle += frame("content_part.done", { ...place, part });
    }
    return [open, middle + frame("output_item.done", { output_index, item })];
  };

  const begun = { response: { ...response, status: "in_progress", incomplete_details: null, output: [], usage: null } };
  const head = frame("created", begun) + frame("in_progress", begun);
  const pieces: Piece[] = response.output.map(itemFrames);
  const reasoning = reply.thinking ? pieces.shift()?.join("") : "";
  return stages(head + reasoning, pieces, frame(response.status, { response }));
}
