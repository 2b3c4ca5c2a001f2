"""The work of every Python tool: a sleep, whose true start and end go to the file that TOOL_LOG names."""

import asyncio
import json
import os
import time
from contextlib import nullcontext

WORK = os.environ.get("WORK")
lock = asyncio.Lock()


async def work(agent: str, tool: str, effect: str, ms: int, *, ok: bool = True) -> None:
    """Sleep and log. `ok` is false when the tool is about to refuse its input."""
    seconds = int(os.environ.get("TOOL_MS", ms)) / 1000
    async with lock if WORK == f"{effect} lock" else nullcontext():
        start = time.monotonic() * 1000
        if WORK == "blocking":
            time.sleep(seconds)  # noqa: ASYNC251
        else:
            await asyncio.sleep(seconds)
        end = time.monotonic() * 1000
    entry = {"agent": agent, "tool": tool, "effect": effect, "start": start, "end": end, "ok": ok}
    if path := os.environ.get("TOOL_LOG"):
        append(path, entry)


def append(path: str, entry: dict[str, object]) -> None:
    with open(path, "a", encoding="utf-8") as log:
        log.write(json.dumps(entry) + "\n")
