import type { Framework } from "../framework.ts";

/** The probes that a loop fails if it starts every call at once. */
const RACES = ["limit", "writes-in-order", "failed-write"];
const SCHEDULE = "`schedule_tools(tools, writes=WRITES, max_concurrency=LIMIT)`";

export const PYTHON_FRAMEWORKS: Framework[] = [
  {
    id: "anthropic-python",
    name: "Anthropic SDK tool runner",
    language: "Python",
    package: "anthropic",
    agent: "python/anthropic_runner.py",
    fix: `No wrapper can speed up the runner. Write the loop yourself, with ${SCHEDULE} and \`await asyncio.gather(*map(run_call, calls))\`, inside \`with conversation():\``,
    causes: [
      {
        probes: ["reads-overlap", "eight-reads", "wide-batch"],
        file: "lib/tools/_beta_runner.py",
        code: "run.result = result = await self._run_tool(tool, tool_use)",
        why: "A `for` loop finishes each call before it starts the next, in the async runner as in the sync one.",
      },
      {
        probes: ["failed-write"],
        file: "lib/tools/_beta_runner.py",
        code: "except Exception as exc:",
        why: "The loop records a failure and goes on to the next call.",
      },
    ],
  },
  {
    id: "openai-agents-python",
    name: "OpenAI Agents SDK",
    language: "Python",
    package: "openai-agents",
    folder: "agents",
    agent: "python/openai_agents.py",
    model: "gpt-6.2-sol",
    fix: `${SCHEDULE} and \`RunConfig(tool_not_found_behavior="return_error_to_model")\``,
    causes: [
      {
        probes: RACES,
        file: "run_internal/tool_execution.py",
        code: "self._create_tool_task(tool_run, order)",
        why: "Every call starts at once, up to `max_function_tool_concurrency`, which treats reads and writes alike.",
      },
      {
        probes: ["unknown-tool"],
        file: "run_config.py",
        code: 'tool_not_found_behavior: ToolNotFoundBehavior = "raise_error"',
        why: "By default, a call to an unknown tool ends the run.",
      },
    ],
  },
  {
    id: "langgraph-python",
    name: "LangChain and LangGraph",
    language: "Python",
    package: "langgraph",
    agent: "python/langgraph_agent.py",
    fix: `${SCHEDULE} and \`ToolErrorMiddleware(lambda error, request: str(error))\`, with \`ainvoke\``,
    causes: [
      {
        probes: RACES,
        file: "../langchain/agents/factory.py",
        code: 'Send("tools", [tool_call])',
        why: "`create_agent` makes a task of each call, and they all run in one step of the graph.",
      },
      {
        probes: ["failing-tool", "failed-write"],
        file: "prebuilt/tool_node.py",
        code: "if isinstance(e, ToolInvocationError):\n        return e.message\n    raise e",
        why: "`ToolNode` tells the model only of invalid arguments, and any other exception ends the run.",
      },
    ],
  },
  {
    id: "pydantic-ai",
    name: "Pydantic AI",
    language: "Python",
    package: "pydantic-ai-slim",
    folder: "pydantic_ai",
    agent: "python/pydantic_agent.py",
    fix: `${SCHEDULE}, and \`raise ToolFailed(str(error))\` when a tool fails`,
    causes: [
      {
        probes: ["limit", "writes-in-order"],
        file: "_tool_execution.py",
        code: "tasks_by_index[index] = asyncio.create_task(",
        why: "Every call starts at once, unless its tool is `sequential` or `max_tool_concurrency` is set.",
      },
      {
        probes: ["failing-tool"],
        file: "_tool_execution.py",
        code: "await cancel_and_drain(",
        why: "An exception other than `ToolFailed` or `ModelRetry` cancels the other calls and ends the run.",
      },
      {
        probes: ["failed-write"],
        file: "_tool_execution.py",
        code: "except ToolFailedError as e:",
        why: "Even a `sequential` tool's failure only becomes its result, and the next call runs all the same.",
      },
    ],
  },
  {
    id: "google-adk",
    name: "Google ADK",
    language: "Python",
    package: "google-adk",
    folder: "google/adk",
    agent: "python/adk_agent.py",
    model: "gemini-3.8-flash",
    fix: `${SCHEDULE}, and an \`on_tool_error_callback\` that returns \`{"error": str(error)}\``,
    causes: [
      {
        probes: RACES,
        file: "flows/llm_flows/tools/_batch_executor.py",
        code: "_start_execute_task(prepared_call, call_executor(prepared_call))",
        why: "Every call starts at once, in a task of its own.",
      },
      {
        probes: ["failing-tool", "wrong-arguments", "failed-write"],
        file: "flows/llm_flows/tools/_caller.py",
        code: "raise tool_error",
        why: "Arguments reach a tool unchecked, and without a callback its exception ends the run.",
      },
    ],
  },
  {
    id: "smolagents",
    name: "smolagents",
    language: "Python",
    package: "smolagents",
    agent: "python/smolagents_agent.py",
    model: "gpt-5.4",
    fix: "Its threads reach a wrapper in any order, so copy the subclass: `OrderedAgent(tools, model, max_tool_threads=LIMIT)`",
    causes: [
      {
        probes: [...RACES, "eight-reads"],
        file: "agents.py",
        code: "with ThreadPoolExecutor(self.max_tool_threads) as executor:",
        why: "Reads and writes go alike to one pool, which by default has four threads more than the machine has cores.",
      },
      {
        probes: ["failing-tool", "failed-write"],
        file: "agents.py",
        code: "tool_output = future.result()",
        why: "The first exception ends the step before any call or result is recorded.",
      },
      {
        probes: ["history"],
        file: "memory.py",
        code: '"Calling tools:\\n" + str([tc.dict() for tc in self.tool_calls])',
        why: "The history holds calls and results as plain text.",
      },
      {
        probes: ["missing-ids", "reused-ids"],
        file: "agents.py",
        code: "parallel_calls[tool_call.id] = tool_call",
        why: "Calls are kept by id, so only the last of those with one id runs.",
      },
      {
        probes: ["no-usage"],
        file: "models.py",
        code: "input_tokens=response.usage.prompt_tokens,",
        why: "It reads the token counts without checking that there are any.",
      },
    ],
  },
  {
    id: "strands",
    name: "Strands Agents",
    language: "Python",
    package: "strands-agents",
    folder: "strands",
    agent: "python/strands_agent.py",
    fix: SCHEDULE,
    causes: [
      {
        probes: RACES,
        file: "tools/executors/concurrent.py",
        code: "for task_id, tool_use in enumerate(tool_uses):",
        why: "The default executor starts every call at once, and the only other runs them one at a time.",
      },
    ],
  },
];
