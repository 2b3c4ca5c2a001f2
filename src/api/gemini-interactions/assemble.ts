import { type AnyJson, asText, isRecord, records } from "../../base/json.js";
import { parseArguments } from "../reading.js";
import type { Assembler, Call } from "../wire.js";
import { readCall } from "./read.js";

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
