import { anthropic } from "@ai-sdk/anthropic";
import { Agent, type ToolsInput } from "@mastra/core/agent";
import { createTool } from "@mastra/core/tools";
import { jsonSchema, tool } from "ai";
import type { Loop } from "./loop.ts";

export const loop: Loop = ({ tools: definitions, callTool, fix, hook, model, prompt, system, mode }) => {
  const tools = fix(
    Object.fromEntries(
      definitions.map(({ name: id, description = "", input_schema: inputSchema }) => [
        id,
        mode === "ai-tools"
          ? tool({ description, inputSchema: jsonSchema(inputSchema), execute: (input) => callTool(id, input) })
          : createTool({
              id,
              description,
              inputSchema,
              execute: (input) => callTool(id, input),
            }),
      ]),
    ),
  );
  const instructions = system ?? "Help the user.";
  const agent = new Agent({
    id: "assistant",
    name: "Assistant",
    instructions,
    model: anthropic(model),
    // Mastra runs the tools of this version of the AI SDK, but has the types of an earlier one.
    tools: tools as ToolsInput,
    hooks: { beforeToolCall: hook },
  });
  return async (abortSignal) => {
    const options = { maxSteps: 50, abortSignal };
    return mode === "stream" ? (await agent.stream(prompt, options)).text : agent.generate(prompt, options);
  };
};
