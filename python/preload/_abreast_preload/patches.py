"""Changes a module's functions when the app imports it, so that nothing is loaded that the app does not load."""

import functools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from .calls import report

Function = Callable[..., Any]


class Patch(NamedTuple):
    module: str
    # A function, or a class and its method.
    path: str
    # Gets what is there, and returns what is to take its place.
    replace: Callable[[Any], Any]
    # For an adapter: the name under which to say whether it fits.
    framework: str | None = None


def _apply(patch: Patch, module: Any) -> None:
    try:
        *owners, name = patch.path.split(".")
        owner = functools.reduce(getattr, owners, module)
        original = getattr(owner, name)
        replacement = patch.replace(original)
        setattr(owner, name, replacement if isinstance(replacement, type) else functools.wraps(original)(replacement))
        fits = True
    except Exception:
        fits = False
    if patch.framework:
        report({"key": patch.module, "adapter": patch.framework, "fits": fits})


class _Finder:
    def __init__(self, patches: list[Patch]) -> None:
        self.patches = patches
        self.modules = {patch.module for patch in patches}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self.modules:
            return None
        others = (each for each in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(each, "find_spec"))
        spec: Any = next(filter(None, (each.find_spec(name, path, target) for each in others)), None)
        # The loader of a source file is that module's alone.
        if spec and getattr(spec.loader, "name", None) == name:
            load = spec.loader.exec_module

            def load_and_patch(module: Any) -> None:
                load(module)
                self.patch(name, module)

            spec.loader.exec_module = load_and_patch
        return spec

    def patch(self, name: str, module: Any) -> None:
        for patch in self.patches:
            if patch.module == name:
                _apply(patch, module)


def install(patches: list[Patch]) -> None:
    finder = _Finder(patches)
    for name in finder.modules & sys.modules.keys():
        finder.patch(name, sys.modules[name])
    sys.meta_path.insert(0, finder)
