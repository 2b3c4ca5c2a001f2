import { parseArgs } from "node:util";
import { anthropic } from "@ai-sdk/anthropic";
import { openai } from "@ai-sdk/openai";
import { generateText, isStepCount, jsonSchema, type LanguageModel, streamText, tool } from "ai";
import { taskFromEnvironment } from "../../../examples/task.ts";

const { callTool, tools: definitions, model, prompt, system } = await taskFromEnvironment();

const { values: flags } = parseArgs({
  options: { api: { type: "string", default: "anthropic" }, stream: { type: "boolean" }, limit: { type: "string" } },
});

const providers: Record<string, (model: string) => LanguageModel> = {
  anthropic,
  responses: openai.responses,
  chat: openai.chat,
};
const provider = providers[flags.api];
if (!provider) throw new Error(`--api is ${flags.api}. Give one of ${Object.keys(providers).join(", ")}.`);

const settings = {
  model: provider(model),
  instructions: system,
  prompt,
  tools: Object.fromEntries(
    definitions.map(({ name, description = "", input_schema }) => [
      name,
      tool({ description, inputSchema: jsonSchema(input_schema), execute: (input) => callTool(name, input) }),
    ]),
  ),
  stopWhen: isStepCount(50),
  toolCallConcurrency: flags.limit ? Number(flags.limit) : undefined,
  telemetry: { isEnabled: false },
};

await (flags.stream ? streamText(settings).text : generateText(settings));
