import { type AnyJson, asCount, asText, isRecord, records } from "../../base/json.js";
import { errorMessage } from "../errors.js";
import { FIXED_SETTINGS, listIn, modelName, readChoice, readResult, usageFrom } from "../gemini/read.js";
import { geminiTraits } from "../models.js";
import { normalReply, parseArguments, textOf, textParts } from "../reading.js";
import { addToTurn, partsIn } from "../turns.js";
import type { ApiRequest, Assembler, Call, Part, Reply, Stop, Turn } from "../wire.js";

/** Reads the requests, responses and streams of the Interactions API. */

function readCall(step: AnyJson): Call {
  return { id: asText(step.id), name: asText(step.name), input: parseArguments(step.arguments) };
}

function partsOfStep(step: AnyJson): Part[] {
  if (step.type === "function_call") return [{ type: "call", ...readCall(step) }];
  if (step.type === "thought") return [{ type: "thinking", text: "", signature: asText(step.signature) }];
  if (step.type !== "function_result") return textParts([step]);
  const { content, isError } = readResult(step.result, step.name);
  return [{ type: "result", id: asText(step.call_id), content, isError: isError || step.is_error === true }];
}

const USER_STEP = /^(user_input|function_result|text|image|audio|video|document)$/;

/** An input is a text, pieces of content, or steps. A step may hold content, and results may stand among that. */
function readSteps(steps: unknown): Turn[] {
  const turns: Turn[] = [];
  for (const step of typeof steps === "string" ? [{ type: "text", text: steps }] : listIn({ steps }, "steps")) {
    const { type, role, content } = step;
    const isFromUser = role ? role === "user" : USER_STEP.test(asText(type));
    const parts = typeof content === "string" ? textParts(content) : records(content ?? [step]).flatMap(partsOfStep);
    addToTurn(turns, isFromUser ? "user" : "assistant", parts);
  }
  return turns;
}

export function readRequest(body: AnyJson): ApiRequest {
  const model = modelName(body.model ?? body.agent);
  const choice = body.generation_config?.tool_choice;
  const { mode = choice, tools: allowed } = choice?.allowed_tools ?? {};
  const format = listIn(body, "response_format").find(({ mime_type }) => mime_type === "application/json");
  const after = asText(body.previous_interaction_id);
  return {
    ...FIXED_SETTINGS,
    ...readChoice(asText(mode).toUpperCase(), allowed),
    api: "gemini-interactions",
    model,
    stream: body.stream === true,
    system: textOf(body.system_instruction),
    tools: records(body.tools)
      .filter(({ type }) => type === "function")
      .map(({ name, description, parameters }) => ({
        name: asText(name),
        description: asText(description) || undefined,
        input_schema: isRecord(parameters) ? parameters : undefined,
      })),
    answerSchema: format && (isRecord(format.schema) ? format.schema : { type: "object" }),
    maxTokens: asCount(body.generation_config?.max_output_tokens),
    thinks: geminiTraits(model).thinks,
    turns: readSteps(body.input),
    // The server keeps the steps, but each request must give its own tools and system prompt.
    serverHistory: after ? { after } : null,
    isStored: body.store !== false,
  };
}

const STOPS = new Map<unknown, Stop>([
  ["incomplete", "truncated"],
  ["requires_continuation", "pause"],
  ["queued", "pause"],
  ["in_progress", "pause"],
]);

const COUNTS = ["input", "cached", "output", "thought", "tool_use"];

export function readReply(body: AnyJson): Reply {
  const { status } = body;
  const counts = COUNTS.map((name) => body.usage?.[`total_${name}_tokens`]);
  const parts = partsIn(readSteps(records(body.steps)).filter(({ role }) => role === "assistant"));
  const usage = usageFrom(counts, asText(body.service_tier));
  const reply = normalReply({ id: body.id, model: modelName(body.model) }, parts, usage);
  const error = body.error ?? records(body.errors)[0];
  if (body.error || status === "failed") return { ...reply, stop: "cut", detail: errorMessage(error ?? status) };
  if (status === "completed" || status === "requires_action") return reply;
  return { ...reply, stop: STOPS.get(status) ?? "error", detail: `status ${status}` };
}

function addDelta(step: AnyJson, delta: AnyJson): void {
  if (delta.type === "arguments_delta") step.arguments = asText(step.arguments) + asText(delta.arguments);
  else if (delta.type === "thought_signature") step.signature = delta.signature;
  else if (delta.type === "thought_summary") step.summary = [...records(step.summary), delta.content];
  else if (step.type !== "model_output") Object.assign(step, delta, { type: step.type });
  else {
    const last = step.content.at(-1);
    if (delta.type === "text" && last?.type === "text") last.text = asText(last.text) + asText(delta.text);
    else if (delta.type !== "text_annotation_delta") step.content.push({ ...delta });
  }
}

export function assemble(onCall?: (call: Call) => void): Assembler {
  const interaction: AnyJson = {};
  const steps = new Map<unknown, AnyJson>();
  let isComplete = false;
  return {
    push(event) {
      const step = steps.get(event.index);
      if (event.error) interaction.error = event.error;
      else if (isRecord(event.interaction)) {
        Object.assign(interaction, event.interaction);
        isComplete ||= event.event_type === "interaction.completed";
      } else if (event.event_type === "step.start" && isRecord(event.step)) {
        const started = structuredClone(event.step);
        if (started.type === "model_output") started.content = records(started.content);
        steps.set(event.index, started);
      } else if (step && isRecord(event.delta)) addDelta(step, event.delta);
      else if (event.event_type === "step.stop" && step?.type === "function_call") {
        step.arguments = parseArguments(step.arguments);
        if (isRecord(step.arguments)) onCall?.(readCall(step));
      }
    },
    finish: () => ({
      body: { ...interaction, steps: steps.size ? [...steps.values()] : interaction.steps },
      isComplete,
    }),
  };
}
