"""Many users at once on the same scheduled tools, against the scenario of ../users.ts. It prints JSON.

users.py LOOP faults SEED...    what each of 25 users' tools saw, for each seed
users.py LOOP time MS USERS...  the milliseconds that each number of users takes, if every call takes MS
"""

import asyncio
import json
import logging
import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

from abreast_tools import schedule_tools
from agents_for_users import AGENTS

USERS = 25
WRITES = ["pay", "mail"]
TIMEOUT_SECONDS = 0.6

loop_name, task, *numbers = sys.argv[1:]
framework, _, mode = loop_name.partition(" ")


def agent_with(call, hook, **options):
    """`call(name, key)` is a context manager around a tool's work, and gives the seconds that it takes."""

    def function_named(name):
        def in_thread(key: str) -> str:
            with call(name, key) as seconds:
                time.sleep(seconds)
            return "Done."

        async def on_loop(key: str) -> str:
            with call(name, key) as seconds:
                if seconds:
                    await asyncio.sleep(seconds)
            return "Done."

        function = in_thread if mode in ("threads", "blocking") else on_loop
        function.__name__ = function.__doc__ = name
        return function

    functions = [function_named(name) for name in ["look", *WRITES]]
    return AGENTS[framework](functions, lambda tools: schedule_tools(tools, writes=WRITES, **options), hook, mode)


class User:
    def __init__(self, number):
        self.number, self.hooks, self.writing, self.task = number, 0, 0, None
        self.record = {"ran": [], "failed": [], "overlaps": [], "wasCancelled": False}


# Only the test knows users by this. The scheduler has just what the framework passes it.
current = ContextVar("user")


async def with_faults(seed):
    """The seed decides each call's time and fate, each hook's delay, and who is cancelled when."""
    loop, lock = asyncio.get_running_loop(), threading.Lock()

    def draw(*labels):
        return random.Random(repr((seed, *labels))).random()

    @contextmanager
    def call(name, key):
        user, is_write = current.get(), name in WRITES
        fate, record, began = draw(user.number, key, "fate"), user.record, time.monotonic()
        with lock:
            record["ran"].append(key)
            if is_write and user.writing:
                record["overlaps"].append(key)
            user.writing += is_write
        if fate > 0.97:
            record["wasCancelled"] = True
            loop.call_soon_threadsafe(user.task.cancel)
        has_failed = True
        try:
            # A slow call in a thread goes on after its timeout, and some failures come at once.
            yield 0 if fate < 0.05 else TIMEOUT_SECONDS + 0.2 if 0.5 < fate < 0.52 else draw(user.number, key) / 60
            if fate < 0.12:
                raise RuntimeError("The card was declined.")
            has_failed = time.monotonic() - began > TIMEOUT_SECONDS
        finally:
            with lock:
                user.writing -= is_write
                if is_write and has_failed:
                    record["failed"].append(key)

    async def hook():
        user = current.get()
        user.hooks += 1
        if user.number % 2:
            await asyncio.sleep(draw(user.number, user.hooks, "hook") / 120)

    converse = agent_with(call, hook, timeout=TIMEOUT_SECONDS)

    async def serve(user):
        current.set(user)
        await converse()

    users = [User(number) for number in range(USERS)]
    for user in users:
        user.task = asyncio.create_task(serve(user))
    await asyncio.wait([user.task for user in users])
    for user in users:
        if not user.record["wasCancelled"]:
            user.task.result()
    while any(user.writing for user in users):
        await asyncio.sleep(0.01)
    return [user.record for user in users]


async def timed(call_ms, *counts):
    @contextmanager
    def call(name, key):
        yield call_ms / 1000

    converse = agent_with(call, lambda: asyncio.sleep(0))
    times = []
    for count in counts:
        began = time.perf_counter()
        await asyncio.gather(*(converse() for _ in range(count)))
        times.append((time.perf_counter() - began) * 1000)
    return times


async def main():
    # Most frameworks run a tool that is not async in the loop's pool, which a server must size for its users.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(4 * USERS))
    if task == "time":
        return await timed(*map(int, numbers))
    return [await with_faults(int(seed)) for seed in numbers]


# The frameworks log each failure with its traceback.
logging.disable(logging.ERROR)
print(json.dumps(asyncio.run(main())))
