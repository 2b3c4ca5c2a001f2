"""No test depends on the machine's speed. The real frameworks are tested in conformance/frameworks."""

import asyncio
import inspect
import random
import threading
import typing
import unittest
from contextlib import nullcontext
from unittest.mock import patch

from abreast_tools import _scheduler as module
from abreast_tools import conversation, schedule_tools

HANG_SECONDS = 30
yield_once = asyncio.sleep


async def settle():
    for _ in range(20):
        await yield_once(0)


def outcome(task):
    if task.cancelled():
        return "cancelled"
    return type(task.exception()).__name__ if task.exception() else task.result()


class Tools:
    """Async tools that run until the test ends them. A call whose name starts with w is a write."""

    # Keeps the calls that a test leaves running from being collected before the loop cancels them.
    made: typing.ClassVar[list] = []

    def __init__(self, limit=8, user="Ada", **options):
        self.user = user
        Tools.made.append(self)
        self.running, self.tasks, self.started = {}, {}, []

        async def read(name):
            self.started.append(name)
            self.running[name] = asyncio.get_running_loop().create_future()
            try:
                return await self.running[name]
            finally:
                del self.running[name]

        async def write(name):
            return await read(name)

        self.read, self.write = schedule_tools([read, write], writes=["write"], max_concurrency=limit, **options)

    async def ask(self, *names):
        with conversation(self.user) if self.user else nullcontext():
            for name in names:
                self.tasks[name] = asyncio.create_task((self.write if name[0] == "w" else self.read)(name))
        return await self.now()

    async def end(self, name, fails=False):
        if fails:
            self.running[name].set_exception(OSError())
        else:
            self.running[name].set_result("ok")
        return await self.now()

    async def cancel(self, *names):
        for name in names:
            self.tasks[name].cancel()
        return await self.now()

    async def now(self):
        await settle()
        return sorted(self.running)

    def outcomes(self, *names):
        return [outcome(self.tasks[name]) for name in names]


@patch.object(module, "LATE_CALLS_SECONDS", 0)
class AsyncTools(unittest.IsolatedAsyncioTestCase):
    async def test_reads_overlap_and_writes_keep_their_turn(self):
        tools = Tools()
        assert await tools.ask("r1", "r2", "w1", "w2", "r3", "r4") == ["r1", "r2"]
        assert await tools.end("r2") == ["r1"]
        assert await tools.end("r1") == ["w1"]
        assert await tools.end("w1") == ["w2"]
        assert await tools.end("w2") == ["r3", "r4"]

    async def test_a_read_starts_as_soon_as_a_slot_is_free_even_after_a_failed_read(self):
        tools = Tools(limit=2)
        assert await tools.ask("r1", "r2", "r3", "r4") == ["r1", "r2"]
        assert await tools.end("r2", fails=True) == ["r1", "r3"]
        assert tools.outcomes("r2") == ["OSError"]

    async def test_a_failed_write_stops_its_batch_and_not_the_next(self):
        tools = Tools()
        await tools.ask("w1", "r1", "w2")
        assert await tools.end("w1", fails=True) == []
        assert tools.outcomes("w1", "r1", "w2") == ["OSError", "NotExecuted", "NotExecuted"]
        assert str(tools.tasks["r1"].exception()) == "Not executed: the earlier call to write failed."
        assert await tools.ask("w3") == ["w3"]

    async def test_a_call_that_arrives_after_the_write_failed_is_stopped_too(self):
        tools, hold = Tools(), asyncio.Event()
        with patch.object(module, "LATE_CALLS_SECONDS", 1), patch.object(asyncio, "sleep", lambda _: hold.wait()):
            await tools.ask("w1")
            await tools.end("w1", fails=True)
            assert await tools.ask("w2") == []
            assert not tools.tasks["w1"].done()
            hold.set()
            await settle()
        assert tools.outcomes("w1", "w2") == ["OSError", "NotExecuted"]

    async def test_a_cancelled_batch_starts_nothing_more(self):
        tools = Tools()
        await tools.ask("r1", "w1", "r2")
        assert await tools.cancel("r1", "w1", "r2") == []
        assert tools.started == ["r1"]
        assert await tools.ask("w2") == ["w2"]

    async def test_a_cancelled_write_stops_only_the_calls_behind_it(self):
        tools = Tools(limit=1)
        await tools.ask("r1", "r2", "w1", "r3")
        await tools.cancel("w1")
        assert await tools.end("r1") == ["r2"]
        assert await tools.end("r2") == []
        assert tools.outcomes("w1", "r3") == ["cancelled", "NotExecuted"]

    async def test_a_cancelled_read_stops_nothing(self):
        tools = Tools()
        await tools.ask("w1", "r1", "w2")
        await tools.cancel("r1")
        assert await tools.end("w1") == ["w2"]

    async def test_a_sub_agent_does_not_wait_for_its_parent(self):
        async def delegate(depth):
            return sum(await asyncio.gather(tool(depth - 1), tool(depth - 1))) if depth else 1

        [tool] = schedule_tools([delegate], writes=["delegate"], max_concurrency=1)
        assert await asyncio.wait_for(tool(3), HANG_SECONDS) == 8

    async def test_random_batches_of_25_users(self):
        asyncio.get_running_loop().set_debug(False)
        for seed in range(20):
            with self.subTest(seed=seed):
                await self.run_random_batches(random.Random(seed))

    async def run_random_batches(self, rng):
        limit = rng.randint(1, 4)
        tools, expected = Tools(limit), {}
        # For each user, the calls of their batch that have not ended, in the order asked.
        batches = {f"user {number}": [] for number in range(25)}

        def due(batch):
            reads = next((index for index, name in enumerate(batch) if name[0] == "w"), len(batch))
            return batch[: min(reads, limit) or 1]

        async def end(batch, name, ending):
            await (tools.cancel(name) if ending == "cancelled" else tools.end(name, fails=ending != "ok"))
            index = batch.index(name)
            stop = len(batch) if name[0] == "w" and ending != "ok" else index + 1
            expected.update(dict.fromkeys(batch[index:stop], "NotExecuted") | {name: ending})
            del batch[index:stop]

        for step in range(200):
            tools.user, batch = rng.choice(list(batches.items()))
            if not batch:
                batch += [f"{rng.choice('rrw')}{step}.{index}" for index in range(rng.randint(1, 7))]
                await tools.ask(*batch)
            else:
                ending = rng.choice(["ok", "ok", "ok", "OSError", "cancelled"])
                await end(batch, rng.choice(batch if ending == "cancelled" else due(batch)), ending)
            assert await tools.now() == sorted(name for batch in batches.values() for name in due(batch))
        for batch in batches.values():
            while batch:
                await end(batch, batch[0], "ok")
        assert {name: outcome(task) for name, task in tools.tasks.items()} == expected
        assert not [name for name in tools.started if expected[name] == "NotExecuted"]


