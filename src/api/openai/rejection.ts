import { type AnyJson, records } from "../../base/json.js";
import { rejectsNoEffort } from "../models.js";
import { badRequest } from "../rejections.js";
import { toolsOnOffer } from "../tools-on-offer.js";
import type { ApiRequest, Rejection } from "../wire.js";
import { fieldsOf, isClientTool } from "./read.js";

/** The rules for a request that Chat Completions and Responses have in common. */

export function missingParameter(param: string): Rejection {
  return badRequest(`Missing required parameter: '${param}'.`, { param, code: "missing_required_parameter" });
}

/** `param` is the path of the result's content in the request. */
export function invalidResult(param: string): Rejection {
  const message = `Invalid type for '${param}': expected one of a string or array of content parts.`;
  return badRequest(message, { param, code: "invalid_type" });
}

const TOOL_NAME = /^[a-zA-Z0-9_-]+$/;

/** `path` is the path of the list in the request. */
export function toolNameRejection(list: unknown, path: string): Rejection | null {
  for (const [index, entry] of records(list).entries()) {
    const inner = entry.type === "namespace" && toolNameRejection(entry.tools, `${path}[${index}].tools`);
    if (inner) return inner;
    const { name } = fieldsOf(entry);
    if (!isClientTool(entry) || typeof name !== "string" || TOOL_NAME.test(name)) continue;
    const param = `${path}[${index}]${fieldsOf(entry) === entry ? "" : `.${entry.type}`}.name`;
    const message = `Invalid '${param}': string does not match pattern. Expected a string that matches the pattern '${TOOL_NAME.source}'.`;
    return badRequest(message, { param, code: "invalid_value" });
  }
  return null;
}

export function settingsRejection(body: AnyJson, request: ApiRequest): Rejection | null {
  const { model, toolChoice } = request;
  if (!model) return missingParameter("model");
  if (body.disable_parallel_tool_use !== undefined) {
    const param = "disable_parallel_tool_use";
    return badRequest(`Unknown parameter: '${param}'.`, { param, code: "unknown_parameter" });
  }
  if ((body.reasoning?.effort ?? body.reasoning_effort) === "none" && rejectsNoEffort(model)) {
    const param = body.reasoning ? "reasoning.effort" : "reasoning_effort";
    const message = `Unsupported value: 'none' is not supported with the '${model}' model.`;
    return badRequest(message, { param, code: "unsupported_value", setting: "effort" });
  }
  const choice = body.tool_choice;
  if (typeof choice === "string" && !["none", "auto", "required"].includes(choice)) {
    const message = `Invalid value: '${choice}'. Supported values are: 'none', 'auto', and 'required'.`;
    return badRequest(message, { param: "tool_choice", code: "invalid_value" });
  }
  if (typeof toolChoice !== "string" && !toolsOnOffer(request).some((tool) => tool.name === toolChoice.tool)) {
    return badRequest(`Tool choice '${toolChoice.tool}' not found in 'tools' parameter.`, { param: "tool_choice" });
  }
  return toolNameRejection(body.tools, "tools");
}
