import { type AnyJson, asText, isRecord, records } from "../../base/json.js";
import { claudeTraits } from "../models.js";
import { badRequest, isResultContent, type Pairing, pairingFault, type Unpaired } from "../rejections.js";
import { mockCalls, namedFrame, type Piece, type RenderedCall, stages } from "../rendering.js";
import { isMockSignature, Signer } from "../signature.js";
import { isForced, toolsOnOffer } from "../tools-on-offer.js";
import { partsIn } from "../turns.js";
import type { ApiRequest, MockReply, Part, Rejection, ScriptText, WireMock } from "../wire.js";

/** The mock's side of the Messages API: what it rejects, in the API's own words, and how it writes a response. */

/** The fields of the SDK's stable and beta request types. */
const FIELDS = new Set(
  `model messages max_tokens system tools tool_choice thinking output_config stream stop_sequences metadata thread
  cache_control container diagnostics inference_geo service_tier speed billing_policy compaction context_management
  fallback_credit_token fallbacks mcp_servers output_format resumption server_timeout_minutes`.split(/\s+/),
);
export const CODE_EXECUTION = "code_execution_20260120";
const DIRECT = { type: "direct" };
const CONTAINER = { id: "container_mock", expires_at: "2100-01-01T00:00:00Z", skills: null };
const SAMPLING = ["temperature", "top_p", "top_k"];
export const OLD_VERSION = "2023-06-01";
const CHOICES = ["auto", "any", "tool", "none"];
const EFFORTS = ["low", "medium", "high", "xhigh", "max"];
const MIN_THINKING_BUDGET = 1024;
const TOOL_NAME = /^[a-zA-Z0-9_-]{1,128}$/;

export const extraInput = (field: string): string => `${field}: Extra inputs are not permitted`;

function blockProblem(block: AnyJson): string | null {
  if (block?.type === "tool_use" && !isRecord(block.input)) return "tool_use.input: Input should be a valid dictionary";
  if (block?.type !== "tool_result" || isResultContent(block.content)) return null;
  return "tool_result.content: Input should be a valid string, or a list of content blocks";
}

function toolsProblem(tools: AnyJson[]): string | null {
  const names = new Set<string>();
  for (const [index, { name }] of tools.entries()) {
    // A toolset has no name.
    if (typeof name !== "string") continue;
    if (!TOOL_NAME.test(name)) return `tools.${index}.custom.name: String should match pattern '${TOOL_NAME.source}'`;
    if (names.has(name)) return "tools: Tool names must be unique.";
    names.add(name);
  }
  return null;
}

function shapeProblem(body: AnyJson, request: ApiRequest, version: string): string | null {
  if (!version) return "anthropic-version: header is required";
  for (const field of ["model", "max_tokens", "messages"]) {
    if (body[field] === undefined) return `${field}: Field required`;
  }
  for (const [field, value] of Object.entries(body)) {
    if (FIELDS.has(field) || value === undefined) continue;
    if (!SAMPLING.includes(field) || version !== OLD_VERSION) return extraInput(field);
    const isDefault = field === "temperature" && value === 1;
    if (claudeTraits(request.model).thinksByDefault && !isDefault) return extraInput(field);
  }
  if (!Number.isInteger(body.max_tokens) || body.max_tokens < 0) return "max_tokens: Input should be a valid integer";
  if (!Array.isArray(body.messages)) return "messages: Input should be a valid list";
  if (!request.turns.length) return "messages: at least one message is required";
  for (const [index, message] of body.messages.entries()) {
    if (!["user", "assistant", "system"].includes(message?.role)) {
      return `messages.${index}.role: Input should be 'user' or 'assistant'`;
    }
    const { role, content } = message;
    const onlyConfigures =
      role === "system" && content === undefined && Object.keys(message.output_config ?? {}).length;
    if (typeof content === "string" || onlyConfigures) continue;
    if (!Array.isArray(content)) return `messages.${index}.content: Input should be a valid list`;
    const place = content.findIndex(blockProblem);
    if (place >= 0) return `messages.${index}.content.${place}.${blockProblem(content[place])}`;
  }
  return toolsProblem(records(body.tools));
}

