// The SDK's tool runner starts all of a response's calls at once. That is right for reads, and lets writes race.
// With --fixed, scheduleTools mends that.
import Anthropic from "@anthropic-ai/sdk";
import { betaTool } from "@anthropic-ai/sdk/helpers/beta/json-schema";
import { scheduleTools } from "abreast/tools";
import { taskFromEnvironment } from "./task.ts";

const task = await taskFromEnvironment();

let tools = task.tools.map(({ name, description = "", input_schema: inputSchema }) =>
  betaTool({ name, description, inputSchema, run: (input) => task.callTool(name, input) }),
);
// The runner tells a tool nothing of its conversation, so a server does this where each one starts.
const conversationId = crypto.randomUUID();
if (process.argv.includes("--fixed"))
  tools = scheduleTools(tools, { writes: task.writeTools, conversation: () => conversationId });

const answer = await new Anthropic().beta.messages.toolRunner({
  model: task.model,
  system: task.system,
  max_tokens: 8192,
  messages: [{ role: "user", content: task.prompt }],
  tools,
});

for (const block of answer.content) if (block.type === "text") console.log(block.text);
