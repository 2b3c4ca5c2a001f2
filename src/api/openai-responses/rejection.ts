import { type AnyJson, records } from "../../base/json.js";
import { invalidResult, missingParameter, settingsRejection, toolNameRejection } from "../openai/rejection.js";
import { badRequest, isResultContent } from "../rejections.js";
import { isAsyncCall } from "../tools-on-offer.js";
import { partsIn } from "../turns.js";
import type { ApiRequest, Call, Rejection, WireMock } from "../wire.js";

/** The id of the mock's first call after a reasoning item has that item's serial, so this check needs no state. */
const CALL_AFTER_REASONING = /^fc_(mock\w*)_r$/;

function pairingProblem(request: ApiRequest): string | null {
  const parts = partsIn(request.turns);
  const asked = new Set<string>();
  const unanswered = new Map<string, Call>();
  for (const [index, part] of parts.entries()) {
    if (part.type === "call") {
      asked.add(part.id);
      unanswered.set(part.id, part);
      const serial = CALL_AFTER_REASONING.exec(part.item ?? "")?.[1];
      if (serial && parts[index - 1]?.item !== `rs_${serial}`) {
        return `Item '${part.item}' of type 'function_call' was provided without its required 'reasoning' item: 'rs_${serial}'.`;
      }
    } else if (part.type === "result") {
      if (!asked.has(part.id)) return `No tool call found for function call output with call_id ${part.id}.`;
      unanswered.delete(part.id);
    } else if (part.type === "reference") return `Item with id '${part.item}' not found.`;
  }
  const first = [...unanswered.values()].find((call) => !isAsyncCall(call, request));
  return first ? `No tool output found for function call ${first.id}.` : null;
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
  const pairing = pairingProblem(request);
  const pairingRejection = pairing ? badRequest(pairing, { param: "input" }) : null;
  return settingsRejection(body, request) ?? itemRejection(body.input) ?? pairingRejection;
};

export const historyRejection: WireMock["historyRejection"] = (id, problem) => {
  const details = { param: "previous_response_id", code: "previous_response_not_found" };
  return problem === "unknown" ? badRequest(`Previous response with id '${id}' not found.`, details) : null;
};
