import { type AnyJson, records } from "../../base/json.js";
import { invalidResult, missingParameter, settingsRejection, toolNameRejection } from "../openai/rejection.js";
import { badRequest, isResultContent, pairingFault } from "../rejections.js";
import { isAsyncCall } from "../tools-on-offer.js";
import { partsIn } from "../turns.js";
import type { ApiRequest, Rejection, WireMock } from "../wire.js";

/** The id of the mock's first call after a reasoning item has that item's serial, so this check needs no state. */
const CALL_AFTER_REASONING = /^fc_(mock\w*)_r$/;

function historyProblem(request: ApiRequest): string | undefined {
  const parts = partsIn(request.turns);
  for (const [index, { type, item = "" }] of parts.entries()) {
    if (type === "reference") return `Item with id '${item}' not found.`;
    const serial = CALL_AFTER_REASONING.exec(item)?.[1];
    if (serial && parts[index - 1]?.item !== `rs_${serial}`)
      return `Item '${item}' of type 'function_call' was provided without its required 'reasoning' item: 'rs_${serial}'.`;
  }
  return pairingFault(request, {
    due: "in the end",
    mayWait: (call) => isAsyncCall(call, request),
    unanswered: (_, [id]) => `No tool output found for function call ${id}.`,
    unasked: ({ id }) => `No tool call found for function call output with call_id ${id}.`,
  });
}

function itemRejection(input: unknown): Rejection | null {
  for (const [index, { type, output, tools }] of records(input).entries()) {
    const isOutput = type === "function_call_output" || type === "custom_tool_call_output";
    if (isOutput && !isResultContent(output)) return invalidResult(`input[${index}].output`);
    const badName = type === "additional_tools" && toolNameRejection(tools, `input[${index}].tools`);
    if (badName) return badName;
  }
  return null;
}

export const rejection: WireMock["rejection"] = (body, request) => {
  if (!request.turns.length) return missingParameter("input");
  if (body.previous_response_id && body.conversation) {
    return badRequest("'previous_response_id' cannot be used together with 'conversation'.", { param: "conversation" });
  }
  const isUnnamed = (tool: AnyJson): boolean => tool?.type === "function" && !tool.name;
  const unnamed = Array.isArray(body.tools) ? body.tools.findIndex(isUnnamed) : -1;
  if (unnamed >= 0) return missingParameter(`tools[${unnamed}].name`);
  if (isUnnamed(body.tool_choice)) return missingParameter("tool_choice.name");
  const problem = historyProblem(request);
  const rejection = settingsRejection(body, request) ?? itemRejection(body.input);
  return rejection ?? (problem ? badRequest(problem, { param: "input" }) : null);
};

export const historyRejection: WireMock["historyRejection"] = (id, problem) => {
  const details = { param: "previous_response_id", code: "previous_response_not_found" };
  return problem === "unknown" ? badRequest(`Previous response with id '${id}' not found.`, details) : null;
};
