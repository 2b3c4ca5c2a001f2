// node call-styles.ts anthropic|openai script|async [stream]
// The AI SDK with programmatic or async tools, which it gets from abreast.
import { anthropic, forwardAnthropicContainerIdFromLastStep } from "@ai-sdk/anthropic";
import { openai } from "@ai-sdk/openai";
import { generateText, isStepCount, jsonSchema, streamText, tool } from "ai";
import type { AnyJson } from "../../../src/base/json.ts";

const [provider = "", style, form] = process.argv.slice(2);
const [isClaude, url] = [provider === "anthropic", process.env.ABREAST_TOOLS_URL ?? ""];
const own =
  style === "async" ? { async: true } : { allowedCallers: [isClaude ? "code_execution_20260120" : "programmatic"] };
const tools: AnyJson = {};
for (const { name, description, input_schema } of (await (await fetch(url)).json()) as AnyJson[])
  tools[name] = tool({
    description,
    inputSchema: jsonSchema<AnyJson>(input_schema),
    providerOptions: { [provider]: own },
    execute: async (input) => (await fetch(`${url}/${name}`, { method: "POST", body: JSON.stringify(input) })).text(),
  });
if (style === "script")
  tools.code_execution = isClaude ? anthropic.tools.codeExecution_20260120() : openai.tools.programmaticToolCalling();
else if (isClaude) tools.wait = anthropic.tools.wait_20261101();

const settings = {
  model: isClaude ? anthropic("claude-opus-5-5") : openai("gpt-6-astra"),
  prompt: process.env.ABREAST_PROMPT ?? "",
  tools,
  stopWhen: isStepCount(20),
  prepareStep: isClaude ? forwardAnthropicContainerIdFromLastStep : undefined,
};
console.log(await (form === "stream" ? streamText(settings) : await generateText(settings)).text);
