"""Strands Agents, on the Messages API."""

from strands import Agent, tool
from strands.models.anthropic import AnthropicModel

from abreast_tools import schedule_tools
from task import FIXED, LIMIT, MAX_TOKENS, MODEL, PROMPT, TOOLS, WRITES

tools = [tool(function) for function in TOOLS]
if FIXED:
    tools = schedule_tools(tools, writes=WRITES, max_concurrency=LIMIT)

Agent(AnthropicModel(model_id=MODEL, max_tokens=MAX_TOKENS), tools=tools)(PROMPT)
