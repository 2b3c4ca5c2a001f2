import { type AnyJson, asCount, asText, isRecord, records } from "../../base/json.js";
import { errorMessage } from "../errors.js";
import { claudeTraits } from "../models.js";
import { parseArguments, textOf, textParts, withAnswerFormat } from "../reading.js";
import { type Usage, withTier } from "../usage.js";
import type {
  ApiRequest,
  Assembler,
  Call,
  Part,
  PartOf,
  Reply,
  Stop,
  ToolChange,
  ToolChoice,
  ToolDefinition,
  Turn,
} from "../wire.js";

/** Reads the Messages API's requests, responses and streams. */

/** Claude Code and pi search for tools with an ordinary client tool, and only its name sets it apart. */
const SEARCH_TOOLS = ["ToolSearch", "tool_search"];

const isCodeExecution = (type: unknown): boolean => asText(type).startsWith("code_execution");

export function readCall(block: AnyJson): PartOf<"call"> {
  const call = { type: "call", id: asText(block.id), name: asText(block.name), input: block.input ?? {} } as const;
  if (isCodeExecution(block.caller?.type)) return { ...call, indirect: true, script: asText(block.caller.tool_id) };
  return SEARCH_TOOLS.includes(call.name) ? { ...call, indirect: true } : call;
}

const isClientTool = (tool: AnyJson): boolean => !tool.type || tool.type === "custom";

function readTool({ name, description, input_schema, defer_loading, allowed_callers }: AnyJson): ToolDefinition {
  const tool: ToolDefinition = { name: asText(name), description, input_schema };
  if (Array.isArray(allowed_callers) && allowed_callers.some(isCodeExecution)) tool.isScriptable = true;
  if (defer_loading === true) tool.isDeferred = true;
  if (SEARCH_TOOLS.includes(name)) tool.isSearch = true;
  return tool;
}

function readToolChange({ type, tool }: AnyJson): ToolChange[] {
  if (isRecord(tool?.definition)) return isClientTool(tool.definition) ? [{ define: readTool(tool.definition) }] : [];
  if (tool?.type !== "tool_reference") return [];
  const reference = { name: asText(tool.name) };
  return [type === "tool_removal" ? { disable: reference } : { enable: reference }];
}

function readBlock(block: AnyJson): Part {
  switch (block.type) {
    case "text":
      return { type: "text", text: asText(block.text) };
    case "tool_use":
      return readCall(block);
    case "tool_result":
      return {
        type: "result",
        id: asText(block.tool_use_id),
        content: textOf(block.content),
        isError: block.is_error === true || block.status === "failed",
        isRunning: block.status === "running",
      };
    case "thinking":
    case "redacted_thinking":
      return { type: "thinking", text: asText(block.thinking), signature: asText(block.signature ?? block.data) };
    case "tool_addition":
    case "tool_removal":
      return { type: "tools", changes: readToolChange(block) };
    case "compaction":
      return { type: "tools", changes: records(block.tool_changes).flatMap(readToolChange) };
    case "server_tool_use":
      return {
        type: "other",
        script: isCodeExecution(block.name) ? { id: asText(block.id), text: asText(block.input?.code) } : undefined,
      };
    case "code_execution_tool_result":
      return {
        type: "other",
        script: { id: asText(block.tool_use_id), text: asText(block.content?.stdout), isOutput: true },
      };
    case "image":
    case "document":
      return { type: "other", isMedia: true };
    default:
      return { type: "other" };
  }
}

function readTurn({ role, content }: AnyJson): Turn {
  const parts = typeof content === "string" ? textParts(content) : records(content).map(readBlock);
  return { role: role === "assistant" || role === "system" ? role : "user", parts };
}

function readToolChoice(choice: AnyJson): ToolChoice {
  if (choice?.type === "tool") return { tool: asText(choice.name) };
  return choice?.type === "any" || choice?.type === "none" ? choice.type : "auto";
}

function misplacedFlag(body: AnyJson): string | null {
  if (body.disable_parallel_tool_use !== undefined) return "disable_parallel_tool_use is outside tool_choice";
  if (body.parallel_tool_calls !== undefined) return "parallel_tool_calls is OpenAI's field, sent to the Messages API";
  const isUnderNone = body.tool_choice?.type === "none" && body.tool_choice.disable_parallel_tool_use !== undefined;
  return isUnderNone ? 'disable_parallel_tool_use is inside a tool_choice of "none"' : null;
}

