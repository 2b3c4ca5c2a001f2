import { type AnyJson, isRecord, records } from "../../base/json.js";
import { stopReasonOf } from "../anthropic/mock.js";
import { platformRejection } from "../anthropic/platform.js";
import { isClaude } from "../models.js";
import { badRequest, type Pairing, pairingFault, type Unpaired } from "../rejections.js";
import { mockCalls, type Piece, stages } from "../rendering.js";
import { partsIn } from "../turns.js";
import type { ApiRequest, MockReply, Rejection, WireMock } from "../wire.js";
import { asMessagesRequest } from "./read.js";

/** The mock's side of Converse: what it rejects, and how it writes a response. */

/** A model's id is VENDOR.NAME or an ARN. An inference profile's id has a geography before that. */
const GEOGRAPHY = "(global|us|us-gov|eu|apac|au|ca|in|jp)";
const VENDOR =
  "(ai21|amazon|anthropic|cohere|deepseek|google|meta|minimax|mistral|moonshot(ai)?|nvidia|openai|qwen|writer|xai|zai)";
const BEDROCK_ID = new RegExp(`^(arn:aws[a-z-]*:bedrock:|(${GEOGRAPHY}\\.)?${VENDOR}\\.)`);
const WITHOUT_VENDOR = new RegExp(`^${GEOGRAPHY}\\.[^.]*$`);

export function isBedrockId(model: string): boolean {
  return BEDROCK_ID.test(model);
}

/** The mock takes a model's plain name, because an agent gets that from the scenario, and it has no list of models. */
export function modelRejection(model: string): Rejection | null {
  return WITHOUT_VENDOR.test(model) ? badRequest("The provided model identifier is invalid.") : null;
}

const TOOL_NAME = /^[a-zA-Z0-9_-]{1,64}$/;
const CHOICES = ["auto", "any", "tool"];

const notAnObject = (at: string): string =>
  `The format of the value at ${at} is invalid. Provide a json object for the field and try again.`;

function blockProblem({ text, toolUse, toolResult }: AnyJson, at: string, role: unknown): string | undefined {
  // Some models accept blank text of their own.
  if (text === "" && role === "user")
    return `The text field in the ContentBlock object at ${at} is blank. Add text to the text field, and try again.`;
  if (toolUse && !isRecord(toolUse.input)) return notAnObject(`${at}.toolUse.input`);
  if (!toolResult) return undefined;
  if (!Array.isArray(toolResult.content)) return `The value at ${at}.toolResult.content must be a list.`;
  const items = records(toolResult.content);
  const place = items.findIndex((item) => "json" in item && !isRecord(item.json));
  if (place >= 0) return notAnObject(`${at}.toolResult.content.${place}.json`);
  const isEmptyFailure = toolResult.status === "error" && items.every((item) => item.text === "");
  return isEmptyFailure
    ? `The content field at ${at}.toolResult cannot be empty when status value is error.`
    : undefined;
}

function shapeProblem(body: AnyJson): string | undefined {
  const messages = records(body.messages);
  // A prompt that Bedrock stores has its own messages.
  if (!messages.length && !body.promptVariables) return "A conversation must start with a user message.";
  for (const [index, { role, content }] of messages.entries()) {
    if (!Array.isArray(content)) return `The value at messages.${index}.content must be a list.`;
    for (const [place, block] of records(content).entries()) {
      const problem = blockProblem(block, `messages.${index}.content.${place}`, role);
      if (problem) return problem;
    }
  }
  return undefined;
}

function toolsProblem({ toolConfig }: AnyJson, { tools, turns }: ApiRequest): string | undefined {
  if (!toolConfig && partsIn(turns).some(({ type }) => type === "call" || type === "result"))
    return "The toolConfig field must be defined when using toolUse and toolResult content blocks.";
  const odd = tools.find(({ name }) => !TOOL_NAME.test(name));
  return toolConfig?.tools && odd
    ? `Value '${odd.name}' at 'toolSpec.name' failed to satisfy constraint: Member must satisfy regular expression pattern: ${TOOL_NAME.source}`
    : undefined;
}

const tooManyResults = ({ turn }: Unpaired): string =>
  `The number of toolResult blocks at messages.${turn}.content exceeds the number of toolUse blocks of previous turn.`;

const PAIRING: Pairing<string> = {
  due: "in one message",
  unanswered: ({ turn }, ids) =>
    `Expected toolResult blocks at messages.${turn}.content for the following Ids: ${ids.join(", ")}`,
  unasked: tooManyResults,
  answeredTwice: tooManyResults,
  reusedId: ({ turn }) => `The toolUse blocks at messages.${turn}.content contain duplicate Ids.`,
};

