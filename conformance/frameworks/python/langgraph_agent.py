"""LangChain's `create_agent`, which runs tools in LangGraph's `ToolNode`, on the Messages API."""

import asyncio

from langchain.agents import create_agent
from langchain.agents.middleware import ToolErrorMiddleware
from langchain.tools import tool
from langchain_anthropic import ChatAnthropic

from abreast_tools import schedule_tools
from task import FIXED, LIMIT, MAX_TOKENS, MODEL, PROMPT, TOOLS, WRITES

tools, middleware = [tool(function) for function in TOOLS], []
if FIXED:
    tools = schedule_tools(tools, writes=WRITES, max_concurrency=LIMIT)
    middleware = [ToolErrorMiddleware(lambda error, request: str(error))]

agent = create_agent(ChatAnthropic(model=MODEL, max_tokens=MAX_TOKENS), tools, middleware=middleware)
asyncio.run(agent.ainvoke({"messages": [{"role": "user", "content": PROMPT}]}))
