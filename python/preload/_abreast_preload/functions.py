"""Takes each function of the app that has a tool's name for that tool."""

import gc
import os
import re
import threading
from types import FunctionType
from typing import Any

from .calls import accept

_NAME = re.compile(rb'"name": ?"(\w+)"')
_NOT_THE_APPS = (os.path.dirname(os.__file__), os.path.dirname(__file__), "<frozen")
_COROUTINE, _GENERATORS = 0x80, 0x20 | 0x200
_names: set[str] = set()
_lock = threading.Lock()
# Whether a tool is defined inside a function, which makes it anew whenever it runs.
_has_closures = False


def is_in_app(file: str) -> bool:
    return not file.startswith(_NOT_THE_APPS) and not re.search(r"[\\/](site|dist)-packages[\\/]", file)


def _watch(function: Any) -> None:
    """The app and its framework already hold the function, so it is its code that is replaced."""
    code, is_async = function.__code__, bool(function.__code__.co_flags & _COROUTINE)
    original = FunctionType(code, function.__globals__, function.__name__, function.__defaults__, function.__closure__)
    original.__kwdefaults__, original.__annotations__ = function.__kwdefaults__, function.__annotations__
    original.__doc__, original.__dict__ = function.__doc__, {**function.__dict__, "_abreast_watched": True}

    def run(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        call = accept(lambda: (code.co_name, None, [*args, kwargs]), is_function=True)
        return (call.run_async if is_async else call.run)(lambda: original(*args, **kwargs))

    # New code must use as many of the closure's cells as the old did.
    cells = ", ".join(f"cell{index}" for index in range(len(code.co_freevars)))
    source = (
        f"def outer({cells}):\n"
        f" {'async ' * is_async}def stub(*args, **kwargs):\n"
        f"  {f'nonlocal {cells}' if cells else 'pass'}\n"
        f"  run = 'run'\n"
        f"  return {'await ' * is_async}run(args, kwargs)\n"
        f" return stub"
    )
    scope: dict[str, Any] = {}
    exec(compile(source, __file__, "exec"), scope)
    stub = scope["outer"](*code.co_freevars).__code__
    function.__wrapped__ = original
    function.__code__ = stub.replace(co_consts=tuple(run if each == "run" else each for each in stub.co_consts))


def watch_tools_in(request: bytes) -> None:
    """Watches the tools that a piece of a model request names."""
    global _has_closures
    names = {name.decode() for name in _NAME.findall(request)}
    with _lock:
        if not names or (names <= _names and not _has_closures):
            return
        _names.update(names)
        for each in gc.get_objects():
            if type(each) is not FunctionType or each.__code__.co_name not in _names:
                continue
            code = each.__code__
            if is_in_app(code.co_filename) and not (code.co_flags & _GENERATORS or hasattr(each, "_abreast_watched")):
                _has_closures = _has_closures or "<locals>" in each.__qualname__
                _watch(each)
