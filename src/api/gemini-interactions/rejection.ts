import { toolsRejection, turnsRejection } from "../gemini/shared-rules.js";
import { badRequest } from "../rejections.js";
import { partsIn, partsOf } from "../turns.js";
import type { ApiRequest, Rejection, WireMock } from "../wire.js";

/** No recording shows how this API words its refusals, so they are generateContent's wherever it has the rule. */

function unknownCall({ turns }: ApiRequest): Rejection | null {
  const parts = partsIn(turns);
  const ids = new Set(partsOf(parts, "call").map(({ id }) => id));
  const stray = partsOf(parts, "result").find(({ id }) => !ids.has(id));
  return stray ? badRequest(`No function_call has the call_id '${stray.id}' of this function_result.`) : null;
}

export const rejection: WireMock["rejection"] = (_body, request, _headers, habit) => {
  if (!request.model) return badRequest("Provide a 'model' or 'agent' parameter.");
  if (!request.turns.length) return badRequest("Missing input.");
  return toolsRejection(request) ?? unknownCall(request) ?? turnsRejection(request, habit);
};

export const historyRejection: WireMock["historyRejection"] = (id, problem) =>
  problem === "unknown" ? { status: 404, message: `The previous interaction '${id}' was not found.` } : null;