function choiceProblem(body: AnyJson, request: ApiRequest): string | null {
  const { toolChoice, model } = request;
  const choice = body.tool_choice;
  if (choice === undefined || choice === null) return null;
  if (!isRecord(choice)) return "tool_choice: Input should be a valid dictionary or object to extract fields from";
  if (!CHOICES.includes(choice.type)) {
    return `tool_choice: Input tag '${choice.type}' found using 'type' does not match any of the expected tags: 'auto', 'any', 'tool', 'none'`;
  }
  if (choice.type === "none" && choice.disable_parallel_tool_use !== undefined) {
    return extraInput("tool_choice.none.disable_parallel_tool_use");
  }
  if (!isForced(toolChoice)) return null;
  if (claudeTraits(model).rejectsForcedChoice)
    return 'tool_choice: type "tool" and "any" are not supported for this model.';
  if (body.thinking?.type === "enabled") return "Thinking may not be enabled when tool_choice forces tool use.";
  const names = [...toolsOnOffer(request), ...records(body.tools)].map((tool) => tool.name);
  if (choice.type === "any") return names.length ? null : "tool_choice.any may only be specified while providing tools";
  return names.includes(choice.name) ? null : `Tool '${choice.name}' not found in provided tools`;
}

function thinkingSettingProblem(body: AnyJson, model: string, betas: string): string | null {
  const { type, budget_tokens: budget } = body.thinking ?? {};
  const isRejected =
    claudeTraits(model).rejectedThinking.includes(type) || (type === "between_tools" && !model.includes("sonnet-5-5"));
  if (isRejected) {
    return type === "adaptive"
      ? "adaptive thinking is not supported on this model"
      : `"thinking.type.${type}" is not supported for this model. Use "thinking.type.adaptive" and "output_config.effort" to control thinking behavior.`;
  }
  if (type === "enabled" && !(budget >= MIN_THINKING_BUDGET)) {
    return `thinking.enabled.budget_tokens: Input should be greater than or equal to ${MIN_THINKING_BUDGET}`;
  }
  // With interleaved thinking, the budget covers the whole turn, and not just one response.
  if (type === "enabled" && budget >= body.max_tokens && !betas.includes("interleaved-thinking"))
    return "`max_tokens` must be greater than `thinking.budget_tokens`.";
  if (type && type !== "enabled" && budget !== undefined) return extraInput(`thinking.${type}.budget_tokens`);
  const isLimited = type === "between_tools" || (type === "disabled" && claudeTraits(model).thinksByDefault);
  const effort = body.output_config?.effort;
  return isLimited && EFFORTS.indexOf(effort) > EFFORTS.indexOf("high")
    ? `"thinking.type.${type}" is not supported at effort "${effort}".`
    : null;
}

function historyProblem(body: AnyJson, request: ApiRequest): string | null {
  const last = request.turns.at(-1);
  // A paused turn, which holds a server tool's blocks, is resent as it is.
  const isPrefill = last?.role === "assistant" && last.parts.every((part) => part.type === "text");
  if (isPrefill && !claudeTraits(request.model).allowsPrefill) {
    return "This model does not support assistant message prefill. The conversation must end with a user message.";
  }
  const isPrefixChecked = body.thinking?.block_binding?.prefix_mismatch_behavior !== "drop_block";
  return pairingFault(request, PAIRING) ?? signatureProblem(request, isPrefixChecked);
}

/** The words for a missing container are the API's own. Its words for the rest are not known. */
function styleProblem(body: AnyJson, { tools, turns, parallelOff, waitTool, model }: ApiRequest): string | null {
  const results = body.messages
    .flatMap((message: AnyJson) => records(message.content))
    .filter((block: AnyJson) => block.status);
  if (results.some((block: AnyJson) => block.type === "tool_result" && block.is_error !== undefined))
    return "`status` and `is_error` cannot be sent together.";
  if (waitTool && !claudeTraits(model).takesLateResults) return "This model does not support the wait tool.";
  if (!waitTool && results.some((block: AnyJson) => block.status === "running"))
    return 'A `tool_result` with the status "running" requires the `wait_20261101` tool.';
  const scriptable = new Set(tools.filter((tool) => tool.isScriptable).map(({ name }) => name));
  if (!scriptable.size) return null;
  if (parallelOff) return "`disable_parallel_tool_use` is not supported with programmatic tool calling.";
  if (records(body.tools).some(({ name, strict }) => strict && scriptable.has(name)))
    return "`strict` tools are not supported with programmatic tool calling.";
  const latest = turns.findLastIndex(({ role }) => role === "assistant");
  if (!turns[latest]?.parts.some((part) => part.type === "call" && part.script)) return null;
  if (!body.container)
    return "container_id is required when there are pending tool uses generated by code execution with tools.";
  const isFinalResult = (part: Part): boolean => part.type === "result" && !part.isRunning;
  return partsIn(turns.slice(latest + 1)).every(isFinalResult)
    ? null
    : "While code execution waits for tool calls, the next message may hold only their final `tool_result` blocks.";
}

