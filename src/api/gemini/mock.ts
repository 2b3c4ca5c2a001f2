import { hash } from "node:crypto";
import { type AnyJson, asText, field, isRecord } from "../../base/json.js";
import type { Habit } from "../habits.js";
import { geminiTraits } from "../models.js";
import { badRequest, type Pairing, pairingFault } from "../rejections.js";
import { mockCalls, type Piece, stages } from "../rendering.js";
import { partsOf } from "../turns.js";
import type { ApiRequest, MockReply, Rejection, Turn, WireMock } from "../wire.js";
import { listIn } from "./read.js";

/**
 * The mock's side of generateContent: what it rejects, and how it writes a response.
 * The Interactions API shares its rules for a request's history and tools.
 */

/** Gemini takes these in place of a signature. The field holds bytes, so some clients encode them. */
export const SKIP_SIGNATURES = ["skip_thought_signature_validator", "context_engineering_is_the_way_to_go"].flatMap(
  (text) => [text, btoa(text), btoa(text).replace(/=+$/, "")],
);

/** Hexadecimal is also Base64, and stays the same when an SDK decodes it and encodes it again. */
const signatureFor = (serial: string): string => hash("sha1", serial);

export function signatureOf({ thinking, habit, calls, serial }: MockReply): string | undefined {
  return calls.length && (thinking || habit === "extra-fields") ? signatureFor(serial) : undefined;
}

const WRONG_COUNT =
  "Please ensure that the number of function response parts is equal to the number of function call parts of the function call turn.";

/** Ids are optional, so the API only counts. */
const PAIRING: Pairing<string> = {
  due: "in one message",
  keyOf: () => "",
  unanswered: () => WRONG_COUNT,
  answeredTwice: () => WRONG_COUNT,
  unasked: () => "Please ensure that function response turn comes immediately after a function call turn.",
};

/** Only the steps since the user last wrote are checked, and of each only its first call. */
function signatureProblem(turns: readonly Turn[]): string | undefined {
  const start = turns.findLastIndex(
    ({ role, parts }) => role === "user" && parts.some(({ type }) => type !== "result"),
  );
  for (const [index, { parts }] of turns.entries()) {
    const place = index > start ? parts.findIndex(({ type }) => type === "call") : -1;
    const call = parts[place];
    if (call?.type !== "call") continue;
    const signatures = partsOf(parts.slice(0, place), "thinking").flatMap(({ signature }) => signature || []);
    if (!signatures.length) {
      return (
        "Function call is missing a thought_signature in functionCall parts. This is required for tools to work " +
        "correctly, and missing thought_signature may lead to degraded model performance. Additional data, function " +
        `call \`default_api:${call.name}\` , position ${index + 1}. Please refer to ` +
        "https://ai.google.dev/gemini-api/docs/thought-signatures for more details."
      );
    }
    // The id of one of the mock's calls shows which signature it had.
    const serial = /^call_(mock\w*)_\d+$/.exec(call.id)?.[1];
    if (serial && !signatures.some((each) => each === signatureFor(serial) || SKIP_SIGNATURES.includes(each)))
      return "Corrupted thought signature.";
  }
  return undefined;
}

export function turnsRejection(request: ApiRequest, habit: Habit | undefined): Rejection | null {
  const { turns, model } = request;
  if (turns[0]?.parts.some(({ type }) => type === "call")) {
    return badRequest(
      "Please ensure that function call turn comes immediately after a user turn or after a function response turn.",
    );
  }
  const checksSignatures = habit === "extra-fields" || geminiTraits(model).checksSignatures;
  const problem = pairingFault(request, PAIRING) ?? (checksSignatures && signatureProblem(turns));
  return problem ? badRequest(problem) : null;
}

export function toolsRejection({ tools }: ApiRequest): Rejection | null {
  const index = tools.findIndex(({ name }) => !/^[a-zA-Z_][\w.:-]{0,127}$/.test(name));
  if (index < 0) return null;
  return badRequest(
    `* GenerateContentRequest.tools[0].function_declarations[${index}].name: Invalid function name. Must start with a ` +
      "letter or an underscore. Must be alphameric (a-z, A-Z, 0-9), underscores (_), dots (.), colons (:), or dashes " +
      "(-), with a maximum length of 128.",
    { setting: "tools" },
  );
}

