"""How each framework runs a tool, what it then says of the conversation, and how it is told that a call did not run.

A framework is imported only once one of its tools has been given, so this package depends on none.
"""

import asyncio
import copy
import functools
import inspect
import json
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from typing import Any, Protocol

from ._scheduler import Invocation, NoResult, Policy, start_thread

AnyCoroutine = Coroutine[Any, Any, Any]
Wrapper = Callable[[Any, Policy], Any]


class _Named(Protocol):
    @property
    def name(self) -> str: ...


class _StrandsTool(Protocol):
    @property
    def tool_name(self) -> str: ...


FrameworkTool = _Named | _StrandsTool


def _as_async(function: Callable[..., Any]) -> Callable[..., Any]:
    if inspect.iscoroutinefunction(function):
        return function

    @functools.wraps(function)
    async def run(*args: Any, **kwargs: Any) -> Any:
        result = await asyncio.wrap_future(start_thread(functools.partial(function, *args, **kwargs)))
        # A decorator that is not async can hide a function that is.
        return await result if inspect.iscoroutine(result) else result

    return run


def _function(function: Callable[..., Any], policy: Policy) -> Any:
    """Keeps the name, signature and docstring, from which a framework's decorator makes the tool."""
    work, names = _as_async(function), list(inspect.signature(function).parameters)

    @functools.wraps(function)
    async def run(*args: Any, **kwargs: Any) -> Any:
        arguments = dict(zip(names, args, strict=False)) | kwargs
        return await policy.run(Invocation(arguments), lambda: work(*args, **kwargs))

    return run


def _openai_agents(tool: Any, policy: Policy) -> Any:
    uses_thread = hasattr(tool, "__wrapped__") and not inspect.iscoroutinefunction(tool.__wrapped__)
    # A copy gets its own invoker. That of `function_tool` turns exceptions into text, so the turn is taken inside it.
    tool = copy.copy(tool)
    has_invoker = hasattr(tool.on_invoke_tool, "_invoke_tool_impl")
    holder, attribute = (tool.on_invoke_tool, "_invoke_tool_impl") if has_invoker else (tool, "on_invoke_tool")
    invoke = getattr(holder, attribute)

    @functools.wraps(invoke)
    async def run(context: Any, text: str) -> Any:
        # Each call has a context of its own, but those of one run share their usage.
        invocation = Invocation(_json_object(text), conversation=id(context.usage))
        try:
            return await policy.run(invocation, lambda: invoke(context, text), uses_thread=uses_thread)
        except NoResult as error:
            return f"Error: {error}"

    setattr(holder, attribute, run)
    return tool


def _json_object(text: str) -> Mapping[str, Any]:
    try:
        return _mapping(json.loads(text))
    except ValueError:
        return {}


def _mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _langchain(tool: Any, policy: Policy) -> Any:
    from langchain_core.messages import ToolMessage
    from langchain_core.runnables import ensure_config
    from langchain_core.tools import BaseTool

    uses_thread = tool.coroutine is None if hasattr(tool, "coroutine") else type(tool)._arun is BaseTool._arun

    def is_error(result: object) -> bool:
        return isinstance(result, ToolMessage) and result.status == "error"

    def invocation_of(sent: Any, config: Any, call_id: str | None) -> Invocation:
        if _mapping(sent).get("type") == "tool_call":
            sent, call_id = sent["args"], sent.get("id")
        # In a graph, each run has a stream writer of its own, and each step a checkpoint, even if none is saved.
        graph = ensure_config(config).get("configurable", {})
        writer = getattr(graph.get("__pregel_runtime"), "stream_writer", None)
        step = tuple(graph.get("checkpoint_map", {}).values())
        return Invocation(_mapping(sent), id(writer) if writer else None, step if step and call_id else None, call_id)

    def refusal(error: NoResult, call_id: str | None) -> Any:
        if call_id is None:
            raise error
        return ToolMessage(f"Error: {error}", tool_call_id=call_id, name=policy.name, status="error")

    def read(args: tuple[Any, ...], kwargs: dict[str, Any], takes_config: bool) -> Invocation:
        sent = args[0] if args else kwargs.get("input", kwargs.get("tool_input"))
        config = args[1] if takes_config and len(args) > 1 else kwargs.get("config")
        return invocation_of(sent, config, kwargs.get("tool_call_id"))

    def blocking(method: str) -> Callable[..., Any]:
        def run(*args: Any, **kwargs: Any) -> Any:
            invocation = read(args, kwargs, method == "invoke")
            try:
                return policy.run_blocking(invocation, lambda: getattr(tool, method)(*args, **kwargs), is_error)
            except NoResult as error:
                return refusal(error, invocation.call_id)

        return run

    def awaited(method: str) -> Callable[..., Any]:
        async def run(*args: Any, **kwargs: Any) -> Any:
            invocation = read(args, kwargs, method == "ainvoke")
            start = functools.partial(getattr(tool, method), *args, **kwargs)
            try:
                return await policy.run(invocation, start, uses_thread=uses_thread, is_error=is_error)
            except NoResult as error:
                return refusal(error, invocation.call_id)

        return run

    # The turn is taken before LangChain hands the call to a thread, because threads start in any order.
    scheduled = tool.model_copy()
    vars(scheduled).update({name: blocking(name) for name in ("invoke", "run")})
    vars(scheduled).update({name: awaited(name) for name in ("ainvoke", "arun")})
    return scheduled


