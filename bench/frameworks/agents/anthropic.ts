import { parseArgs } from "node:util";
import Anthropic from "@anthropic-ai/sdk";
import { betaTool } from "@anthropic-ai/sdk/helpers/beta/json-schema";
import { taskFromEnvironment } from "../../../examples/task.ts";

const { callTool, tools: definitions, model, prompt, system } = await taskFromEnvironment();

const { values: flags } = parseArgs({ options: { "no-thread": { type: "boolean" }, eager: { type: "boolean" } } });

const tools = definitions.map(({ name, description = "", input_schema }) =>
  betaTool({ name, description, inputSchema: input_schema, run: (input) => callTool(name, input) }),
);

await new Anthropic({ openTelemetry: false }).beta.messages.toolRunner({
  model,
  max_tokens: 8192,
  system,
  tools,
  messages: [{ role: "user", content: prompt }],
  ...(flags["no-thread"] && { thread: false }),
  ...(flags.eager && { stream: true, runToolsEagerly: true }),
});
