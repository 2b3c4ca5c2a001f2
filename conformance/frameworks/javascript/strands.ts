import { Agent, BeforeToolCallEvent, tool } from "@strands-agents/sdk";
import { AnthropicModel } from "@strands-agents/sdk/models/anthropic";
import type { Loop } from "./loop.ts";

export const loop: Loop = ({ tools: definitions, callTool, fix, hook, model, prompt, system }) => {
  const tools = fix(
    definitions.map(({ name, description, input_schema: inputSchema }) =>
      tool({ name, description: description || name, inputSchema, callback: (input) => callTool(name, input) }),
    ),
  );
  const claude = new AnthropicModel({ modelId: model, maxTokens: 8192 });
  return (cancelSignal) => {
    const agent = new Agent({ model: claude, systemPrompt: system, tools, printer: false });
    if (hook) agent.addHook(BeforeToolCallEvent, hook);
    return agent.invoke(prompt, { cancelSignal });
  };
};
