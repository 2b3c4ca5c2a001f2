import { anthropic } from "@ai-sdk/anthropic";
import { openai } from "@ai-sdk/openai";
import { generateText, isStepCount, jsonSchema, streamText, tool } from "ai";
import type { Loop } from "./loop.ts";

export const loop: Loop = ({ tools: definitions, callTool, fix, hook, model, prompt, system, mode }) => {
  const tools = fix(
    Object.fromEntries(
      definitions.map(({ name, description = "", input_schema }) => [
        name,
        tool({
          description,
          inputSchema: jsonSchema(input_schema),
          execute: (input) => callTool(name, input),
        }),
      ]),
    ),
  );
  const settings = {
    model: mode === "stream" ? openai.chat(model) : anthropic(model),
    instructions: system,
    messages: [{ role: "user" as const, content: prompt }],
    tools,
    onToolExecutionStart: hook,
    stopWhen: isStepCount(50),
    telemetry: { isEnabled: false },
  };
  return async (abortSignal) =>
    mode === "stream" ? streamText({ ...settings, abortSignal }).text : generateText({ ...settings, abortSignal });
};