/** The Developer API also takes the roles that other APIs give to results and to the model. */
const ROLE = /^(user|model|function|tool|assistant|)$/i;

function contentProblem(content: AnyJson, index: number): string | undefined {
  if (!ROLE.test(asText(content.role))) return "Please use a valid role: user, model.";
  for (const [place, part] of listIn(content, "parts").entries()) {
    const result = field(part, "functionResponse");
    const at = `contents[${index}].parts[${place}].function_response`;
    if (result && !result.name) return `* GenerateContentRequest.${at}.name: Name cannot be empty.`;
    if (result && !isRecord(result.response ?? {}))
      return `Invalid value at '${at}.response' (type.googleapis.com/google.protobuf.Struct)`;
  }
  return undefined;
}

/** The other APIs' switches for parallel calls are unknown fields here. */
function unknownSwitch(body: AnyJson): Rejection | null {
  const toolConfig = field(body, "toolConfig");
  const holders = [body, field(body, "generationConfig"), toolConfig, field(toolConfig, "functionCallingConfig")];
  const name = holders
    .flatMap((holder) => Object.keys(isRecord(holder) ? holder : {}))
    .find((key) => /parallel/i.test(key));
  return name ? badRequest(`Invalid JSON payload received. Unknown name "${name}": Cannot find field.`) : null;
}

export const rejection: WireMock["rejection"] = (body, request, _headers, habit) => {
  const contents = listIn(body, "contents");
  if (!contents.length) return badRequest("* GenerateContentRequest.contents: contents is not specified");
  const problem = contents.map(contentProblem).find(Boolean);
  if (problem) return badRequest(problem);
  return unknownSwitch(body) ?? toolsRejection(request) ?? turnsRejection(request, habit);
};

const STATUSES: Record<number, string> = {
  402: "FAILED_PRECONDITION",
  403: "PERMISSION_DENIED",
  404: "NOT_FOUND",
  500: "INTERNAL",
  502: "UNAVAILABLE",
};

export function renderError({ status, message }: Rejection): AnyJson {
  return { error: { code: status, message, status: STATUSES[status] ?? "INVALID_ARGUMENT" } };
}

/** Gives the parts for each call, and for the text. A call comes whole, so one that is cut short has none. */
function pieceParts(reply: MockReply): AnyJson[][] {
  const hasIds = reply.habit !== "missing-ids" && geminiTraits(reply.model).sendsIds;
  const calls = mockCalls(reply, "call").map(({ id, name, input, isCut }, index) => {
    const functionCall = { name, args: input, id: hasIds ? id : undefined };
    return isCut ? [] : [{ functionCall, thoughtSignature: index ? undefined : signatureOf(reply) }];
  });
  return reply.text === null ? calls : [...calls, [{ text: reply.text }]];
}

function response({ usage, model, serial, isTruncated }: MockReply, parts: AnyJson[], isLast: boolean): AnyJson {
  const finishReason = isLast ? (isTruncated ? "MAX_TOKENS" : "STOP") : undefined;
  const output = isLast ? usage.outputTokens : 0;
  return {
    candidates: [{ content: { parts: parts.length ? parts : [{ text: "" }], role: "model" }, finishReason, index: 0 }],
    usageMetadata: {
      promptTokenCount: usage.inputTokens,
      candidatesTokenCount: output,
      totalTokenCount: usage.inputTokens + output,
    },
    modelVersion: model,
    responseId: serial,
  };
}

export function renderBody(reply: MockReply): AnyJson {
  return response(reply, pieceParts(reply).flat(), true);
}

/** Without alt=sse, a stream is one JSON list that arrives item by item. */
export function streamType(url: string): string | undefined {
  return /[?&](\$|%24)?alt=sse/.test(url) ? undefined : "application/json";
}

export function renderStream(reply: MockReply, _request: AnyJson, url?: string): string[] {
  const isList = url !== undefined && streamType(url);
  const chunk = (parts: AnyJson[], isLast: boolean): string => {
    const json = JSON.stringify(response(reply, parts, isLast));
    return isList ? json + (isLast ? "]" : ",\r\n") : `data: ${json}\r\n\r\n`;
  };
  const pieces = pieceParts(reply).map((parts): Piece => ["", parts.length ? chunk(parts, false) : ""]);
  return stages(isList ? "[" : "", pieces, chunk([], true));
}