@patch.object(module, "LATE_CALLS_SECONDS", 0)
class Options(unittest.IsolatedAsyncioTestCase):
    async def test_a_failure_stops_nothing_where_the_conversation_is_unknown(self):
        tools = Tools(user=None)
        assert await tools.ask("w1", "w2", "w3") == ["w1"]
        assert await tools.end("w1", fails=True) == ["w2"]
        assert await tools.cancel("w2") == ["w3"]
        assert tools.outcomes("w1", "w2") == ["OSError", "cancelled"]

    async def test_writes_to_different_resources_overlap_and_fail_apart(self):
        tools = Tools(resource=lambda _, arguments: arguments["name"][1])
        assert await tools.ask("wa1", "wb1", "wa2", "wb2") == ["wa1", "wb1"]
        assert await tools.end("wa1", fails=True) == ["wb1"]
        assert await tools.end("wb1") == ["wb2"]
        assert tools.outcomes("wa1", "wa2") == ["OSError", "NotExecuted"]

    async def test_a_result_may_show_a_failure(self):
        tools = Tools(failed=lambda result: result == "ok")
        await tools.ask("w1", "w2")
        await tools.end("w1")
        assert tools.outcomes("w1", "w2") == ["ok", "NotExecuted"]

    async def test_a_failed_option_that_raises_stops_nothing(self):
        tools = Tools(failed=lambda result: result["error"])
        await tools.ask("w1", "w2")
        with self.assertLogs("abreast_tools"):
            assert await tools.end("w1") == ["w2"]

    async def test_a_timeout_cancels_an_async_write_and_stops_its_batch(self):
        tools = Tools(timeout=0.001)
        await tools.ask("w1", "w2")
        await asyncio.wait(tools.tasks.values())
        assert tools.outcomes("w1", "w2") == ["TimedOut", "NotExecuted"]
        assert not tools.running

    async def test_a_tool_gets_its_very_arguments_and_keeps_its_own_timeout_error(self):
        async def echo(value, *, error=None):
            if error:
                raise error
            return value

        [tool], value = schedule_tools([echo], writes=["echo"], timeout=HANG_SECONDS), object()
        assert await tool(value) is value
        with self.assertRaisesRegex(asyncio.TimeoutError, "socket"):
            await tool(value, error=asyncio.TimeoutError("socket"))

    @patch.object(module, "MIN_OVERDUE_WAIT_SECONDS", 0)
    async def test_a_write_that_never_ends_stops_only_its_own_conversation(self):
        may_end, started = threading.Event(), []
        self.addCleanup(may_end.set)

        async def attempt(user, name):
            with conversation(user) if user else nullcontext():
                [result] = await asyncio.gather(tool(name), return_exceptions=True)
            return type(result).__name__

        def write(name):
            started.append(name)
            may_end.wait()

        [tool] = schedule_tools([write], writes=["write"], timeout=0.01)
        for user, name in [("Ada", "a1"), ("Bo", "b1"), (None, "x1"), (None, "x2")]:
            assert await attempt(user, name) == "TimedOut"
        assert await attempt("Ada", "a2") == "NotExecuted"
        assert "a2" not in started

    async def test_the_writes_that_tools_make_keep_their_turn_even_if_nothing_waits_for_them(self):
        ends, log, tasks = asyncio.Event(), [], []

        async def write(name):
            log.append(name)
            await ends.wait()

        async def start(name):
            tasks.append(asyncio.create_task(scheduled_write(name)))
            await settle()

        scheduled_start, scheduled_write = schedule_tools([start, write], writes=["write"])
        await asyncio.gather(scheduled_start("a"), scheduled_start("b"))
        tasks.append(asyncio.create_task(scheduled_write("c")))
        await settle()
        assert log == ["a"]
        ends.set()
        await asyncio.gather(*tasks)
        assert log == ["a", "b", "c"]


