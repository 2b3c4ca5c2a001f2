import type { AnyJson } from "../../base/json.js";

/** How the preload learns that a framework is running a tool. Most have no hook for it, so one expression is wrapped. */

export interface Adapter {
  framework: string;
  /** Matches the path of each file that may hold the expression. */
  file: RegExp;
  /** The expression that runs a tool. */
  runs: RegExp;
  /** The fields of the call, as code that is valid at that place. */
  call: string;
}

export const ADAPTERS: readonly Adapter[] = [
  {
    framework: "the Vercel AI SDK",
    file: /\/@ai-sdk\/provider-utils\/dist\//,
    runs: /(?<=const result = )(tool\d*\.)?execute\(input, options\)/g,
    call: "id: options.toolCallId, input",
  },
  {
    framework: "LangChain",
    file: /\/@langchain\/core\/dist\/tools\/index\./,
    runs: /this\._call\(parsed, runManager, config\)/g,
    call: "name: this.name, id: config?.toolCall?.id, input: parsed",
  },
  {
    framework: "the OpenAI Agents SDK",
    file: /\/@openai\/agents-core\/dist\/tool\./,
    runs: /tool\.invoke\(invocationRunContext, invocationInput, detailsWithFlag\)/g,
    call: "name: tool.name, id: invocationDetails?.toolCall?.callId, input: invocationInput",
  },
  {
    framework: "Anthropic's tool runner",
    file: /\/@anthropic-ai\/sdk\/lib\/tools\/BetaRunnableTool\./,
    runs: /tool\.run\(input, context\)/g,
    call: "name: tool.name, id: context?.toolUse?.id, input",
  },
  {
    framework: "OpenAI's runTools",
    file: /\/openai\/lib\/AbstractChatCompletionRunner\./,
    runs: /fn\.function\((parsed|args), \w+(, toolContext)?\)/g,
    call: "name, id: tool_call_id, input: args",
  },
  {
    framework: "Mastra",
    file: /\/@mastra\/core\/dist\//,
    runs: /(?<=await )execFunction\(args, execOptions[\w, ]*\)/g,
    call: "name: options.name, id: execOptions?.toolCallId, input: args",
  },
  {
    framework: "Strands",
    file: /\/@strands-agents\/sdk\/dist\/src\/tools\/executors\/executor\./,
    runs: /effectiveTool\.stream\(toolContext\)/g,
    call: "name: toolUse.name, id: toolUse.toolUseId, input: toolUse.input",
  },
];

/** The one hook that needs no file of the package, and so also works where a bundler has taken that in. */
export function addGlobalHooks(observe: (call: object, run: () => unknown) => unknown): void {
  const scope: AnyJson = globalThis;
  scope.AI_SDK_TELEMETRY_INTEGRATIONS ??= [];
  scope.AI_SDK_TELEMETRY_INTEGRATIONS.push({
    executeTool: ({ toolCall, toolCallId, execute }: AnyJson) =>
      observe({ name: toolCall?.toolName, id: toolCallId, input: toolCall?.input }, execute),
  });
}
