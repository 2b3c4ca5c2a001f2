import { isRecord, type Loose } from "../../base/json.js";
import { missingParameter, settingsRefusal } from "../openai.js";
import { badRequest, partsIn } from "../shared.js";
import type { ApiRequest, Part, Refusal, Wire } from "../wire.js";

/** The mock's first call after a reasoning item carries that item's serial, so the pair can be checked with no memory. */
const CALL_AFTER_REASONING = /^fc_(mock\w*)_r$/;

function historyProblem(parts: Part[]): string | null {
  const asked = new Set<string>();
  const unanswered = new Set<string>();
  for (const [index, part] of parts.entries()) {
    if (part.type === "call") {
      asked.add(part.id);
      unanswered.add(part.id);
      const serial = CALL_AFTER_REASONING.exec(part.item ?? "")?.[1];
      if (serial && parts[index - 1]?.item !== `rs_${serial}`) {
        return `Item '${part.item}' of type 'function_call' was provided without its required 'reasoning' item: 'rs_${serial}'.`;
      }
    } else if (part.type === "result") {
      if (!asked.has(part.id)) return `No tool call found for function call output with call_id ${part.id}.`;
      unanswered.delete(part.id);
    } else if (part.type === "reference") return `Item with id '${part.item}' not found.`;
  }
  const [first] = unanswered;
  return first === undefined ? null : `No tool output found for function call ${first}.`;
}

export const refusal: Wire["refusal"] = (body: Loose, request: ApiRequest): Refusal | null => {
  if (!request.turns.length) return missingParameter("input");
  if (body.previous_response_id && body.conversation) {
    return badRequest("'previous_response_id' cannot be used together with 'conversation'.", { param: "conversation" });
  }
  if (Array.isArray(body.tools)) {
    const index = body.tools.findIndex((tool: Loose) => tool?.type === "function" && !tool.name);
    if (index >= 0) return missingParameter(`tools[${index}].name`);
  }
  if (isRecord(body.tool_choice) && body.tool_choice.type === "function" && !body.tool_choice.name) {
    return missingParameter("tool_choice.name");
  }
  const history = historyProblem(partsIn(request.turns));
  return settingsRefusal(body, request) ?? (history ? badRequest(history, { param: "input" }) : null);
};

export const heldRefusal: Wire["heldRefusal"] = (id, problem) =>
  problem === "unknown"
    ? badRequest(`Previous response with id '${id}' not found.`, {
        param: "previous_response_id",
        code: "previous_response_not_found",
      })
    : null;
