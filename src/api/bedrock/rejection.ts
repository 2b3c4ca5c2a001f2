import { type AnyJson, isRecord, records } from "../../base/json.js";
import { platformRejection } from "../anthropic/platform.js";
import { isClaude } from "../models.js";
import { badRequest, type Pairing, pairingFault, type Unpaired } from "../rejections.js";
import { partsIn } from "../turns.js";
import type { ApiRequest, Rejection, WireMock } from "../wire.js";
import { asMessagesRequest } from "./as-messages.js";
import { modelRejection } from "./model-id.js";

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