function choiceProblem({ toolConfig, additionalModelRequestFields: own }: AnyJson): string | undefined {
  if (!toolConfig?.toolChoice) return undefined;
  const [kind = ""] = Object.keys(toolConfig.toolChoice);
  if (!CHOICES.includes(kind)) return `toolConfig.toolChoice must set one of ${CHOICES.join(", ")}.`;
  return own?.tool_choice?.type
    ? `The additional field tool_choice/type conflicts with the existing field toolConfig.toolChoice.${kind}. Remove tool_choice/type and try again.`
    : undefined;
}

/** Bedrock translates a request for Claude, which then makes its own checks. */
function claudeRejection(body: AnyJson, request: ApiRequest): Rejection | null {
  if (!isClaude(request.model)) return null;
  const { model, max_tokens = Number.MAX_SAFE_INTEGER, ...fields } = asMessagesRequest(body, request.model);
  const rejection = platformRejection({ anthropic_version: "bedrock-2023-05-31", max_tokens, ...fields }, request, {});
  return rejection && { ...rejection, message: `The model returned the following errors: ${rejection.message}` };
}

export const rejection: WireMock["rejection"] = (body, request) => {
  const problem = shapeProblem(body) ?? toolsProblem(body, request) ?? pairingFault(request, PAIRING);
  const choice = choiceProblem(body);
  if (problem) return badRequest(problem);
  if (choice) return badRequest(choice, { setting: "tool_choice" });
  return modelRejection(request.model) ?? claudeRejection(body, request);
};

const ERROR_TYPES: Record<number, string> = {
  402: "ServiceQuotaExceededException",
  403: "AccessDeniedException",
  404: "ResourceNotFoundException",
  500: "InternalServerException",
  502: "InternalServerException",
};

/** The SDKs take an error's class from the header. */
export const errors: Pick<WireMock, "renderError" | "errorHeaders"> = {
  renderError: ({ message }) => ({ message }),
  errorHeaders: ({ status }) => ({ "x-amzn-errortype": ERROR_TYPES[status] ?? "ValidationException" }),
};

function metadata({ usage }: MockReply): AnyJson {
  const { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens, cacheWrite1hTokens } = usage;
  const written = [
    { ttl: "1h", inputTokens: cacheWrite1hTokens },
    { ttl: "5m", inputTokens: cacheWriteTokens - cacheWrite1hTokens },
  ];
  return {
    usage: {
      inputTokens: inputTokens - cacheReadTokens - cacheWriteTokens,
      outputTokens,
      totalTokens: inputTokens + outputTokens,
      cacheReadInputTokens: cacheReadTokens,
      cacheWriteInputTokens: cacheWriteTokens,
      cacheDetails: cacheWriteTokens ? written.filter((each) => each.inputTokens) : undefined,
    },
    metrics: { latencyMs: 0 },
  };
}

export function renderBody(reply: MockReply): AnyJson {
  const { thinking, text } = reply;
  const content = [
    ...(thinking ? [{ reasoningContent: { reasoningText: { text: "", signature: thinking } } }] : []),
    ...(text === null ? [] : [{ text }]),
    ...mockCalls(reply, "tooluse").map(({ id, name, input, isCut }) => ({
      toolUse: { toolUseId: id, name, input: isCut ? {} : input },
    })),
  ];
  return { output: { message: { role: "assistant", content } }, stopReason: stopReasonOf(reply), ...metadata(reply) };
}

const event = (name: string, payload: AnyJson): string => `data: ${JSON.stringify({ [name]: payload })}\n\n`;

export function renderStream(reply: MockReply): string[] {
  let blocks = 0;
  const block = (start: AnyJson, ...deltas: AnyJson[]): Piece => {
    const contentBlockIndex = blocks++;
    const middle = deltas.map((delta) => event("contentBlockDelta", { contentBlockIndex, delta })).join("");
    return [
      start ? event("contentBlockStart", { contentBlockIndex, start }) : "",
      middle + event("contentBlockStop", { contentBlockIndex }),
    ];
  };
  let head = event("messageStart", { role: "assistant" });
  if (reply.thinking)
    head += block(null, { reasoningContent: { text: "" } }, { reasoningContent: { signature: reply.thinking } })[1];
  const pieces = mockCalls(reply, "tooluse").map(({ id, name, json }) =>
    block({ toolUse: { toolUseId: id, name } }, { toolUse: { input: json } }),
  );
  if (reply.text !== null) pieces.push(block(null, { text: reply.text }));
  const tail = event("messageStop", { stopReason: stopReasonOf(reply) }) + event("metadata", metadata(reply));
  return stages(head, pieces, tail);
}
