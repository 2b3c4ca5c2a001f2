import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { PYTHON } from "../installed.ts";

/** A framework of agents_for_users.py, and whether it streams, has tools that are not async, or is called without `await`. */
export const PYTHON_LOOPS = [
  "openai-agents",
  "openai-agents stream",
  "openai-agents threads",
  "langchain",
  "langchain stream",
  "langchain threads",
  "langchain blocking",
  "pydantic-ai",
  "pydantic-ai stream",
  "pydantic-ai threads",
  "google-adk",
  "google-adk stream",
  "google-adk threads",
  "strands",
  "strands threads",
];

/** Runs users.py against the mock that the environment names. */
export async function askPythonUsers<Answer>(loop: string, ...args: (string | number)[]): Promise<Answer> {
  const script = join(import.meta.dirname, "users.py");
  const { stdout } = await promisify(execFile)(PYTHON, [script, loop, ...args.map(String)], { maxBuffer: 2 ** 26 });
  return JSON.parse(stdout);
}
