"""One agent for all users in each framework, with the fix that a finding prints. Each function imports its framework.

A function takes plain functions, the fix, a hook to await before each call, and a mode. It returns what holds one
conversation.
"""

import asyncio
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

PROMPT = "Go."
CLAUDE = "claude-sonnet-5"
MAX_TOKENS = 8192


def openai_agents(functions, fix, hook, mode):
    from agents import Agent, RunHooks, Runner, function_tool, set_tracing_disabled

    class Hooks(RunHooks):
        async def on_tool_start(self, *_):
            await hook()

    set_tracing_disabled(True)
    agent = Agent(name="clerk", model="gpt-5.4", tools=fix([function_tool(function) for function in functions]))

    async def converse():
        if mode != "stream":
            return await Runner.run(agent, PROMPT, hooks=Hooks())
        async for _ in Runner.run_streamed(agent, PROMPT, hooks=Hooks()).stream_events():
            pass

    return converse


def langchain(functions, fix, hook, mode):
    from langchain.agents import create_agent
    from langchain.agents.middleware import AgentMiddleware, ToolErrorMiddleware
    from langchain.tools import tool
    from langchain_anthropic import ChatAnthropic

    class Hook(AgentMiddleware):
        def wrap_tool_call(self, request, handler):
            asyncio.run(hook())
            return handler(request)

        async def awrap_tool_call(self, request, handler):
            await hook()
            return await handler(request)

    middleware = [Hook(), ToolErrorMiddleware(lambda error, request: str(error))]
    tools = fix([tool(function) for function in functions])
    agent = create_agent(ChatAnthropic(model=CLAUDE, max_tokens=MAX_TOKENS), tools, middleware=middleware)
    server_threads = ThreadPoolExecutor(64)

    async def converse():
        request = {"messages": [{"role": "user", "content": PROMPT}]}
        if mode == "blocking":
            return await asyncio.wrap_future(server_threads.submit(copy_context().run, agent.invoke, request))
        if mode != "stream":
            return await agent.ainvoke(request)
        async for _ in agent.astream(request, stream_mode="messages"):
            pass

    return converse


def pydantic_ai(functions, fix, hook, mode):
    from pydantic_ai import Agent, Tool, ToolFailed
    from pydantic_ai.capabilities import Hooks

    async def before(context, *, args, **_):
        await hook()
        return args

    async def report_failure(context, *, error, **_):
        raise ToolFailed(str(error))

    async def read(context, events):
        async for _ in events:
            pass

    agent = Agent(
        f"anthropic:{CLAUDE}",
        model_settings={"max_tokens": MAX_TOKENS},
        tools=fix([Tool(function) for function in functions]),
        capabilities=[Hooks(before_tool_execute=before, tool_execute_error=report_failure)],
    )
    return lambda: agent.run(PROMPT, event_stream_handler=read if mode == "stream" else None)


def google_adk(functions, fix, hook, mode):
    from google.adk.agents import Agent
    from google.adk.agents.run_config import RunConfig, StreamingMode
    from google.adk.models import Gemini
    from google.adk.runners import InMemoryRunner
    from google.adk.tools import FunctionTool

    agent = Agent(
        name="clerk",
        model=Gemini(model="gemini-3.8-flash"),
        tools=fix([FunctionTool(function) for function in functions]),
        before_tool_callback=lambda tool, args, tool_context: hook(),
        on_tool_error_callback=lambda tool, args, tool_context, error: {"error": str(error)},
    )
    runner = InMemoryRunner(agent)
    config = RunConfig(streaming_mode=StreamingMode.SSE if mode == "stream" else StreamingMode.NONE)
    return lambda: runner.run_debug(PROMPT, session_id=str(uuid.uuid4()), run_config=config, quiet=True)


def strands(functions, fix, hook, mode):
    """It always streams."""
    from strands import Agent, tool
    from strands.hooks import BeforeToolCallEvent
    from strands.models.anthropic import AnthropicModel

    async def before(event):
        await hook()

    tools = fix([tool(function) for function in functions])
    model = AnthropicModel(model_id=CLAUDE, max_tokens=MAX_TOKENS)

    async def converse():
        agent = Agent(model, tools=tools, callback_handler=None)
        agent.hooks.add_callback(BeforeToolCallEvent, before)
        await agent.invoke_async(PROMPT)

    return converse


AGENTS = {
    each.__name__.replace("_", "-"): each for each in (openai_agents, langchain, pydantic_ai, google_adk, strands)
}