function readCache(body: AnyJson): ApiRequest["cache"] {
  const markIn = (blocks: unknown): AnyJson =>
    Array.isArray(blocks) ? blocks.find((block) => block?.cache_control)?.cache_control : undefined;
  let mark = body.cache_control ?? markIn(body.tools) ?? markIn(body.system);
  for (const message of records(body.messages)) mark ??= markIn(message.content);
  return mark ? (mark.ttl === "1h" ? "1h" : "5m") : null;
}

const hasMark = (block: AnyJson): boolean => Boolean(block.cache_control || records(block.content).some(hasMark));

function lastBreakpoint({ system, messages }: AnyJson): ApiRequest["breakpoint"] {
  const blocks = records(messages).flatMap(({ content }): AnyJson[] =>
    typeof content === "string" ? textParts(content) : records(content),
  );
  const last = blocks.findLastIndex(hasMark);
  if (last === blocks.length - 1) return undefined;
  return last >= 0 ? last + 1 : records(system).some(hasMark) ? "system" : "tools";
}

export function readRequest(body: AnyJson): ApiRequest {
  const model = asText(body.model);
  const tools = records(body.tools);
  const thinking = body.thinking?.type;
  const request: ApiRequest = {
    api: "anthropic",
    model,
    stream: body.stream === true,
    system: textOf(body.system),
    tools: tools.filter(isClientTool).map(readTool),
    toolChoice: readToolChoice(body.tool_choice),
    parallelOff: body.tool_choice?.disable_parallel_tool_use === true,
    misplacedFlag: misplacedFlag(body),
    maxTokens: asCount(body.max_tokens),
    thinks: thinking ? thinking !== "disabled" : claudeTraits(model).thinksByDefault,
    cache: readCache(body),
    turns: records(body.messages).map(readTurn),
    serverHistory:
      body.thread?.type === "continue" ? { after: asText(body.thread.previous_message_id), keepsSettings: true } : null,
    isStored: isRecord(body.thread),
    waitTool: tools.find((tool) => asText(tool.type).startsWith("wait_"))?.name ?? null,
  };
  if (request.cache && !body.cache_control) request.breakpoint = lastBreakpoint(body);
  return withAnswerFormat(request, body.output_config?.format ?? body.output_format);
}

const STOPS = new Map<unknown, Stop>([
  ["tool_use", "tool_use"],
  ["end_turn", "end"],
  ["stop_sequence", "end"],
  ["pause_turn", "pause"],
  ["compaction", "pause"],
  ["server_timeout", "pause"],
  ["max_tokens", "truncated"],
  ["model_context_window_exceeded", "truncated"],
  ["refusal", "refusal"],
]);

/** `served` is the top-level usage. It has the speed, region and tier, which the iterations do not repeat. */
function readCounts(counts: AnyJson, served: AnyJson): Usage | null {
  const [uncached, outputTokens] = [asCount(counts?.input_tokens), asCount(counts?.output_tokens)];
  if (uncached === null || outputTokens === null) return null;
  const cacheReadTokens = asCount(counts.cache_read_input_tokens) ?? 0;
  const cacheWriteTokens = asCount(counts.cache_creation_input_tokens) ?? 0;
  const usage: Usage = {
    inputTokens: uncached + cacheReadTokens + cacheWriteTokens,
    outputTokens,
    cacheReadTokens,
    cacheWriteTokens,
    cacheWrite1hTokens: asCount(counts.cache_creation?.ephemeral_1h_input_tokens) ?? 0,
  };
  // Fast mode applies to the requested model, and not to its advisor.
  const isFast = served.speed === "fast" && counts.type !== "advisor_message";
  const priceFactor = (served.inference_geo === "us" ? 1.1 : 1) * (isFast ? 2 : 1);
  if (priceFactor !== 1) usage.priceFactor = priceFactor;
  return withTier(usage, served.service_tier);
}

/** The top-level counts include only the "message" iterations. */
const isCounted = (iteration: AnyJson): boolean => iteration?.type === "message";

