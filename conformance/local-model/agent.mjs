// node agent.mjs API plain|streamed [MAX_TOKENS]
// A small app on the official SDKs, with a tool of its own. It does the task of weather.yaml.
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { parse } from "yaml";

const task = parse(readFileSync(new URL("weather.yaml", import.meta.url), "utf8"));
const [api, form, limit = task.max_tokens] = process.argv.slice(2);
const [isStreamed, maxTokens] = [form === "streamed", Number(limit)];
const { model } = task;
const [{ name, description, input_schema, returns }] = task.tools;
const history = [{ role: "user", content: task.prompt }];
const client = { apiKey: "none", maxRetries: 0 };

const getWeather = () => sleep(300, JSON.stringify(returns));
const answerAll = (calls, toResult) => Promise.all(calls.map(async (call) => toResult(call, await getWeather())));

/** Each sends one request, adds the response and its results to the history, and gives the number of calls. */
const STEPS = {
  async "openai-chat"() {
    const { completions } = new OpenAI(client).chat;
    const tools = [{ type: "function", function: { name, description, parameters: input_schema } }];
    const body = { model, tools, messages: history, max_tokens: maxTokens, parallel_tool_calls: true };
    const { choices } = await (isStreamed ? completions.stream(body).finalChatCompletion() : completions.create(body));
    const [{ message, finish_reason }] = choices;
    const calls = finish_reason === "tool_calls" ? message.tool_calls : [];
    history.push(
      message,
      ...(await answerAll(calls, ({ id }, content) => ({ role: "tool", tool_call_id: id, content }))),
    );
    return calls.length;
  },

  async "openai-responses"() {
    const tools = [{ type: "function", name, description, parameters: input_schema }];
    const body = { model, tools, input: history, max_output_tokens: maxTokens, parallel_tool_calls: true };
    const reply = await new OpenAI(client).responses.create({ ...body, stream: isStreamed });
    let { output } = reply;
    for await (const event of isStreamed ? reply : [])
      if (event.type === "response.completed") ({ output } = event.response);
    const calls = output.filter(({ type }) => type === "function_call");
    const results = await answerAll(calls, ({ call_id }, text) => ({
      type: "function_call_output",
      call_id,
      output: text,
    }));
    history.push(...output, ...results);
    return calls.length;
  },

  async anthropic() {
    const { messages } = new Anthropic(client);
    const body = { model, tools: [{ name, description, input_schema }], messages: history, max_tokens: maxTokens };
    const { content, stop_reason } = await (isStreamed ? messages.stream(body).finalMessage() : messages.create(body));
    const calls = stop_reason === "tool_use" ? content.filter(({ type }) => type === "tool_use") : [];
    const results = await answerAll(calls, ({ id }, text) => ({ type: "tool_result", tool_use_id: id, content: text }));
    history.push({ role: "assistant", content }, { role: "user", content: results });
    return calls.length;
  },
};

while (await STEPS[api]());
