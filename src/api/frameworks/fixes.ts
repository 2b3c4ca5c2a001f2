import type { IncomingHttpHeaders } from "node:http";
import { remembered } from "../../base/recent.js";

/** The frameworks that name themselves in a request's headers, and the line of code that mends each fault in them. */

export type FixableFault = "serial" | "race" | "limit" | "lost-siblings" | "unknown-tool";

export interface Framework {
  /** Traces store this. */
  id: string;
  /** Matches the User-Agent, followed by the names of the SDK helpers in use. */
  callsItself: RegExp;
  /** WRITES and LIMIT stand for the user's values. The framework's agent in conformance/frameworks runs each span of code. */
  fixes: Partial<Record<FixableFault, string>>;
}

const SCHEDULE = '`scheduleTools(tools, { writes: WRITES, maxConcurrency: LIMIT })`, from "abreast/tools"';
/** Where nothing names the conversation, the line above would make every user wait in one queue. */
const SCHEDULE_NAMED = SCHEDULE.replace(" })", ", conversation: () => conversationId })");
const NAME_IT = "Do so where each conversation starts, with your own id for it as conversationId.";
const SCHEDULE_PY = "`schedule_tools(tools, writes=WRITES, max_concurrency=LIMIT)`";
const INSTALL = 'Import it from abreast_tools, after "pip install ./node_modules/abreast/python".';
const EXECUTE = 'In JavaScript, executeCalls from "abreast" does this.';

const ordering = (fix: string): Framework["fixes"] => ({ race: fix, limit: fix });
const giving = (receiver: string, more = ""): Framework["fixes"] =>
  ordering(`Give ${receiver} ${SCHEDULE}, in place of tools.${more}`);
/** It is a framework's tool objects that learn the conversation, and not the functions in them. */
const givingInPython = (receiver: string, toolObject: string, more = ""): Framework["fixes"] =>
  ordering(
    `Give ${receiver} ${SCHEDULE_PY}, where each of tools is ${toolObject}, and not a plain function. ${INSTALL}${more}`,
  );
const OWN_PYTHON_LOOP = `The SDK's tool runner runs one call at a time, and has no setting for this. Write the loop yourself, with ${SCHEDULE_PY}. ${INSTALL} Run each response's calls with \`await asyncio.gather(*map(run_call, calls))\`, inside \`with conversation():\` from the same package.`;
const ADK_PYTHON = givingInPython("the ADK agent", "a `FunctionTool(function)` or another ADK tool");