def _pydantic_ai(tool: Any, policy: Policy) -> Any:
    from pydantic_ai import ToolFailed

    schema = tool.function_schema

    async def call(arguments: dict[str, Any], context: Any) -> Any:
        invocation = Invocation(arguments, context.run_id, (context.run_id, context.run_step), context.tool_call_id)
        try:
            return await policy.run(
                invocation, lambda: schema.call(arguments, context), uses_thread=not schema.is_async
            )
        except NoResult as error:
            raise ToolFailed(str(error)) from error

    scheduled = copy.copy(tool)
    scheduled.function_schema = copy.copy(schema)
    scheduled.function_schema.call = call
    return scheduled


def _google_adk(tool: Any, policy: Policy) -> Any:
    working = tool
    # ADK runs a function that is not async on the event loop, where it holds up every other call and user.
    if inspect.isroutine(function := getattr(tool, "func", None)) and not _is_generator(function):
        working = copy.copy(tool)
        working.func = _as_async(function)

    def is_error(result: object) -> bool:
        return bool(_mapping(result).get("error") or _mapping(result).get("isError"))

    async def run_async(*, args: dict[str, Any], tool_context: Any) -> Any:
        start = functools.partial(working.run_async, args=args, tool_context=tool_context)
        try:
            return await policy.run(Invocation(args, tool_context.invocation_id), start, is_error=is_error)
        except NoResult as error:
            return {"error": str(error)}

    scheduled = copy.copy(tool)
    scheduled.run_async = run_async
    return scheduled


def _strands(tool: Any, policy: Policy) -> Any:
    function = getattr(tool, "_tool_func", None)
    uses_thread = function and not (inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function))

    def result_in(event: object) -> Mapping[str, Any]:
        result = _mapping(_mapping(event).get("tool_result", event))
        return result if "status" in result and "toolUseId" in result else {}

    async def stream(tool_use: Any, state: dict[str, Any], **kwargs: Any) -> AsyncIterator[Any]:
        progress: asyncio.Queue[Any] = asyncio.Queue()

        async def work() -> Any:
            # The agent stops reading at the result, so that is held back until the turn is over.
            result = None
            async for event in tool.stream(tool_use, state, **kwargs):
                if result_in(event):
                    result = event
                else:
                    progress.put_nowait(event)
            return result

        # An agent holds one conversation, and each cycle of its loop one response.
        agent = id(state["agent"]) if "agent" in state else None
        cycle = (agent, state["event_loop_cycle_id"]) if "event_loop_cycle_id" in state else None
        invocation = Invocation(_mapping(tool_use.get("input")), agent, cycle, tool_use.get("toolUseId"))
        call = asyncio.ensure_future(
            policy.run(
                invocation,
                work,
                uses_thread=bool(uses_thread),
                is_error=lambda event: result_in(event).get("status") == "error",
            )
        )
        call.add_done_callback(progress.put_nowait)
        try:
            while (event := await progress.get()) is not call:
                yield event
            if (result := call.result()) is not None:
                yield result
        finally:
            call.cancel()

    scheduled = copy.copy(tool)
    scheduled.stream = stream
    return scheduled


# By the package and the name of the class that a tool is an instance of.
_WRAPPERS: dict[tuple[str, str], Wrapper] = {
    ("agents", "FunctionTool"): _openai_agents,
    ("langchain_core", "BaseTool"): _langchain,
    ("pydantic_ai", "Tool"): _pydantic_ai,
    ("google", "BaseTool"): _google_adk,
    ("strands", "AgentTool"): _strands,
}


def _is_generator(function: object) -> bool:
    return inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)


def wrapper_for(tool: object) -> Wrapper:
    for base in type(tool).__mro__:
        if wrapper := _WRAPPERS.get((base.__module__.partition(".")[0], base.__name__)):
            return wrapper
    if inspect.isroutine(tool) and not _is_generator(tool):
        return _function
    raise TypeError(
        f"schedule_tools cannot schedule {getattr(tool, '__name__', None) or type(tool).__name__}. It takes functions "
        "that do not yield, and the single tools of the OpenAI Agents SDK, LangChain, Pydantic AI, Google ADK and "
        "Strands. If this one needs no turn, add it to the list afterwards."
    )


def name_of(tool: Any) -> str:
    return str(getattr(tool, "tool_name", None) or getattr(tool, "name", None) or tool.__name__)
