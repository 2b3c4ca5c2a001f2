import type { Task } from "../../../examples/task.ts";
import type { ScheduleOptions } from "../abreast.mjs";

export interface Setting extends Task {
  /** Adds the fix, or nothing. It must keep the tools' types, or these files would not compile. */
  fix<Tools extends object>(tools: Tools, more?: Pick<ScheduleOptions, "conversation">): Tools;
  /** Awaited before each call, through the framework's own hook if it has one. */
  hook?(): Promise<void>;
  /** Whether to use the framework's own settings that the fix needs. */
  isFixed?: boolean;
  /** Another way to use the framework. */
  mode?: string;
}

/** Makes the tools once, and returns a function that holds one conversation with them. */
export type Loop = (setting: Setting) => (signal?: AbortSignal) => Promise<unknown>;

export async function loopNamed(name: string): Promise<Loop> {
  return (await import(/* @vite-ignore */ `./${name}.ts`)).loop;
}

/** Each way of using a framework that the tests cover. The first word is a file here, and the second its mode. */
export const LOOPS = [
  "functions",
  "anthropic",
  "anthropic stream",
  "anthropic eager",
  "openai",
  "openai stream",
  "openai-agents",
  "openai-agents stream",
  "openai-agents guarded",
  "vercel",
  "vercel stream",
  "langchain",
  "langchain stream",
  "langchain graph",
  "mastra",
  "mastra stream",
  "strands",
  "mcp-server",
  "mcp-server v1",
];

/** In these, neither the framework nor the user names the conversation. */
export const UNNAMED_LOOPS = ["functions unnamed", "anthropic unnamed", "mastra ai-tools"];