function effortProblem(effort: AnyJson, model: string): string | null {
  if (!effort) return null;
  if (!EFFORTS.includes(effort))
    return "output_config.effort: Input should be 'low', 'medium', 'high', 'xhigh' or 'max'";
  return claudeTraits(model).rejectsEffort ? "This model does not support the effort parameter." : null;
}

export const rejection: WireMock["rejection"] = (body, request, headers) => {
  const reject = (problem: string | null, setting?: Rejection["setting"]): Rejection | null =>
    problem ? badRequest(problem, { setting }) : null;
  return (
    reject(shapeProblem(body, request, asText(headers["anthropic-version"]))) ??
    reject(effortProblem(body.output_config?.effort, request.model), "effort") ??
    reject(thinkingSettingProblem(body, request.model, asText(headers["anthropic-beta"])), "thinking") ??
    reject(choiceProblem(body, request), "tool_choice") ??
    reject(styleProblem(body, request)) ??
    reject(historyProblem(body, request))
  );
};

export const historyRejection: WireMock["historyRejection"] = (id, problem) =>
  problem === "unknown"
    ? { status: 404, message: `No thread was found for previous_message_id ${id}.`, code: "thread_not_found" }
    : badRequest(`The response ${id} has already been continued.`, { code: "thread_already_continued" });

const blockPath = ({ turn, part }: Unpaired): string => `messages.${turn}.content.${part}`;

const PAIRING: Pairing<string> = {
  due: "before text",
  unanswered: ({ askedAt }, ids) =>
    `messages.${askedAt}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after: ` +
    `${ids.join(", ")}. Each \`tool_use\` block must have a corresponding \`tool_result\` block in the next message.`,
  unasked: (at) =>
    `${blockPath(at)}: unexpected \`tool_use_id\` found in \`tool_result\` blocks: ${at.id}. ` +
    "Each `tool_result` block must have a corresponding `tool_use` block in the previous message.",
  answeredTwice: (at) =>
    `${blockPath(at)}: each tool_use must have a single result. Found multiple \`tool_result\` blocks with id: ${at.id}`,
  reusedId: (at) => `${blockPath(at)}: \`tool_use\` ids must be unique`,
};

function signatureProblem(request: ApiRequest, isPrefixChecked: boolean): string | null {
  const signer = isPrefixChecked && claudeTraits(request.model).checksPrefix ? new Signer(request) : null;
  const latest = request.turns.findLastIndex((turn) => turn.role === "assistant");
  for (const [index, turn] of request.turns.entries()) {
    for (const [place, part] of turn.parts.entries()) {
      if (part.type === "thinking") {
        const at = `messages.${index}.content.${place}`;
        const isOurs = isMockSignature(part.signature);
        // The mock's thinking block is empty and comes first, like a real one whose display is omitted.
        if (index === latest && (!part.signature || (isOurs && (part.text || place > 0)))) {
          return (
            `${at}: \`thinking\` or \`redacted_thinking\` blocks in the latest assistant message cannot be modified. ` +
            "These blocks must remain as they were in the original response."
          );
        }
        if (signer && isOurs && !signer.accepts(part.signature)) {
          return (
            `${at}: Invalid \`signature\` in \`thinking\` block. The block is bound to a different conversation. ` +
            'Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior` to "drop_block".'
          );
        }
      }
      signer?.add(part);
    }
  }
  return null;
}

