import type { IncomingHttpHeaders } from "node:http";
import { remembered } from "../../base/recent.js";

/** The frameworks that name themselves in a request's headers, and the line of code that mends each fault in them. */

export type Fault = "serial" | "race" | "limit" | "lost-siblings" | "unknown-tool";

export interface Framework {
  /** Traces store this. */
  id: string;
  /** Matches the User-Agent, followed by the names of the SDK helpers in use. */
  callsItself: RegExp;
  /** TOOLS, WRITES and LIMIT stand for the user's values. The framework's agent in bench/frameworks runs each span of code. */
  fixes: Partial<Record<Fault, string>>;
}

const SCHEDULE = '`scheduleTools(tools, { writes: WRITES, maxConcurrency: LIMIT })`, from "abreast/tools"';
const SCHEDULE_PY = "`schedule_tools(TOOLS, writes=WRITES, max_concurrency=LIMIT)`";
const COPY = "Copy that from abreast's examples/schedule_tools.py.";
const EXECUTE = 'In JavaScript, executeCalls from "abreast" does this.';

const ordering = (fix: string): Framework["fixes"] => ({ race: fix, limit: fix });
const giving = (receiver: string): Framework["fixes"] => ordering(`Give ${receiver} ${SCHEDULE}, in place of tools.`);
const wrapping = (name: string, more = ""): Framework["fixes"] =>
  ordering(`In ${name}, pass your plain functions through ${SCHEDULE_PY} before any tool decorator${more}. ${COPY}`);
const OWN_PYTHON_LOOP = `The SDK's tool runner runs one call at a time, and has no setting for this. Write the loop yourself, with ${SCHEDULE_PY} and \`await asyncio.gather(*map(run_call, calls))\`. Copy the first from abreast's examples/schedule_tools.py.`;

/** The first that matches applies. */
export const FRAMEWORKS: readonly Framework[] = [
  {
    id: "anthropic-python",
    callsItself: /Anthropic\w*\/Python .*ToolRunner/,
    fixes: { serial: OWN_PYTHON_LOOP, race: OWN_PYTHON_LOOP },
  },
  { id: "anthropic", callsItself: /ToolRunner/, fixes: giving("toolRunner") },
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
  { id: "mastra", callsItself: /\bmastra\//, fixes: giving("the Agent") },
  { id: "vercel", callsItself: /^ai[/-]|\bai-sdk[/-]/, fixes: giving("generateText, streamText or the agent") },
  { id: "langchain", callsItself: /^langchainjs/, fixes: giving("createAgent or ToolNode") },
  {
    id: "openai-agents-python",
    callsItself: /^Agents\/Python/,
    fixes: {
      ...wrapping("the Agents SDK"),
      "unknown-tool": 'Give Runner.run a `RunConfig(tool_not_found_behavior="return_error_to_model")`.',
    },
  },
  {
    id: "langgraph-python",
    callsItself: /^langchain-/,
    fixes: {
      ...wrapping("LangChain", ", and run the agent with `ainvoke`"),
      "lost-siblings": "Give create_agent the middleware `ToolErrorMiddleware(lambda error, request: str(error))`.",
    },
  },
  {
    id: "pydantic-ai",
    callsItself: /^pydantic-ai\//,
    fixes: {
      race: "In Pydantic AI, make each tool a `Tool(tool, sequential=tool.__name__ in WRITES)`. That orders the writes, but goes on after one fails.",
      limit: "Give Pydantic AI's Agent `max_tool_concurrency=LIMIT`.",
      "lost-siblings": "In Pydantic AI, catch a tool's errors and `raise ToolFailed(str(error))`.",
    },
  },
  {
    id: "google-adk",
    callsItself: /\bgoogle-adk\//,
    fixes: {
      ...wrapping("ADK"),
      serial: wrapping("ADK").race,
      "lost-siblings": 'Give the ADK agent an `on_tool_error_callback` that returns `{"error": str(error)}`.',
    },
  },
  { id: "strands", callsItself: /\bstrands-agents\b/, fixes: wrapping("Strands") },
  {
    id: "python",
    callsItself: /python/i,
    fixes: ordering(`In Python, ${SCHEDULE_PY} does this for calls that start together on an event loop. ${COPY}`),
  },
];

const ANY_OTHER: Framework["fixes"] = {
  ...ordering(`In JavaScript, replace tools with ${SCHEDULE}.`),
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
  fault: Fault,
  { writes = [], limit }: { writes?: string[]; limit?: number } = {},
): string | undefined {
  const fix = (FRAMEWORKS.find((framework) => framework.id === id)?.fixes ?? ANY_OTHER)[fault];
  const values = {
    TOOLS: "tools",
    WRITES: `[${writes.map((name) => JSON.stringify(name)).join(", ")}]`,
    LIMIT: `${limit}`,
  };
  const line = (limit === undefined ? fix?.replace(/, \w+(: |=)LIMIT/, "") : fix)?.replace(
    /TOOLS|WRITES|LIMIT/g,
    (name) => values[name as keyof typeof values],
  );
  return fix?.includes("WRITES") ? `${line} List every tool of yours that changes something.` : line;
}
