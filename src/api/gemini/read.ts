import { type AnyJson, asCount, asText, field, isRecord, records, textOrJson } from "../../base/json.js";
import { getOrAdd } from "../../base/lists.js";
import { errorMessage } from "../errors.js";
import { geminiTraits } from "../models.js";
import { normalReply, textOf } from "../reading.js";
import { addToTurn, partsOf } from "../turns.js";
import { plainUsage, type Usage, withTier } from "../usage.js";
import type {
  ApiRequest,
  Assembler,
  Call,
  Part,
  PartOf,
  Reply,
  Stop,
  ToolChoice,
  ToolDefinition,
  ToolResult,
  Turn,
} from "../wire.js";

/**
 * Reads generateContent's requests, responses and streams. The Interactions API shares its settings, results and usage.
 * The API speaks the JSON form of Protocol Buffers, which allows several spellings of one request.
 */

/** One object may stand for a list of one. */
export function listIn(holder: AnyJson, name: string): AnyJson[] {
  const value = field(holder, name);
  return isRecord(value) ? [value] : records(value);
}

/** Vertex AI's older SDKs write an enum as a number. `names` begins with the name of 1. */
function enumName(value: unknown, names: readonly string[]): string {
  return typeof value === "number" && value ? (names[value - 1] ?? String(value)) : asText(value).toUpperCase();
}

const SCHEMA_TYPES = ["STRING", "NUMBER", "INTEGER", "BOOLEAN", "ARRAY", "OBJECT", "NULL"];
const SCHEMA_LIMITS = ["minItems", "maxItems", "minLength", "maxLength", "minimum", "maximum"];

/** Turns the API's OpenAPI-style schema, which has types in capitals and limits as text, into JSON Schema. */
function jsonSchemaOf(schema: AnyJson): AnyJson {
  if (!isRecord(schema)) return undefined;
  const { description, required, properties, items, format, pattern } = schema;
  const type = SCHEMA_TYPES.find((name) => name === enumName(schema.type, SCHEMA_TYPES))?.toLowerCase();
  const isNumeric = type === "integer" || type === "number";
  const choices = listIn(schema, "anyOf");
  const limits = SCHEMA_LIMITS.map((name) => [name, field(schema, name) && Number(field(schema, name))]);
  const converted = {
    type: type && schema.nullable === true ? [type, "null"] : type,
    description,
    format: format === "enum" ? undefined : format,
    pattern,
    enum: isNumeric && Array.isArray(schema.enum) ? schema.enum.map(Number) : schema.enum,
    properties: isRecord(properties)
      ? Object.fromEntries(Object.entries(properties).map(([name, each]) => [name, jsonSchemaOf(each) ?? {}]))
      : undefined,
    required,
    items: jsonSchemaOf(items),
    anyOf: choices.length ? choices.map(jsonSchemaOf) : undefined,
  };
  return Object.fromEntries([...Object.entries(converted), ...limits].filter(([, value]) => (value ?? null) !== null));
}

/** Reads a schema that may be given in either form. */
function schemaIn(holder: AnyJson, jsonName: string, openApiName: string): AnyJson {
  const schema = field(holder, jsonName);
  return isRecord(schema) ? schema : jsonSchemaOf(field(holder, openApiName));
}

/** Neither API has a switch for parallel calls. Both cache a prompt when they see fit, which estimates leave out. */
export const FIXED_SETTINGS = { parallelOff: false, misplacedFlag: null, cache: null, waitTool: null } as const;