const ERROR_TYPES: Record<number, string> = {
  402: "billing_error",
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
  500: "api_error",
  502: "api_error",
};

export function renderError({ status, message, code }: Rejection): AnyJson {
  const type = ERROR_TYPES[status] ?? "invalid_request_error";
  return { type: "error", error: { type, message, details: code && { error_code: code } }, request_id: "req_mock" };
}

function callBlock({ id, name, script }: RenderedCall, input: unknown): AnyJson {
  return { type: "tool_use", id, name, input, caller: script ? { type: CODE_EXECUTION, tool_id: script } : DIRECT };
}

function scriptBlock({ id, text, isOutput }: ScriptText): AnyJson {
  const content = { type: "code_execution_result", stdout: text, stderr: "", return_code: 0, content: [] };
  return isOutput
    ? { type: "code_execution_tool_result", tool_use_id: id, content }
    : { type: "server_tool_use", id, name: "code_execution", input: { code: text }, caller: DIRECT };
}

export function stopReasonOf({ isTruncated, calls }: MockReply): string {
  return isTruncated ? "max_tokens" : calls.length ? "tool_use" : "end_turn";
}

function messageBody(reply: MockReply, content: AnyJson[]): AnyJson {
  const { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens, cacheWrite1hTokens } = reply.usage;
  return {
    id: `msg_${reply.serial}`,
    type: "message",
    role: "assistant",
    model: reply.model,
    content,
    stop_reason: stopReasonOf(reply),
    stop_sequence: null,
    stop_details: null,
    container: reply.scripts && CONTAINER,
    usage: {
      input_tokens: inputTokens - cacheReadTokens - cacheWriteTokens,
      cache_creation_input_tokens: cacheWriteTokens,
      cache_read_input_tokens: cacheReadTokens,
      cache_creation: {
        ephemeral_5m_input_tokens: cacheWriteTokens - cacheWrite1hTokens,
        ephemeral_1h_input_tokens: cacheWrite1hTokens,
      },
      output_tokens: outputTokens,
    },
  };
}

export function renderBody(reply: MockReply): AnyJson {
  return messageBody(reply, [
    ...(reply.thinking ? [{ type: "thinking", thinking: "", signature: reply.thinking }] : []),
    ...(reply.scripts ?? []).map(scriptBlock),
    ...(reply.text === null ? [] : [{ type: "text", text: reply.text }]),
    ...mockCalls(reply, "toolu").map((call) => callBlock(call, call.isCut ? {} : call.input)),
  ]);
}

const MESSAGE_STOP = namedFrame({ type: "message_stop" });

export function renderStream(reply: MockReply): string[] {
  let index = 0;
  const block = (content_block: AnyJson, ...deltas: AnyJson[]): Piece => {
    const open = namedFrame({ type: "content_block_start", index, content_block });
    const middle = deltas.map((delta) => namedFrame({ type: "content_block_delta", index, delta })).join("");
    return [open, middle + namedFrame({ type: "content_block_stop", index: index++ })];
  };
  const start = messageBody(reply, []);
  const { stop_reason, usage, container } = start;
  const delta = { stop_reason, stop_sequence: null, stop_details: null, container };
  const tail = namedFrame({ type: "message_delta", delta, usage }) + MESSAGE_STOP;
  start.stop_reason = null;
  usage.output_tokens = 1;
  let head = namedFrame({ type: "message_start", message: start });
  if (reply.thinking) {
    const signature = { type: "signature_delta", signature: reply.thinking };
    head += block({ type: "thinking", thinking: "", signature: "" }, signature).join("");
  }
  const json = (partial_json: string): AnyJson => ({ type: "input_json_delta", partial_json });
  for (const each of reply.scripts?.map(scriptBlock) ?? [])
    head += (each.input ? block({ ...each, input: {} }, json(JSON.stringify(each.input))) : block(each)).join("");
  // A script's call is not written by the model, so it comes whole.
  const pieces = mockCalls(reply, "toolu").map((call) =>
    call.script ? block(callBlock(call, call.input)) : block(callBlock(call, {}), json(""), json(call.json)),
  );
  if (reply.text !== null) pieces.push(block({ type: "text", text: "" }, { type: "text_delta", text: reply.text }));
  return stages(head, pieces, tail);
}
