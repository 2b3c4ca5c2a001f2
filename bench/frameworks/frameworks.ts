import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { FindingKind } from "../../dist/types/index.js";

/** The frameworks under test, and the code in each that explains its findings. */

export interface Cause {
  kinds: FindingKind[];
  /** From the package's folder. */
  file: string;
  function: string;
  /** Text that the file must still hold for the explanation to stand. */
  code: string;
  explanation: string;
}

export interface Framework {
  package: string;
  version: string;
  folder: string;
  causes: Cause[];
}

export interface Agent {
  name: string;
  command: string;
  /** Default: the scenario's, which is Anthropic's. */
  model?: string;
  /** Left out for abreast's own executor. */
  framework?: Framework;
}

const PYTHON = process.env.PYTHON ?? "python3";
const CHAT_MODEL = "gpt-5.4";
const RESPONSES_MODEL = "gpt-6.2-sol";

export function npmPackage(name: string, causes: Cause[] = []): Framework {
  const folder = join(import.meta.dirname, "node_modules", name);
  const { version } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  return { package: name, version, folder, causes };
}

function askPython(): string[] {
  const script =
    "import anthropic, platform; print(platform.python_version(), anthropic.__version__, anthropic.__path__[0], sep='\\n')";
  try {
    return execFileSync(PYTHON, ["-c", script], { encoding: "utf8", stdio: "pipe" }).trim().split("\n");
  } catch {
    throw new Error(`${PYTHON} cannot import anthropic. Install requirements.txt, or set PYTHON to one that can.`);
  }
}

export const [pythonVersion = "", pythonSdkVersion = "", pythonSdkFolder = ""] = askPython();

const anthropic = npmPackage("@anthropic-ai/sdk", [
  {
    kinds: ["write-race", "over-limit"],
    file: "src/lib/tools/BetaToolRunner.ts",
    function: "generateToolResponse",
    code: "const toolResults = await Promise.all(",
    explanation:
      "One `Promise.all` starts every call. In eager mode, `#streamThatStartsTools` starts each as it streams in",
  },
]);

const openai = npmPackage("openai", [
  {
    kinds: ["write-race", "over-limit"],
    file: "src/lib/AbstractChatCompletionRunner.ts",
    function: "_runTools",
    code: "await Promise.allSettled(message.tool_calls.map(runToolCall))",
    explanation: "One `Promise.allSettled` starts every call, unless `parallel_tool_calls` is false",
  },
  {
    kinds: ["lost-siblings"],
    file: "src/lib/AbstractChatCompletionRunner.ts",
    function: "_runTools",
    code: "throw result.reason;",
    explanation: "The first rejection is thrown before any result is added. A tool must catch its own errors",
  },
]);

const vercel = npmPackage("ai", [
  {
    kinds: ["write-race", "over-limit"],
    file: "src/generate-text/tool-call-concurrency.ts",
    function: "mapWithConcurrency",
    code: "return Promise.all(items.map(execute));",
    explanation: "Every call starts at once, up to `toolCallConcurrency`, which treats reads and writes alike",
  },
]);

const langgraph = npmPackage("@langchain/langgraph", [
  {
    kinds: ["write-race", "over-limit"],
    file: "dist/prebuilt/tool_node.js",
    function: "ToolNode.run",
    code: "outputs = await Promise.all(aiMessage.tool_calls",
    explanation: "One `Promise.all` starts every call",
  },
]);

const python: Framework = {
  package: "anthropic (Python)",
  version: pythonSdkVersion,
  folder: pythonSdkFolder,
  causes: [
    {
      kinds: ["ran-serially"],
      file: "lib/tools/_beta_runner.py",
      function: "_generate_tool_call_response",
      code: "result = await tool.call(tool_use.input)",
      explanation: "A `for` loop finishes each call before the next, in the async runner as in the sync one",
    },
    {
      kinds: ["write-race"],
      file: "lib/tools/_beta_runner.py",
      function: "_generate_tool_call_response",
      code: "except Exception as exc:",
      explanation: "That loop records a failure and goes on, so a write runs after the one before it has failed",
    },
  ],
};

const node = (script: string, flags = ""): string =>
  `"${process.execPath}" "${join(import.meta.dirname, script)}" ${flags}`;
const pythonRunner = `"${PYTHON}" "${join(import.meta.dirname, "agents/anthropic_runner.py")}"`;

const anthropicAgents = Object.entries({
  thread: "",
  "no thread": "--no-thread",
  "thread, eager": "--eager",
  "no thread, eager": "--no-thread --eager",
}).map(([mode, flags]) => ({
  name: `Anthropic \`toolRunner\`, ${mode}`,
  command: node("agents/anthropic.ts", flags),
  framework: anthropic,
}));

const vercelAgents = [
  { provider: "Anthropic", api: "anthropic" },
  { provider: "Responses", api: "responses", model: RESPONSES_MODEL },
  { provider: "Chat", api: "chat", model: CHAT_MODEL },
].flatMap(({ provider, api, model }) =>
  Object.entries({ generateText: "", streamText: "--stream" }).map(([entry, flags]) => ({
    name: `Vercel \`${entry}\`, ${provider}`,
    command: node("agents/vercel.ts", `--api ${api} ${flags}`),
    model,
    framework: vercel,
  })),
);

export const AGENTS: Agent[] = [
  { name: "abreast `executeCalls`, as an agent", command: node("../../examples/fixed-agent.ts") },
  ...anthropicAgents,
  { name: "OpenAI `runTools`", command: node("agents/openai.ts"), model: CHAT_MODEL, framework: openai },
  ...vercelAgents,
  {
    name: "Vercel `generateText`, Anthropic, limit 8",
    command: node("agents/vercel.ts", "--limit 8"),
    framework: vercel,
  },
  { name: "LangGraph `ToolNode`, Anthropic", command: node("agents/langgraph.ts"), framework: langgraph },
  { name: "Python `tool_runner`, sync", command: pythonRunner, framework: python },
  { name: "Python `tool_runner`, async", command: `${pythonRunner} --async`, framework: python },
];

export function isInSource({ folder }: Framework, { file, code }: Cause): boolean {
  return readFileSync(join(folder, file), "utf8").includes(code);
}
