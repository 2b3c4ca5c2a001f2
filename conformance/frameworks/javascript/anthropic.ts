import { randomUUID } from "node:crypto";
import Anthropic from "@anthropic-ai/sdk";
import { betaTool } from "@anthropic-ai/sdk/helpers/beta/json-schema";
import type { Loop } from "./loop.ts";

export const loop: Loop = ({ tools: definitions, callTool, fix, hook, model, prompt, system, mode }) => {
  const own = definitions.map(({ name, description = "", input_schema: inputSchema }) =>
    betaTool({ name, description, inputSchema, run: (input) => callTool(name, input) }),
  );
  // The runner has no hook, so an app wraps its tools.
  const hooked = (tool: (typeof own)[number]): typeof tool =>
    hook ? { ...tool, run: (...args) => hook().then(() => tool.run(...args)) } : tool;
  const shared = mode === "unnamed" ? fix(own) : undefined;
  const streaming = mode ? { stream: true, runToolsEagerly: mode === "eager" } : {};
  const { messages } = new Anthropic({ openTelemetry: false }).beta;
  return (signal) => {
    // The runner tells a tool nothing of its conversation.
    const conversationId = randomUUID();
    const tools = (shared ?? fix(own, { conversation: () => conversationId })).map(hooked);
    return messages
      .toolRunner(
        { model, max_tokens: 8192, system, tools, messages: [{ role: "user", content: prompt }], ...streaming },
        { signal },
      )
      .runUntilDone();
  };
};
