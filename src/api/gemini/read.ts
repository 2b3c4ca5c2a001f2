import { type AnyJson, asCount, asText, field, isRecord } from "../../base/json.js";
import { getOrAdd } from "../../base/lists.js";
import { errorMessage } from "../errors.js";
import { geminiTraits } from "../models.js";
import { normalReply, textOf } from "../reading.js";
import { addToTurn, partsOf } from "../turns.js";
import type { ApiRequest, Call, Part, PartOf, Reply, Stop, ToolDefinition, Turn } from "../wire.js";
import { enumName, listIn, schemaIn } from "./fields.js";
import { FIXED_SETTINGS, modelName, readChoice, readResult, usageFrom } from "./shared-read.js";

export function readCall({ id, name, args }: AnyJson): Call {
  return { id: asText(id), name: asText(name), input: args ?? {} };
}

/** `idOf` takes a `functionCall` or a `functionResponse`. Only a call's signature counts, as only that must come back. */
export function readParts(content: AnyJson, idOf = (named: AnyJson, _isCall: boolean) => asText(named.id)): Part[] {
  return listIn(content, "parts").flatMap((part): Part[] => {
    const [call, result] = [field(part, "functionCall"), field(part, "functionResponse")];
    if (isRecord(result))
      return [{ type: "result", id: idOf(result, false), ...readResult(result.response, result.name) }];
    if (isRecord(call)) {
      const signature = asText(field(part, "thoughtSignature"));
      const asked: PartOf<"call"> = { type: "call", ...readCall(call), id: idOf(call, true) };
      if (asked.id && !call.id) asked.lacksId = true;
      return signature ? [{ type: "thinking", text: "", signature }, asked] : [asked];
    }
    if (typeof part.text !== "string" || part.thought) return [{ type: "other" }];
    return part.text ? [{ type: "text", text: part.text }] : [];
  });
}

export const isFromModel = (content: AnyJson): boolean => /^(model|assistant)$/i.test(asText(content.role));

/** Ids are optional on both sides. A result that has no call's id belongs to the next open call of its name. */
function resultPairer(calls: readonly Call[], results: AnyJson[]): (result: AnyJson) => string {
  const [ids, given] = [new Set(calls.map(({ id }) => id)), new Set(results.map(({ id }) => id))];
  const open = new Map<string, string[]>();
  for (const { id, name } of calls.toReversed()) if (!given.has(id)) getOrAdd(open, name, () => []).push(id);
  return ({ id, name }) => (ids.has(id) ? id : (open.get(name)?.pop() ?? (asText(id) || asText(name))));
}

/** The SDKs' chats keep each chunk of a stream as a content of its own, so those of the model are joined. */
function readTurns(contents: AnyJson[]): Turn[] {
  const turns: Turn[] = [];
  let unnamed = 0;
  let pair = resultPairer([], []);
  const idOf = (named: AnyJson, isCall: boolean): string =>
    isCall ? asText(named.id) || `#${++unnamed}` : pair(named);
  for (const content of contents) {
    if (isFromModel(content)) {
      addToTurn(turns, "assistant", readParts(content, idOf));
      continue;
    }
    const last = turns.at(-1);
    if (last?.role === "assistant") {
      const results = listIn(content, "parts").flatMap((part) => listIn(part, "functionResponse"));
      pair = resultPairer(partsOf(last.parts, "call"), results);
    }
    turns.push({ role: "user", parts: readParts(content, idOf) });
  }
  return turns;
}

export function readTools(list: AnyJson[]): ToolDefinition[] {
  return list
    .flatMap((tool) => listIn(tool, "functionDeclarations"))
    .map((declared) => ({
      name: asText(declared.name),
      description: asText(declared.description) || undefined,
      input_schema: schemaIn(declared, "parametersJsonSchema", "parameters"),
    }));
}

/** The model and the streaming are in the path. Only the built-in loop and some logs have a model in the body. */
export function readRequest(body: AnyJson, path = ""): ApiRequest {
  const model = /([^/]+):\w+$/.exec(path)?.[1] ?? modelName(body.model);
  const config = field(body, "generationConfig");
  const calling = field(field(body, "toolConfig"), "functionCallingConfig");
  const isJson = field(config, "responseMimeType") === "application/json";
  const { thinks, checksSignatures } = geminiTraits(model);
  return {
    ...FIXED_SETTINGS,
    ...readChoice(enumName(calling?.mode, ["AUTO", "ANY", "NONE"]), field(calling, "allowedFunctionNames")),
    api: "gemini",
    model,
    stream: path.endsWith(":streamGenerateContent"),
    system: textOf(listIn(field(body, "systemInstruction"), "parts")),
    tools: readTools(listIn(body, "tools")),
    answerSchema: isJson ? (schemaIn(config, "responseJsonSchema", "responseSchema") ?? { type: "object" }) : undefined,
    maxTokens: asCount(field(config, "maxOutputTokens")),
    thinks: checksSignatures || (thinks && field(field(config, "thinkingConfig"), "thinkingBudget") !== 0),
    turns: readTurns(listIn(body, "contents")),
    serverHistory: null,
    isStored: false,
  };
}

/** There is no reason for tool use. Any that is not here, such as MALFORMED_FUNCTION_CALL, is an error. */
const STOPS: [RegExp, Stop][] = [
  [/^MAX_TOKENS$/, "truncated"],
  [/^CONTINUATION$/, "pause"],
  [/SAFETY|RECITATION|BLOCKLIST|PROHIBITED_CONTENT|SPII|MODEL_ARMOR/, "refusal"],
];

export const finishReasonOf = (candidate: AnyJson): string =>
  enumName(field(candidate, "finishReason"), ["STOP", "MAX_TOKENS", "SAFETY", "RECITATION"]);

export const blockReasonOf = (body: AnyJson): unknown => field(field(body, "promptFeedback"), "blockReason");

const COUNTS = ["prompt", "cachedContent", "candidates", "thoughts", "toolUsePrompt"].map((of) => `${of}TokenCount`);

export function readReply(body: AnyJson): Reply {
  const [candidate] = listIn(body, "candidates");
  const counts = field(body, "usageMetadata");
  // Vertex AI has ON_DEMAND for the standard tier, and ON_DEMAND_FLEX for flex.
  const tier = asText(field(counts, "serviceTier") ?? field(counts, "trafficType")).toLowerCase();
  const usage = usageFrom(
    COUNTS.map((name) => field(counts, name)),
    tier.replace(/^on_demand_|^.*unspecified$/, ""),
  );
  const names = { id: field(body, "responseId"), model: modelName(field(body, "modelVersion")) };
  const reply = normalReply(names, readParts(candidate?.content), usage);
  const reason = finishReasonOf(candidate);
  if (body.error) return { ...reply, stop: "cut", detail: errorMessage(body) };
  if (blockReasonOf(body)) return { ...reply, stop: "refusal", detail: `blockReason ${blockReasonOf(body)}` };
  if (!candidate) return { ...reply, stop: "error", detail: "it has no candidates" };
  if (!reason || reason === "STOP") return reply;
  const stop = STOPS.find(([pattern]) => pattern.test(reason))?.[1] ?? "error";
  return { ...reply, stop, detail: `finishReason ${reason}` };
}
