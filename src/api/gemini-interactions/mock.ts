import type { AnyJson } from "../../base/json.js";
import { signatureOf, toolsRejection, turnsRejection } from "../gemini/mock.js";
import { badRequest } from "../rejections.js";
import { mockCalls, type Piece, stages } from "../rendering.js";
import { partsIn, partsOf } from "../turns.js";
import type { ApiRequest, MockReply, Rejection, WireMock } from "../wire.js";

/**
 * The mock's side of the Interactions API: what it rejects, and how it writes a response.
 * No recording shows how this API words its refusals, so they are generateContent's wherever it has the rule.
 */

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

export function renderError({ status, message }: Rejection): AnyJson {
  return { error: { code: status >= 500 ? "api_error" : status === 404 ? "not_found" : "invalid_request", message } };
}

function envelope({ serial, model, usage, calls, isTruncated }: MockReply): AnyJson {
  return {
    id: `v1_${serial}`,
    object: "interaction",
    model,
    status: isTruncated ? "incomplete" : calls.length ? "requires_action" : "completed",
    usage: {
      total_input_tokens: usage.inputTokens,
      total_cached_tokens: 0,
      total_output_tokens: usage.outputTokens,
      total_thought_tokens: 0,
      total_tool_use_tokens: 0,
      total_tokens: usage.inputTokens + usage.outputTokens,
    },
  };
}

export function renderBody(reply: MockReply): AnyJson {
  const signature = signatureOf(reply);
  const steps: AnyJson[] = signature ? [{ type: "thought", signature }] : [];
  for (const { id, name, input, isCut } of mockCalls(reply, "call"))
    if (!isCut) steps.push({ type: "function_call", id, name, arguments: input });
  if (reply.text !== null) steps.push({ type: "model_output", content: [{ type: "text", text: reply.text }] });
  return { ...envelope(reply), steps };
}

const frame = (event_type: string, fields: AnyJson): string =>
  `event: ${event_type}\ndata: ${JSON.stringify({ event_type, ...fields })}\n\n`;

export function renderStream(reply: MockReply): string[] {
  let index = 0;
  const piece = (step: AnyJson, delta: AnyJson): Piece => [
    frame("step.start", { index, step }),
    frame("step.delta", { index, delta }) + frame("step.stop", { index: index++ }),
  ];
  const [interaction, signature] = [envelope(reply), signatureOf(reply)];
  let head = frame("interaction.created", { interaction: { ...interaction, status: "in_progress", usage: undefined } });
  if (signature) head += piece({ type: "thought" }, { type: "thought_signature", signature }).join("");
  const pieces = mockCalls(reply, "call").map(
    ({ id, name, input, isCut }): Piece =>
      isCut
        ? ["", ""]
        : piece(
            { type: "function_call", id, name, arguments: {} },
            { type: "arguments_delta", arguments: JSON.stringify(input) },
          ),
  );
  if (reply.text !== null) pieces.push(piece({ type: "model_output" }, { type: "text", text: reply.text }));
  return stages(head, pieces, `${frame("interaction.completed", { interaction })}event: done\ndata: [DONE]\n\n`);
}
