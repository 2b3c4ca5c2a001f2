"""Pydantic AI, on the Messages API."""

from typing import Any, NoReturn

from pydantic_ai import Agent, Tool, ToolFailed
from pydantic_ai.capabilities import Hooks

from abreast_tools import schedule_tools
from task import FIXED, LIMIT, MAX_TOKENS, MODEL, PROMPT, TOOLS, WRITES


def report_failure(context: Any, *, error: Exception, **call: Any) -> NoReturn:
    raise ToolFailed(str(error))


if FIXED:
    tools = [Tool(function) for function in TOOLS]
    agent = Agent(
        tools=schedule_tools(tools, writes=WRITES, max_concurrency=LIMIT),
        capabilities=[Hooks(tool_execute_error=report_failure)],
    )
else:
    agent = Agent(tools=TOOLS)
agent.run_sync(PROMPT, model=f"anthropic:{MODEL}", model_settings={"max_tokens": MAX_TOKENS})