@patch.object(module, "LATE_CALLS_SECONDS", 0)
class SyncTools(unittest.IsolatedAsyncioTestCase):
    async def test_more_reads_overlap_than_the_event_loop_has_threads(self):
        barrier = threading.Barrier(40, timeout=HANG_SECONDS)

        def read():
            return barrier.wait()

        [tool] = schedule_tools([read], writes=[], max_concurrency=40)
        assert sorted(await asyncio.gather(*(tool() for _ in range(40)))) == list(range(40))

    @patch.object(module, "MIN_OVERDUE_WAIT_SECONDS", HANG_SECONDS)
    async def test_the_next_batch_waits_for_a_cancelled_write_whose_thread_still_runs(self):
        began, may_end = threading.Event(), threading.Event()

        def write():
            began.set()
            may_end.wait(HANG_SECONDS)
            raise OSError

        async def other():
            return "ok"

        tool, other = schedule_tools([write, other], writes=["write", "other"])
        with conversation():
            first, waiting = asyncio.create_task(tool()), asyncio.create_task(other())
            await settle()
            assert began.wait(HANG_SECONDS)
            first.cancel()
            await settle()
            assert [outcome(first), outcome(waiting)] == ["cancelled", "NotExecuted"]
            later = asyncio.create_task(other())
        await settle()
        assert not later.done()
        may_end.set()
        assert await later == "ok"

    async def test_a_sub_agent_with_its_own_event_loop_does_not_wait_for_its_parent(self):
        def delegate(depth):
            return asyncio.run(asyncio.wait_for(tool(depth - 1), HANG_SECONDS)) + 1 if depth else 0

        [tool] = schedule_tools([delegate], writes=["delegate"])
        assert await tool(2) == 2


def search(query: "str", *, page: int = 1) -> list[str]:
    """Finds things."""


class Arguments(unittest.TestCase):
    def test_a_wrapper_keeps_what_a_schema_is_made_from(self):
        [tool] = schedule_tools([search], writes=[])
        assert (tool.__name__, tool.__doc__) == ("search", "Finds things.")
        assert inspect.signature(tool) == inspect.signature(search)
        assert typing.get_type_hints(tool) == {"query": str, "page": int, "return": list[str]}
        assert inspect.iscoroutinefunction(tool)

    def test_mistakes_are_refused(self):
        def stream():
            yield

        for tools, options, message in [
            ([search], {"writes": ["serch"]}, r"'serch'.*\['search'\]"),
            ([search], {"writes": "search"}, "a list of tool names"),
            ([search], {"writes": [], "max_concurrency": 0}, "1 or more"),
            ([search], {"writes": [], "timeout": 0}, "above 0"),
            ([search], {"writes": [], "resource": {"edit": "path"}}, "resource names 'edit'"),
            ({"search": search}, {"writes": []}, "a list of tools"),
            ([nullcontext()], {"writes": []}, "cannot schedule nullcontext"),
            ([stream], {"writes": []}, "cannot schedule stream"),
        ]:
            with self.subTest(message), self.assertRaisesRegex((TypeError, ValueError), message):
                schedule_tools(tools, **options)
