import type { Cause, Framework } from "./framework.ts";

/** Their packages are installed in conformance/clients. Nobody can change their loops, so they have no fix. */

const row = (id: string, name: string, npmName: string, causes: Cause[]): Framework => ({
  id,
  name,
  language: "Coding agent",
  package: npmName,
  agent: `../../examples/coding-agents/${id}.sh`,
  causes,
});

const unpublished = {
  probes: ["failed-write"],
  why: "The source is not published, so this was observed but not confirmed.",
};

export const CODING_AGENTS: Framework[] = [
  row("claude-code", "Claude Code", "@anthropic-ai/claude-code", [unpublished]),
  {
    ...row("agent-sdk", "Claude Agent SDK", "@anthropic-ai/claude-agent-sdk", [unpublished]),
    // install.sh copies the example to there, because it imports the SDK.
    agent: "../clients/node_modules/agent-sdk.mjs",
  },
  row("codex", "Codex", "@openai/codex", [
    {
      probes: ["failed-write"],
      why: "A write holds a lock, and its outcome is not passed on. That was read in an earlier version of `codex-rs/core/src/tools/parallel.rs`.",
    },
  ]),
  row("gemini-cli", "Gemini CLI", "@google/gemini-cli", [
    {
      probes: ["writes-in-order", "failed-write"],
      file: "bundle/chunk-CP2ZRJOD.js",
      code: 'const wait = request.args?.["wait_for_previous"];',
      why: "MCP calls run together unless the model sets `wait_for_previous`. The mock never does, and a real model may.",
    },
  ]),
  row("pi", "pi", "@earendil-works/pi-coding-agent", [
    {
      probes: ["writes-in-order", "failed-write"],
      file: "../pi-agent-core/dist/agent-loop.js",
      code: "await Promise.all(finalizedCalls.map(",
      why: "One `Promise.all` starts every call, unless an extension makes a tool sequential.",
    },
  ]),
];
