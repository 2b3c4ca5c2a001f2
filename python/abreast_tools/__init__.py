"""Makes a framework's tool calls safe to start at once.

    tools = schedule_tools([get_stock, send_email], writes=["send_email"])

Within each conversation reads overlap, and a write runs alone, in the order in which the framework starts the calls.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypeVar, overload

from ._frameworks import AnyCoroutine, FrameworkTool, name_of, wrapper_for
from ._scheduler import NoResult, NotExecuted, Policy, Scheduler, TimedOut, conversation

__all__ = ["NoResult", "NotExecuted", "TimedOut", "conversation", "schedule_tools"]

Tool = TypeVar("Tool", bound=FrameworkTool)
Resource = str | Mapping[str, str] | Callable[[str, Mapping[str, Any]], str | None]


@overload
def schedule_tools(
    tools: Iterable[Tool],
    *,
    writes: Collection[str],
    max_concurrency: int | None = None,
    timeout: float | None = None,
    resource: Resource | None = None,
    failed: Callable[[Any], object] | None = None,
) -> list[Tool]: ...


@overload
def schedule_tools(
    tools: Iterable[Callable[..., Any]],
    *,
    writes: Collection[str],
    max_concurrency: int | None = None,
    timeout: float | None = None,
    resource: Resource | None = None,
    failed: Callable[[Any], object] | None = None,
) -> list[Callable[..., AnyCoroutine]]: ...


@overload
def schedule_tools(
    tools: Iterable[object],
    *,
    writes: Collection[str],
    max_concurrency: int | None = None,
    timeout: float | None = None,
    resource: Resource | None = None,
    failed: Callable[[Any], object] | None = None,
) -> list[Any]: ...


def schedule_tools(
    tools: Iterable[object],
    *,
    writes: Collection[str],
    max_concurrency: int | None = None,
    timeout: float | None = None,
    resource: Resource | None = None,
    failed: Callable[[Any], object] | None = None,
) -> list[Any]:
    """Returns copies of the tools that take turns. After a failed write, the calls that waited for it do not run.

    Args:
        tools: Tool objects of the OpenAI Agents SDK, LangChain, Pydantic AI, Google ADK or Strands, which say which
            conversation a call belongs to. A plain function does not, so its calls share one queue and are never
            refused, unless they are made inside `with conversation():`. It comes back as an async function.
        writes: The names of the tools that change something. All others are reads.
        max_concurrency: The most calls of one conversation that may run at once.
        timeout: The seconds that a call may run, not counting the wait for its turn.
        resource: What a call touches: an argument's name, a name for each tool, or a function of the tool's name and
            arguments. Calls on different resources may overlap, even if they write.
        failed: Whether a write's result reports a failure, for tools that return their errors.
    """
    if isinstance(tools, Mapping) or not isinstance(tools, Iterable):
        raise TypeError(f"schedule_tools takes a list of tools, not {type(tools).__name__}.")
    found = [(tool, wrapper_for(tool), name_of(tool)) for tool in tools]
    names = [name for _, _, name in found]
    if isinstance(writes, str):
        raise TypeError(f"writes is {writes!r}. Give a list of tool names.")
    writes = set(writes)
    # A misspelt name would let a write race.
    for option, given in {"writes": writes, "resource": resource if isinstance(resource, Mapping) else ()}.items():
        for name in given:
            if name not in names:
                raise ValueError(f"{option} names {name!r}, but no tool has that name. The tools are {names}.")
    if max_concurrency is not None and not max_concurrency >= 1:
        raise ValueError(f"max_concurrency is {max_concurrency}. Give 1 or more.")
    if timeout is not None and not 0 < timeout < float("inf"):
        raise ValueError(f"timeout is {timeout}. Give a number of seconds above 0, or leave it out.")
    if failed is not None and not callable(failed):
        raise TypeError(f"failed is {failed!r}. Give a function that takes a result.")

    scheduler = Scheduler(max_concurrency, timeout)
    return [
        wrap(tool, Policy(scheduler, name, name in writes, _resource_finder(resource, name), failed))
        for tool, wrap, name in found
    ]


def _resource_finder(resource: Resource | None, name: str) -> Callable[[Mapping[str, Any]], str | None]:
    def find(arguments: Mapping[str, Any]) -> str | None:
        if callable(resource):
            value = resource(name, arguments)
        else:
            field = resource.get(name) if isinstance(resource, Mapping) else resource
            value = None if field is None else arguments.get(field)
        # A list or an object could name some of what another call names.
        return str(value) if isinstance(value, str | int) else None

    return find
