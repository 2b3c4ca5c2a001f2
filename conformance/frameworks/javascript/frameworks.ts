import type { Cause, Framework } from "../framework.ts";

const SCHEDULE = "`scheduleTools(tools, { writes: WRITES, maxConcurrency: LIMIT })`";
const FOR_EACH_RUNNER = `${SCHEDULE} with \`conversation: () => conversationId\`, where each conversation starts`;

/** The cause of the failures of a loop that starts every call at once. */
const races = (file: string, code: string, why: string): Cause => ({
  probes: ["limit", "writes-in-order", "failed-write"],
  file,
  code,
  why,
});

const row = (agent: string, name: string, npmName: string, causes: Cause[], more?: Partial<Framework>): Framework => ({
  id: agent.replace(" ", "-"),
  name,
  language: "JavaScript",
  package: npmName,
  agent: `javascript/agent.ts ${agent}`,
  fix: SCHEDULE,
  causes,
  ...more,
});

const RUNNER = "src/lib/tools/BetaToolRunner.ts";
const RUN_TOOLS = "src/lib/AbstractChatCompletionRunner.ts";
const vercel = races(
  "src/generate-text/tool-call-concurrency.ts",
  "return Promise.all(items.map(execute));",
  "Every call starts at once, up to `toolCallConcurrency`, which treats reads and writes alike.",
);

export const JAVASCRIPT_FRAMEWORKS: Framework[] = [
  row(
    "anthropic",
    "Anthropic SDK tool runner",
    "@anthropic-ai/sdk",
    [races(RUNNER, "const toolResults = await Promise.all(", "One `Promise.all` starts every call.")],
    { fix: FOR_EACH_RUNNER },
  ),
  row(
    "anthropic eager",
    "Anthropic SDK tool runner, eager",
    "@anthropic-ai/sdk",
    [races(RUNNER, "const result = runToolCall(", "With `runToolsEagerly`, each call starts as it streams in.")],
    { fix: FOR_EACH_RUNNER },
  ),
  row(
    "openai",
    "OpenAI `runTools`",
    "openai",
    [
      races(
        RUN_TOOLS,
        "await Promise.allSettled(message.tool_calls.map(runToolCall))",
        "One `Promise.allSettled` starts every call.",
      ),
      {
        probes: ["failing-tool", "wrong-arguments"],
        file: RUN_TOOLS,
        code: "throw result.reason;",
        why: "A tool's exception ends the run before any result is added.",
      },
    ],
    { model: "gpt-5.4" },
  ),
  row(
    "openai-agents",
    "OpenAI Agents SDK",
    "@openai/agents-core",
    [
      races(
        "dist/runner/toolExecution.mjs",
        "runWithSiblingCancellation(toolRuns.map(",
        "Every call starts at once, up to `maxFunctionToolConcurrency`, which treats reads and writes alike.",
      ),
      {
        probes: ["empty-arguments"],
        file: "dist/runner/toolExecution.mjs",
        code: "approvalArgs = JSON.parse(toolRun.toolCall.arguments);",
        why: "Empty arguments are refused as bad JSON.",
      },
      {
        probes: ["unknown-tool"],
        file: "dist/run.mjs",
        code: "config.toolNotFoundBehavior ?? 'raise_error'",
        why: "By default, a call to an unknown tool ends the run.",
      },
    ],
    { model: "gpt-6.2-sol", fix: `${SCHEDULE} and \`toolNotFoundBehavior: "return_error_to_model"\`` },
  ),
  row("vercel", "Vercel AI SDK `generateText`", "ai", [vercel]),
  row("vercel stream", "Vercel AI SDK `streamText`", "ai", [vercel], { model: "gpt-5.4" }),
  row("langchain", "LangChain `createAgent`", "langchain", [
    races(
      "dist/agents/ReactAgent.js",
      "regularToolCalls.map((toolCall) => new Send(TOOLS_NODE_NAME",
      "Each call becomes a task, and they all run in one step of the graph.",
    ),
  ]),
  row("langchain graph", "LangGraph `ToolNode`", "@langchain/langgraph", [
    races(
      "dist/prebuilt/tool_node.js",
      "outputs = await Promise.all(aiMessage.tool_calls",
      "One `Promise.all` starts every call.",
    ),
  ]),
  row("mastra", "Mastra", "@mastra/core", [
    races(
      "dist/run-registry-Ca8idv6o.js",
      "const DEFAULT_TOOL_CALL_CONCURRENCY = 10;",
      "Up to ten calls run at once, whether they read or write.",
    ),
  ]),
  row(
    "strands",
    "Strands Agents",
    "@strands-agents/sdk",
    [
      races(
        "dist/src/tools/executors/concurrent.js",
        "pendingSteps.set(index, takeNextStep(index));",
        "The default executor starts every call at once.",
      ),
    ],
    { id: "strands-typescript" },
  ),
  row(
    "mcp-server",
    "MCP server, sent all calls at once",
    "@modelcontextprotocol/server",
    [
      races(
        "dist/src-Bhyim4Xz.mjs",
        "Promise.resolve().then(() => handler(request, ctx))",
        "Each request's handler starts when the request arrives.",
      ),
    ],
    { fix: `${SCHEDULE} with \`conversation: (_input, context) => context.sessionId\`` },
  ),
];
