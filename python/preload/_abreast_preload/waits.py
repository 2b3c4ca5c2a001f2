"""The waits at which a call's work is seen to begin, and at which it is held."""

import functools
import os
import sys
from typing import Any

from .calls import SETTINGS, Call, context, current, now, report, running_loop
from .functions import is_in_app, watch_tools_in
from .patches import Function, Patch

_GATEWAY = ("127.0.0.1", int(SETTINGS["gateway"].rpartition(":")[2]))


def _place_in_app() -> str | None:
    frame: Any = sys._getframe()
    while frame and not is_in_app(frame.f_code.co_filename):
        frame = frame.f_back
    return f"{os.path.relpath(frame.f_code.co_filename)}:{frame.f_lineno}" if frame else None


def _block(call: Call, function: Function) -> Any:
    if running_loop() and "blockedAt" not in call.seen:
        call.seen["blockedAt"] = _place_in_app()
    is_held = call.first_wait()
    result = function()
    if is_held:
        call.hold_blocking()
    return result


def _blocking(original: Function) -> Function:
    def wait(*args: Any, **kwargs: Any) -> Any:
        call = current()
        return _block(call, lambda: original(*args, **kwargs)) if call else original(*args, **kwargs)

    return wait


def _touch_disk(*_: object) -> None:
    """On the event loop, a file is usually read too quickly for that to be a fault."""
    call = current()
    if call and not running_loop() and call.first_wait():
        call.hold_blocking()


def _audit(event: str, args: tuple[Any, ...]) -> None:
    # The preload's own reports have no mode, and a late import is not the tool's work.
    if event == "open" and args[1] and not str(args[0]).endswith((".py", ".pyc")):
        _touch_disk()


def _sqlite(connect: Function) -> Function:
    def traced(*args: Any, **kwargs: Any) -> Any:
        connection = connect(*args, **kwargs)
        connection.set_trace_callback(_touch_disk)
        return connection

    return traced


def _start_waiting(call: Call | None) -> None:
    """The call is about to wait in the event loop. Whatever wakes it is put off until the end of the hold."""
    if not (call and call.first_wait() and (loop := running_loop())):
        return

    def release() -> None:
        deferred, call.deferred = call.deferred or [], None
        if deferred:
            call.seen["hold"] = [call.seen.pop("wokenMs"), now()]
        for callback in deferred:
            callback()

    call.deferred = []
    loop.call_later(call.hold_seconds(), release)


def _call_soon(original: Function) -> Function:
    variable = context

    def call_soon(loop: Any, callback: Any, *args: Any, context: Any = None) -> Any:
        call = context and context.get(variable)
        if not (call and call.deferred is not None):
            return original(loop, callback, *args, context=context)
        handle = sys.modules["asyncio"].Handle(callback, args, loop, context)
        call.seen.setdefault("wokenMs", now())
        call.deferred.append(lambda: loop._ready.append(handle))
        return handle

    return call_soon


def _awaited(original: Function) -> Function:
    async def wait(*args: Any, **kwargs: Any) -> Any:
        call = current()
        is_held = call and call.first_wait()
        result = await original(*args, **kwargs)
        if call and is_held:
            await call.hold()
        return result

    return wait


def _sleep(original: Function) -> Function:
    async def sleep(delay: float, result: Any = None) -> Any:
        # A sleep is a wait only if it ends, which a deadline does not.
        since_ms = now()
        await original(delay)
        if delay > 0 and (call := current()) and call.first_wait(since_ms):
            await call.hold()
        return result

    return sleep


def _is_to_gateway(socket: Any) -> bool:
    try:
        return bool(socket.getpeername()[:2] == _GATEWAY)
    except OSError:
        return False


def _send(original: Function) -> Function:
    def send(socket: Any, data: Any, *args: Any, **kwargs: Any) -> Any:
        call = current()
        if _is_to_gateway(socket):
            data = list(data) if original.__name__ == "sendmsg" else data
            sent = b"".join(data) if isinstance(data, list) else bytes(data)
            watch_tools_in(sent)
            # The gateway holds the tools that it serves.
            if call and sent.startswith((b"POST /tools/", b"POST /mcp")):
                call.is_held = False
            elif call and sent.startswith(b"POST /"):
                call.asks_model = True
                report({"key": call.key, "asksModel": True})
        if call and socket.gettimeout() != 0:
            return _block(call, lambda: original(socket, data, *args, **kwargs))
        # With this byte, a thread wakes the event loop.
        if data != b"\0":
            _start_waiting(call)
        return original(socket, data, *args, **kwargs)

    return send


def _submit(original: Function) -> Function:
    """A pool's threads do not inherit the context."""

    def run(call: Call, function: Function, /, *args: Any, **kwargs: Any) -> Any:
        token = context.set(call)
        try:
            return function(*args, **kwargs)
        finally:
            context.reset(token)

    def submit(pool: Any, function: Function, /, *args: Any, **kwargs: Any) -> Any:
        call = current()
        return original(pool, functools.partial(run, call, function) if call else function, *args, **kwargs)

    return submit


sys.addaudithook(_audit)

PATCHES = [
    Patch("time", "sleep", _blocking),
    Patch("asyncio.tasks", "sleep", _sleep),
    Patch("asyncio.base_events", "BaseEventLoop.call_soon", _call_soon),
    *(Patch("socket", f"socket.{name}", _send) for name in ("send", "sendall", "sendmsg")),
    Patch("ssl", "SSLSocket.send", _send),
    # The sockets of uvloop cannot be seen from Python, so the app gets asyncio's own loop.
    Patch("uvloop", "Loop", lambda _: sys.modules["asyncio"].SelectorEventLoop),
    Patch("subprocess", "Popen.communicate", _blocking),
    *(Patch("asyncio.subprocess", f"Process.{name}", _awaited) for name in ("communicate", "wait")),
    Patch("concurrent.futures.thread", "ThreadPoolExecutor.submit", _submit),
    Patch("sqlite3.dbapi2", "connect", _sqlite),
    Patch("aiosqlite.core", "Connection._execute", _awaited),
    Patch("psycopg", "Connection.wait", _blocking),
    Patch("psycopg", "AsyncConnection.wait", _awaited),
]
