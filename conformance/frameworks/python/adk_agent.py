"""Google's Agent Development Kit, on the Gemini API."""

import asyncio

from google.adk.agents import Agent
from google.adk.runners import InMemoryRunner
from google.adk.tools import FunctionTool

from abreast_tools import schedule_tools
from task import FIXED, LIMIT, MODEL, PROMPT, TOOLS, WRITES

agent = Agent(name="clerk", model=MODEL, tools=TOOLS)
if FIXED:
    tools = [FunctionTool(function) for function in TOOLS]
    agent.tools = schedule_tools(tools, writes=WRITES, max_concurrency=LIMIT)
    agent.on_tool_error_callback = lambda tool, args, tool_context, error: {"error": str(error)}

asyncio.run(InMemoryRunner(agent).run_debug(PROMPT, quiet=True))
