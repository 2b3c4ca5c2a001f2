"""Knows which tool call is running, holds it, and reports it."""

import itertools
import json
import os
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from time import sleep as real_sleep
from typing import Any

SETTINGS = json.loads(os.environ["ABREAST_PRELOAD"])
MAX_INPUT_LENGTH = 10_000
# An app's tests may freeze the clock.
_clock, _keys = [time.time], itertools.count()
context: "ContextVar[Call | None]" = ContextVar("abreast_call", default=None)


def now() -> float:
    return _clock[0]() * 1000


def report(sighting: dict[str, Any]) -> None:
    # The app may outlive abreast, or be forbidden to write there. Its calls then count as not seen.
    with suppress(OSError):
        file = os.open(SETTINGS["log"], os.O_WRONLY | os.O_APPEND)
        os.write(file, json.dumps(sighting).encode() + b"\n")
        os.close(file)


def running_loop() -> Any:
    return sys.modules["asyncio"]._get_running_loop() if "asyncio.events" in sys.modules else None


def current() -> "Call | None":
    """A call that has ended may still be the context of something that it set off."""
    call = context.get()
    return call if call and not call.has_ended else None


class Call:
    def __init__(self, name: str, call_id: str | None, text: str, outer: "Call | None", is_function: bool) -> None:
        self.key = f"{os.getpid()} {next(_keys)}"
        self.name, self.id, self.text, self.outer, self.is_function = name, call_id, text, outer, is_function
        self.entered_ms = 0.0
        self.is_held = self.has_ended = self.is_handed_over = self.is_claimed = self.asks_model = False
        # What the last report will say.
        self.seen: dict[str, Any] = {}
        # The event loop's callbacks that wait for the end of the hold, while there is one.
        self.deferred: list[Callable[[], object]] | None = None

    def first_wait(self, since_ms: float | None = None) -> bool:
        """Marks the start of its work. It is true only at its first wait, and only if that is to be held."""
        if "workMs" in self.seen or self.is_handed_over:
            return False
        self.seen["workMs"] = since_ms or now()
        return self.is_held

    def hand_over(self) -> None:
        self.is_handed_over = self.is_claimed = True
        report({"key": self.key, "isHandedOver": True})

    def hold_seconds(self) -> float:
        return float(max(0, self.seen.get("workMs", self.entered_ms) + SETTINGS["holdMs"] - now()) / 1000)

    def hold_blocking(self) -> None:
        from_ms = now()
        real_sleep(self.hold_seconds())
        self.seen["hold"] = [from_ms, now()]

    async def hold(self) -> None:
        from_ms, loop = now(), running_loop()
        if loop and (seconds := self.hold_seconds()):
            over = loop.create_future()
            loop.call_later(seconds, lambda: over.done() or over.set_result(None))
            await over
            self.seen["hold"] = [from_ms, now()]

    def run(self, function: Callable[[], Any]) -> Any:
        with self:
            result = function()
            if self._is_held_at_end():
                self.hold_blocking()
            return result

    async def run_async(self, function: Callable[[], Awaitable[Any]]) -> Any:
        with self:
            result = await function()
            if self._is_held_at_end():
                await self.hold()
            return result

    def _is_held_at_end(self) -> bool:
        return self.is_held and bool(self.seen.get("gaveWay")) and "workMs" not in self.seen and not self.is_handed_over

    def __enter__(self) -> None:
        self.entered_ms, self.is_held = now(), os.path.exists(SETTINGS["holdFlag"])
        report({"key": self.key, "name": self.name, "id": self.id, "input": self.text, "enteredMs": self.entered_ms})
        self.token = context.set(self)
        if loop := running_loop():
            loop.call_soon(self.seen.update, {"gaveWay": True})
        else:
            # A thread beside the event loop, or beside other threads, gives way all the time.
            self.seen["gaveWay"] = threading.current_thread() is not threading.main_thread()

    def __exit__(self, error: object, *_: object) -> None:
        # A coroutine that is collected unfinished ends in another context.
        with suppress(ValueError):
            context.reset(self.token)
        self.has_ended = True
        # A decorator may try the function again.
        if self.outer and error:
            self.outer.is_claimed = False
        report({**self.seen, "key": self.key, "endMs": now(), "threw": error not in (None, GeneratorExit)})


class _Unseen:
    def run(self, function: Callable[[], Any]) -> Any:
        return function()

    async def run_async(self, function: Callable[[], Awaitable[Any]]) -> Any:
        return await function()


def accept(describe: Callable[[], tuple[str, Any, Any]], is_function: bool = False) -> Call | _Unseen:
    """Is told when a call is accepted, and gets its name, id and input. A call that is then refused is never run."""
    try:
        name, call_id, given = describe()
        text = given if isinstance(given, str) else json.dumps(given, default=_fields, ensure_ascii=False)
    except Exception:
        return _Unseen()
    outer, text = current(), text[:MAX_INPUT_LENGTH]
    # A sub-agent's calls are calls of their own. Any other tool that a tool uses is part of its work.
    if not outer or outer.asks_model:
        return Call(name, call_id, text, None, is_function)
    if name != outer.name or outer.is_function or outer.is_claimed or "workMs" in outer.seen:
        return _Unseen()
    outer.hand_over()
    return Call(name, outer.id or call_id, outer.text, outer, is_function)


def _fields(value: object) -> object:
    """The fields of a model that holds the arguments. Those of other objects may be large, or secret."""
    fields = vars(value).items() if hasattr(value, "__pydantic_fields__") else ()
    return {name: each for name, each in fields if isinstance(each, str | int | float)}