/** The first that matches applies. */
export const FRAMEWORKS: readonly Framework[] = [
  {
    id: "anthropic-python",
    callsItself: /Anthropic\w*\/Python .*ToolRunner/,
    fixes: { serial: OWN_PYTHON_LOOP, race: OWN_PYTHON_LOOP },
  },
  {
    id: "anthropic",
    callsItself: /ToolRunner/,
    fixes: ordering(`Give toolRunner ${SCHEDULE_NAMED}, in place of tools. ${NAME_IT}`),
  },
  {
    id: "openai",
    callsItself: /\brunTools\b/,
    fixes: { ...giving("runTools"), "lost-siblings": giving("runTools").race },
  },
  {
    id: "openai-agents",
    callsItself: /^Agents\/JavaScript/,
    fixes: {
      ...giving("the Agent"),
      "unknown-tool": 'Give run the option `toolNotFoundBehavior: "return_error_to_model"`.',
    },
  },
  // Mastra calls models through the AI SDK's providers, so their requests can look alike.
  {
    id: "mastra",
    callsItself: /\bmastra\//,
    fixes: giving("the Agent", " Make each with createTool, so that it learns its conversation."),
  },
  { id: "vercel", callsItself: /^ai[/-]|\bai-sdk[/-]/, fixes: giving("generateText, streamText or the agent") },
  {
    id: "langchain",
    callsItself: /^langchainjs/,
    fixes: giving(
      "createAgent or ToolNode",
      " In a loop of your own, add the option conversation, which returns its id.",
    ),
  },
  {
    id: "openai-agents-python",
    callsItself: /^Agents\/Python/,
    fixes: {
      ...givingInPython("the Agent", "made by `function_tool`"),
      "unknown-tool": 'Give Runner.run a `RunConfig(tool_not_found_behavior="return_error_to_model")`.',
    },
  },
  {
    id: "langgraph-python",
    callsItself: /^langchain-/,
    fixes: {
      ...givingInPython(
        "create_agent or ToolNode",
        "made by `tool`",
        " Run the agent with `ainvoke`, since threads start calls in any order.",
      ),
      "lost-siblings": "Give create_agent the middleware `ToolErrorMiddleware(lambda error, request: str(error))`.",
    },
  },
  {
    id: "pydantic-ai",
    callsItself: /^pydantic-ai\//,
    fixes: {
      ...givingInPython("Pydantic AI's Agent", "a `Tool(function)`"),
      "lost-siblings": "In Pydantic AI, catch a tool's errors and `raise ToolFailed(str(error))`.",
    },
  },
  {
    id: "google-adk-typescript",
    callsItself: /\bgoogle-adk\/.*\bgl-typescript\//,
    fixes: {
      serial:
        "ADK for TypeScript awaits each call before it starts the next, and has no setting for this. To overlap reads, offer one tool that takes a list of them and runs them together.",
      race: "ADK for TypeScript runs one call at a time, but goes on after a write has failed. Have each write await all its work, and check that the step before it succeeded.",
    },
  },
  {
    id: "google-adk",
    callsItself: /\bgoogle-adk\//,
    fixes: {
      ...ADK_PYTHON,
      serial: ADK_PYTHON.race,
      "lost-siblings": 'Give the ADK agent an `on_tool_error_callback` that returns `{"error": str(error)}`.',
    },
  },
  { id: "strands-typescript", callsItself: /\bstrands-agents-ts-sdk\b/, fixes: giving("the Strands Agent") },
  { id: "strands", callsItself: /\bstrands-agents\b/, fixes: givingInPython("the Strands Agent", "made by `tool`") },
  {
    id: "python",
    callsItself: /python/i,
    fixes: ordering(
      `In Python, replace tools with ${SCHEDULE_PY}, which gives async functions, so a framework must run them with its async method. ${INSTALL} To keep users apart, put each conversation inside \`with conversation():\` from the same package.`,
    ),
  },
];

const ANY_OTHER: Framework["fixes"] = {
  ...ordering(`In JavaScript, replace tools with ${SCHEDULE_NAMED}. ${NAME_IT}`),
  serial: EXECUTE,
  "lost-siblings": EXECUTE,
};

const frameworkNamed = remembered((names: string) => FRAMEWORKS.find(({ callsItself }) => callsItself.test(names))?.id);

export function frameworkOf(headers: IncomingHttpHeaders): string | undefined {
  const { "user-agent": agent, "x-stainless-helper": helper, "x-stainless-helper-method": method } = headers;
  return frameworkNamed(`${agent} ${helper} ${method}`);
}

/** The sentences that mend a fault in a framework. A setting whose value is not known is left out. */
export function frameworkFix(
  id: string | undefined,
  fault: FixableFault,
  { writes = [], limit }: { writes?: string[]; limit?: number } = {},
): string | undefined {
  const fix = (FRAMEWORKS.find((framework) => framework.id === id)?.fixes ?? ANY_OTHER)[fault];
  const values = {
    WRITES: `[${writes.map((name) => JSON.stringify(name)).join(", ")}]`,
    LIMIT: `${limit}`,
  };
  const line = (limit === undefined ? fix?.replace(/, \w+(: |=)LIMIT/, "") : fix)?.replace(
    /WRITES|LIMIT/g,
    (name) => values[name as keyof typeof values],
  );
  return fix?.includes("WRITES") ? `${line} List every tool of yours that changes something.` : line;
}
