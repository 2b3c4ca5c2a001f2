import type { Call, ToolResult } from "../api/wire.js";
import type { Clock } from "../base/clock.js";
import { textOrJson } from "../base/json.js";
import type { Effect, ToolFunction } from "../scenario/schema.js";
import { Batch, checkedLimit, type RunnableCall, unknownTool } from "./batch.js";
import { observed } from "./observed.js";
import { resourceIn } from "./schedule.js";

export interface ExecutorTool {
  /** Reads may overlap. A write runs alone, in call order. */
  effect: Effect;
  /**
   * The input field that says what a call touches, such as "path". Calls with different values there may overlap, even
   * if they write. Values are compared as text, so each resource must have only one spelling.
   */
  resource?: string;
  /** Returns text, or a value to send as JSON. The signal aborts at the timeout. */
  run: ToolFunction;
  timeoutMs?: number;
}

export type CallToRun = Pick<Call, "id" | "name" | "input">;
export type CallResult = ToolResult;

export interface ExecuteOptions {
  /** Default: no limit. */
  maxConcurrency?: number;
}

/** This runs in users' apps, which may not have Node's modules. A longer timer would fire at once. */
const TIMERS: Clock = {
  now: () => performance.now(),
  sleepUntil: (ms, signal) =>
    new Promise((wake) => {
      const timer = setTimeout(wake, Math.min(ms - performance.now(), 2 ** 31 - 1));
      signal?.addEventListener("abort", () => clearTimeout(timer));
    }),
};

/**
 * Runs the calls of one model response: reads together, writes alone and in order. It returns one result for each call,
 * in call order, even if tools throw. After a failed write, the calls that waited for it get the result "Not executed".
 */
export async function executeCalls(
  calls: readonly CallToRun[],
  tools: Readonly<Record<string, ExecutorTool>>,
  { maxConcurrency }: ExecuteOptions = {},
): Promise<CallResult[]> {
  const runnableOf = ({ id, name, input }: CallToRun): RunnableCall => {
    const tool = Object.hasOwn(tools, name) ? tools[name] : undefined;
    if (!tool) return unknownTool(name, Object.keys(tools));
    const watched = observed(() => ({ id, name, input }));
    return {
      name,
      // A tool that is not marked as a read is treated as a write, so that it cannot race.
      effect: tool.effect === "read" ? "read" : "write",
      resource: resourceIn(input, tool.resource),
      timeoutMs: tool.timeoutMs,
      run: async (signal) => ({ outcome: "ok", content: textOrJson(await watched(() => tool.run(input, { signal }))) }),
    };
  };
  const batch = new Batch(TIMERS, checkedLimit(maxConcurrency));
  // The response has ended, so no read needs to take a slot ahead of a write.
  batch.release();
  for (const call of calls) batch.add(runnableOf(call));
  const done = await batch.finish();
  return done.map(({ content, outcome }, index) => ({
    id: calls[index]?.id ?? "",
    content,
    isError: outcome !== "ok",
  }));
}
