"""The OpenAI Agents SDK, on the Responses API."""

from agents import Agent, RunConfig, Runner, function_tool, set_tracing_disabled

from abreast_tools import schedule_tools
from task import FIXED, LIMIT, MODEL, PROMPT, TOOLS, WRITES

set_tracing_disabled(True)
tools, config = [function_tool(function) for function in TOOLS], None
if FIXED:
    tools = schedule_tools(tools, writes=WRITES, max_concurrency=LIMIT)
    config = RunConfig(tool_not_found_behavior="return_error_to_model")

agent = Agent(name="clerk", model=MODEL, tools=tools)
Runner.run_sync(agent, PROMPT, run_config=config)
