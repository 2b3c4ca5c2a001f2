import { ChatAnthropic } from "@langchain/anthropic";
import { tool } from "@langchain/core/tools";
import { END, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { taskFromEnvironment } from "../../../examples/task.ts";

const { callTool, tools: definitions, model, prompt, system } = await taskFromEnvironment();

// LangChain has no option to turn tracing off: any one of these variables turns it on.
for (const name of Object.keys(process.env)) if (/^LANG(SMITH|CHAIN)_/.test(name)) delete process.env[name];

const tools = definitions.map(({ name, description = "", input_schema }) =>
  tool((input) => callTool(name, input), { name, description, schema: input_schema }),
);
const chat = new ChatAnthropic({ model, maxTokens: 8192 }).bindTools(tools);

const graph = new StateGraph(MessagesAnnotation)
  .addNode("agent", async ({ messages }) => ({ messages: [await chat.invoke(messages)] }))
  .addNode("tools", new ToolNode(tools))
  .addEdge(START, "agent")
  .addConditionalEdges("agent", toolsCondition, ["tools", END])
  .addEdge("tools", "agent")
  .compile();

await graph.invoke({
  messages: [...(system ? [{ role: "system", content: system }] : []), { role: "user", content: prompt }],
});
