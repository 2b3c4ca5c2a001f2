import { type AnyJson, asText, field, isRecord } from "../../base/json.js";
import { badRequest } from "../rejections.js";
import type { Rejection, WireMock } from "../wire.js";
import { listIn } from "./fields.js";
import { toolsRejection, turnsRejection } from "./shared-rules.js";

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
