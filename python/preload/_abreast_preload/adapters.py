"""The function through which each framework runs a tool, and where its arguments have the call's name, id and input."""

from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, nullcontext
from typing import Any

from .calls import Call, accept, current
from .patches import Function, Patch

Describe = Callable[..., tuple[str, Any, Any]]


def _adapter(framework: str, module: str, path: str, describe: Describe) -> Patch:
    def replace(original: Function) -> Function:
        import inspect

        def run(*args: Any, **kwargs: Any) -> Any:
            return accept(lambda: describe(*args, **kwargs)).run(lambda: original(*args, **kwargs))

        async def run_async(*args: Any, **kwargs: Any) -> Any:
            return await accept(lambda: describe(*args, **kwargs)).run_async(lambda: original(*args, **kwargs))

        async def stream(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
            call, events = accept(lambda: describe(*args, **kwargs)), original(*args, **kwargs)
            with call if isinstance(call, Call) else nullcontext():
                async with aclosing(events):
                    async for event in events:
                        yield event

        if inspect.isasyncgenfunction(original):
            return stream
        return run_async if inspect.iscoroutinefunction(original) else run

    return Patch(module, path, replace, framework)


def _langchain(tool: Any, tool_input: Any, *_: Any, tool_call_id: Any = None, **__: Any) -> tuple[str, Any, Any]:
    return tool.name, tool_call_id, tool_input


def _strands(_: Any, tool_use: Any, *__: Any, **___: Any) -> tuple[str, Any, Any]:
    return tool_use["name"], tool_use["toolUseId"], tool_use["input"]


def _to_server(original: Function) -> Function:
    """An MCP server decides when its calls run."""

    async def call_tool(*args: Any, **kwargs: Any) -> Any:
        if (call := current()) and "workMs" not in call.seen:
            call.hand_over()
        return await original(*args, **kwargs)

    return call_tool


PATCHES = [
    _adapter("LangChain", "langchain_core.tools.base", "BaseTool.run", _langchain),
    _adapter("LangChain", "langchain_core.tools.base", "BaseTool.arun", _langchain),
    _adapter(
        "the OpenAI Agents SDK",
        "agents.tool",
        "_invoke_function_tool_with_metadata",
        lambda function_tool, context, arguments, **_: (function_tool.name, context.tool_call_id, arguments),
    ),
    _adapter(
        "Pydantic AI",
        "pydantic_ai.tool_manager",
        "ToolManager.execute_tool_call",
        lambda _, validated, **__: (validated.call.tool_name, validated.call.tool_call_id, validated.call.args),
    ),
    _adapter(
        "Google ADK",
        "google.adk.flows.llm_flows.tools._caller",
        "_call_tool_async",
        lambda tool, args, tool_context: (tool.name, tool_context.function_call_id, args),
    ),
    *(
        _adapter("Strands", f"strands.tools.{module}", path, _strands)
        for module, path in [("decorator", "DecoratedFunctionTool.stream"), ("tools", "PythonAgentTool.stream")]
    ),
    Patch("mcp.client.session", "ClientSession.call_tool", _to_server),
]
