import type Anthropic from "@anthropic-ai/sdk";
import { type CallResult, type CallToRun, type ExecutorTool, executeCalls } from "abreast";
import type { Task } from "./task.ts";

export type RunCalls = (calls: CallToRun[], task: Task) => Promise<CallResult[]>;

/** The fault: each call is awaited before the next starts, so a batch takes the sum of its tools' times. */
export const oneByOne: RunCalls = async (calls, task) => {
  const results: CallResult[] = [];
  for (const { id, name, input } of calls) {
    try {
      results.push({ id, content: await task.callTool(name, input), isError: false });
    } catch (error) {
      results.push({ id, content: String(error), isError: true });
    }
  }
  return results;
};

/** The fix: reads run together, and writes alone and in order. A bare `Promise.all` would let the writes race. */
export const readsTogether: RunCalls = (calls, task) => {
  const tools: Record<string, ExecutorTool> = {};
  for (const { name } of task.tools) {
    tools[name] = {
      effect: task.writeTools.includes(name) ? "write" : "read",
      run: (input) => task.callTool(name, input),
    };
  }
  return executeCalls(calls, tools, { maxConcurrency: task.maxConcurrency ?? 8 });
};

/** Asks the model, runs the tools that it calls, and goes on until it answers. */
export async function converse(client: Anthropic, task: Task, runCalls: RunCalls): Promise<string> {
  const { model, system, tools } = task;
  const messages: Anthropic.MessageParam[] = [{ role: "user", content: task.prompt }];
  for (;;) {
    const { content, stop_reason } = await client.messages.create({ model, system, tools, messages, max_tokens: 8192 });
    if (stop_reason === "end_turn") return content.map((block) => (block.type === "text" ? block.text : "")).join("");
    if (stop_reason !== "tool_use") throw new Error(`The model stopped with ${stop_reason}.`);
    const calls = content.filter((block) => block.type === "tool_use");
    const results = (await runCalls(calls, task)).map(
      ({ id, content, isError }) => ({ type: "tool_result", tool_use_id: id, content, is_error: isError }) as const,
    );
    messages.push({ role: "assistant", content }, { role: "user", content: results });
  }
}
