"""mypy checks this file, which is never run: a tool object keeps its type, and a function becomes async."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, assert_type

from abreast_tools import schedule_tools


@dataclass
class FunctionTool:
    name: str


def search(query: str) -> str:
    return query


assert_type(schedule_tools([FunctionTool("search")], writes=[]), list[FunctionTool])
assert_type(schedule_tools([search], writes=[]), list[Callable[..., Coroutine[Any, Any, Any]]])
assert_type(schedule_tools([search, FunctionTool("send")], writes=["send"]), list[Any])
