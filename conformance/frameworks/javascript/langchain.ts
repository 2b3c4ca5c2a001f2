import { ChatAnthropic } from "@langchain/anthropic";
import { END, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { createAgent, createMiddleware, ToolMessage, tool } from "langchain";
import type { Loop } from "./loop.ts";

export const loop: Loop = ({ tools: definitions, callTool, fix, hook, model, prompt, system, mode }) => {
  const tools = fix(
    definitions.map(({ name, description = "", input_schema: schema }) =>
      tool((input) => callTool(name, input), { name, description, schema }),
    ),
  );
  const chat = new ChatAnthropic({ model, maxTokens: 8192 });
  if (mode !== "graph") {
    const hooked = createMiddleware({
      name: "hook",
      async wrapToolCall(request, handler) {
        await hook?.();
        try {
          return await handler(request);
        } catch (error) {
          // Once there is middleware, an error that it lets through ends the run.
          return new ToolMessage({ status: "error", content: String(error), tool_call_id: request.toolCall.id ?? "" });
        }
      },
    });
    const agent = createAgent({ model: chat, systemPrompt: system, tools, middleware: hook ? [hooked] : [] });
    return async (signal) =>
      mode === "stream"
        ? (await agent.stream({ messages: prompt }, { signal, streamMode: "messages" })).pipeTo(new WritableStream())
        : agent.invoke({ messages: prompt }, { signal });
  }

  const graph = new StateGraph(MessagesAnnotation)
    .addNode("agent", async ({ messages }) => ({ messages: [await chat.bindTools(tools).invoke(messages)] }))
    .addNode("tools", new ToolNode(tools))
    .addEdge(START, "agent")
    .addConditionalEdges("agent", toolsCondition, ["tools", END])
    .addEdge("tools", "agent")
    .compile();
  const instructions = system ? [{ role: "system", content: system }] : [];
  return (signal) => graph.invoke({ messages: [...instructions, { role: "user", content: prompt }] }, { signal });
};