/** "models/M" and Vertex AI's "publishers/google/models/M" name the same model as "M". */
export function modelName(name: unknown): string {
  return asText(name).replace(/^(.*\/)?models\//, "");
}

export function readChoice(mode: string, names: unknown): Pick<ApiRequest, "toolChoice" | "allowedTools"> {
  const toolChoice: ToolChoice = mode === "ANY" ? "any" : mode === "NONE" ? "none" : "auto";
  if (!Array.isArray(names) || !names.length) return { toolChoice };
  if (toolChoice === "any" && names.length === 1) return { toolChoice: { tool: asText(names[0]) } };
  return { toolChoice, allowedTools: names.map((name) => ({ name: asText(name) })) };
}

/** A result must be an object, so loops wrap the tool's answer. The first two keys are the API's own. */
const WRAPPERS = ["output", "error", "result", "content", "return_value"];

export function readResult(response: unknown, toolName: string): Omit<ToolResult, "id"> {
  const fields = isRecord(response) ? Object.entries(response) : [];
  const [only, other] = fields.filter(([key, value]) => key !== "name" || value !== toolName);
  const answer = only && !other && WRAPPERS.includes(only[0]) ? only[1] : response;
  const blocks = records(answer);
  const isTextBlock = ({ type = "text", text, ...rest }: AnyJson): boolean =>
    type === "text" && typeof text === "string" && !Object.keys(rest).length;
  const content = blocks.length && blocks.every(isTextBlock) ? textOf(blocks) : textOrJson(answer);
  return { content, isError: isRecord(response) && Boolean(response.error) };
}

/** The API leaves out a count of zero. Input includes the cache, but output excludes thinking. */
export function usageFrom(counts: unknown[], tier: string): Usage | null {
  const [input, cached, output, thoughts, hostedResults] = counts.map(asCount);
  if (typeof input !== "number") return null;
  const usage = { ...plainUsage(input, (output ?? 0) + (thoughts ?? 0)), cacheReadTokens: cached ?? 0 };
  // The results of the provider's own tools are input that the main count leaves out.
  if (hostedResults) usage.extra = [withTier(plainUsage(hostedResults, 0), tier)];
  return withTier(usage, tier);
}

function readCall({ id, name, args }: AnyJson): Call {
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

const finishReasonOf = (candidate: AnyJson): string =>
  enumName(field(candidate, "finishReason"), ["STOP", "MAX_TOKENS", "SAFETY", "RECITATION"]);

const blockReasonOf = (body: AnyJson): unknown => field(field(body, "promptFeedback"), "blockReason");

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

const PATH_STEP = /\.([^.[]+)|\[(\d+)\]|\[['"](.*?)['"]\]/g;

/** Vertex AI can stream a call's arguments value by value, each with its JSON path. A text may come in pieces. */
function addArgument(args: AnyJson, piece: AnyJson): void {
  const steps = [...asText(field(piece, "jsonPath")).matchAll(PATH_STEP)];
  let holder = args;
  for (const [place, [, name, index, quoted]] of steps.entries()) {
    const key = name ?? quoted ?? Number(index);
    const isNext = typeof key === "number" ? key <= holder.length : !Array.isArray(holder) && key !== "__proto__";
    if (!isNext) return;
    const known = Object.hasOwn(holder, key) ? holder[key] : undefined;
    const [text, next] = [field(piece, "stringValue"), steps[place + 1]];
    if (next) holder[key] = known && typeof known === "object" ? known : next[2] ? [] : {};
    else if (text !== undefined) holder[key] = asText(known) + asText(text);
    else holder[key] = field(piece, "numberValue") ?? field(piece, "boolValue") ?? null;
    holder = holder[key];
  }
}

const isBareText = (part: AnyJson): boolean => typeof part?.text === "string" && !field(part, "thoughtSignature");

/** Each chunk is a response with the next parts, and with the counts so far. */
export function assemble(onCall?: (call: Call) => void): Assembler {
  const body: AnyJson = {};
  const parts: AnyJson[] = [];
  let finishReason = "";
  let continuationToken: unknown;
  let open: AnyJson;

  const addCall = (part: AnyJson, piece: AnyJson): void => {
    if (!open) {
      open = { id: piece.id, name: piece.name, args: isRecord(piece.args) ? structuredClone(piece.args) : {} };
      parts.push({ functionCall: open, thoughtSignature: field(part, "thoughtSignature") });
    }
    for (const argument of listIn(piece, "partialArgs")) addArgument(open.args, argument);
    if (field(piece, "willContinue")) return;
    onCall?.(readCall(open));
    open = undefined;
  };

  return {
    push(chunk) {
      for (const name of ["responseId", "modelVersion", "usageMetadata", "promptFeedback", "error"])
        body[name] = field(chunk, name) ?? body[name];
      const candidate = listIn(chunk, "candidates").find(({ index }) => !index);
      finishReason = finishReasonOf(candidate) || finishReason;
      continuationToken = field(candidate, "continuationToken") ?? continuationToken;
      for (const part of listIn(candidate?.content, "parts")) {
        const [call, last] = [field(part, "functionCall"), parts.at(-1)];
        if (isRecord(call)) addCall(part, call);
        else if (isBareText(part) && isBareText(last) && !part.thought === !last.thought) last.text += part.text;
        else if (!isBareText(part) || part.text) parts.push({ ...part });
      }
    },
    finish: () => ({
      body: { ...body, candidates: [{ content: { role: "model", parts }, finishReason, continuationToken }] },
      isComplete: Boolean(finishReason || blockReasonOf(body)),
    }),
  };
}
