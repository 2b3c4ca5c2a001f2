import { type AnyJson, asText, isRecord, records } from "../../base/json.js";
import { claudeTraits } from "../models.js";
import { badRequest, isResultContent, pairingFault } from "../rejections.js";
import { isForced, toolsOnOffer } from "../tools-on-offer.js";
import type { ApiRequest, Rejection, WireMock } from "../wire.js";
import { PAIRING, signatureProblem } from "./check-history.js";

/** The fields of the SDK's stable and beta request types. */
const FIELDS = new Set(
  `model messages max_tokens system tools tool_choice thinking output_config stream stop_sequences metadata thread
  cache_control container diagnostics inference_geo service_tier speed billing_policy compaction context_management
  fallback_credit_token fallbacks mcp_servers output_format resumption server_timeout_minutes`.split(/\s+/),
);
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
    reject(historyProblem(body, request))
  );
};

export const historyRejection: WireMock["historyRejection"] = (id, problem) =>
  problem === "unknown"
    ? { status: 404, message: `No thread was found for previous_message_id ${id}.`, code: "thread_not_found" }
    : badRequest(`The response ${id} has already been continued.`, { code: "thread_already_continued" });