function readUsage(given: AnyJson): Usage | null {
  const usage = readCounts(given, given);
  if (!usage || !Array.isArray(given.iterations) || given.iterations.every(isCounted)) return usage;
  const iterations = records(given.iterations);
  // After a fallback, each attempt may be billed at its own model's price, or in part, or not at all.
  const isClear = iterations.every(({ type }) => ["message", "compaction", "advisor_message"].includes(type));
  if (!isClear) usage.isCostUnknown = true;
  usage.extra = [];
  for (const iteration of iterations) {
    if (isClear && isCounted(iteration)) continue;
    const work = readCounts(iteration, given);
    if (work) usage.extra.push({ ...work, model: asText(iteration.model) || undefined });
    else usage.isCostUnknown = true;
  }
  return usage;
}

/** Half of a transcript's lines are replies, so this builds the object in place. A copy would double the work. */
export function readReply(body: AnyJson): Reply {
  const stop = body.error ? "cut" : (STOPS.get(body.stop_reason) ?? "error");
  const reply: Reply = {
    id: asText(body.id) || null,
    model: asText(body.model) || null,
    parts: readTurn(body).parts,
    usage: readUsage(body.usage),
    stop,
  };
  if (stop === "cut") reply.detail = errorMessage(body);
  else if (stop !== "tool_use" && stop !== "end" && stop !== "pause") {
    const category = asText(body.stop_details?.category);
    reply.detail = `stop_reason ${body.stop_reason}${category && `, ${category}`}`;
  }
  return reply;
}

interface OpenBlock {
  block: AnyJson;
  json: string;
}

function applyDelta(open: OpenBlock, delta: AnyJson): void {
  const { block } = open;
  const { type, ...fields } = delta;
  if (type === "input_json_delta") open.json += asText(delta.partial_json);
  else if (type === "citations_delta") block.citations = [...(block.citations ?? []), delta.citation];
  else if (type === "signature_delta") block.signature = delta.signature;
  else {
    for (const [field, piece] of Object.entries(fields)) {
      block[field] = typeof piece === "string" ? asText(block[field]) + piece : piece;
    }
  }
}

/** Unlike the SDK's helper, this never completes truncated JSON into an input that looks valid. */
function closed({ block, json }: OpenBlock): AnyJson {
  return json ? { ...block, input: parseArguments(json) } : block;
}

/**
 * Removes the calls that are known to be complete from the start of `unannounced`. A truncated call is stopped like any
 * other, so this must wait for a later event: the start of another block, or the response's stop reason.
 */
export function takeComplete<Block>(unannounced: Block[], stopped: ReadonlySet<unknown>, isLast: boolean): Block[] {
  const firstOpen = isLast ? -1 : unannounced.findIndex((block) => !stopped.has(block));
  return unannounced.splice(0, firstOpen < 0 ? unannounced.length : firstOpen);
}

export function assemble(onCall?: (call: Call) => void): Assembler {
  let message: AnyJson = {};
  let isComplete = false;
  const blocks = new Map<unknown, OpenBlock>();
  const stopped = new Set<OpenBlock | undefined>();
  let unannounced: OpenBlock[] = [];

  const announce = (isLast: boolean): void => {
    for (const block of takeComplete(unannounced, stopped, isLast)) onCall?.(readCall(closed(block)));
  };

  return {
    push(event) {
      const open = blocks.get(event.index);
      if (event.type === "message_start") message = { ...event.message };
      else if (event.type === "content_block_start" && isRecord(event.content_block)) {
        announce(false);
        const started = { block: { ...event.content_block }, json: "" };
        blocks.set(event.index, started);
        if (onCall && started.block.type === "tool_use") unannounced.push(started);
      } else if (event.type === "content_block_delta" && open && isRecord(event.delta)) applyDelta(open, event.delta);
      else if (event.type === "content_block_stop" && event.incomplete === true) {
        // The API has dropped this block from the response, and may reuse its index for the next block.
        blocks.delete(event.index);
        unannounced = unannounced.filter((other) => other !== open);
      } else if (event.type === "content_block_stop") stopped.add(open);
      else if (event.type === "message_delta") {
        // Counts are cumulative, and null where they have not changed.
        const counts = Object.entries(event.usage ?? {}).filter(([, count]) => count !== null);
        message = { ...message, ...event.delta, usage: { ...message.usage, ...Object.fromEntries(counts) } };
        if (message.stop_reason === "tool_use") announce(true);
      } else if (event.type === "message_stop") isComplete = true;
      else if (event.type === "error") message.error = event.error ?? event;
    },
    finish() {
      const early = Array.isArray(message.content) ? message.content : [];
      return { body: { ...message, content: [...early, ...[...blocks.values()].map(closed)] }, isComplete };
    },
  };
}
