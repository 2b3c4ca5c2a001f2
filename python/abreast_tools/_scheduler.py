"""Gives each conversation a queue, and each call its turn in it.

Calls whose conversation is unknown share a queue, in which nothing is ever refused, since the failure may have been
another user's. Nothing here is tied to one event loop or thread, because frameworks use several.
"""

import asyncio
import logging
import sys
import threading
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

# Where a framework does not name the response, a write's failure is reported this late. The model cannot have seen it
# yet, so the calls that arrive meanwhile were asked for with the write.
LATE_CALLS_SECONDS = 0.1
# Later writes wait this long, or for the timeout if that is longer, for a write that was given up and still runs.
MIN_OVERDUE_WAIT_SECONDS = 5.0
# No framework says when a response is done with, so only the latest are remembered.
MAX_RESPONSES = 4096


class NoResult(Exception):
    """The tool did not run, or ran out of time."""


class NotExecuted(NoResult):
    """The call did not run, because a write before it in its conversation failed."""


class TimedOut(NoResult):
    """The call ran for longer than `timeout`."""


_named: ContextVar[Hashable] = ContextVar("conversation", default=None)
# The calls within which the code runs. A task or thread that a call started may outlive it, so some may have ended.
_callers: ContextVar[tuple["_Call", ...]] = ContextVar("callers", default=())


@contextmanager
def conversation(key: Hashable = None) -> Iterator[None]:
    """Makes the calls inside it one conversation, whatever the framework says. Blocks with equal keys are the same one.

    A thread that you start yourself inherits this only through `contextvars.copy_context().run`.
    """
    token = _named.set(object() if key is None else ("named", key))
    try:
        yield
    finally:
        _named.reset(token)


@dataclass(frozen=True)
class Invocation:
    """What a framework says about a call."""

    arguments: Mapping[str, Any]
    conversation: Hashable = None
    response: Hashable = None
    call_id: str | None = None


@dataclass
class _Response:
    """Calls that the model asked for together."""

    call_ids: set[str | None] = field(default_factory=set)
    # The writes that failed or were not run, each with the reason to give for the calls that it stops.
    failures: list[tuple[str | None, str]] = field(default_factory=list)


@dataclass
class _Queue:
    # The calls that have not ended, in order.
    calls: list["_Call"] = field(default_factory=list)
    # For the calls that arrive now, if their response is not named.
    response: _Response = field(default_factory=_Response)
    # The queues of the calls that this one's tools make. In this queue, they would wait for their own callers.
    nested: dict[Hashable, "_Queue"] = field(default_factory=dict)


class Scheduler:
    """What the tools of one call to `schedule_tools` share. The lock guards all of it, and every `_Call`."""

    def __init__(self, limit: int | None, timeout: float | None) -> None:
        self.limit, self.timeout = limit, timeout
        self.lock = threading.RLock()
        self.queues: dict[Hashable, _Queue] = {}
        self._responses: OrderedDict[Hashable, _Response] = OrderedDict()

    def response_of(self, invocation: Invocation) -> _Response | None:
        if invocation.response is None:
            return None
        response = self._responses.setdefault(invocation.response, _Response())
        if len(self._responses) > MAX_RESPONSES:
            self._responses.popitem(last=False)
        # An id comes again when its call is retried, and then the first failure must not stop it.
        if invocation.call_id in response.call_ids:
            return None
        response.call_ids.add(invocation.call_id)
        return response


@dataclass(frozen=True)
class Policy:
    """How the calls of one tool are run."""

    scheduler: Scheduler
    name: str
    is_write: bool
    resource_of: Callable[[Mapping[str, Any]], str | None]
    failed: Callable[[Any], object] | None

    async def run(
        self,
        invocation: Invocation,
        start: Callable[[], Awaitable[Any]],
        *,
        uses_thread: bool = False,
        is_error: Callable[[Any], bool] | None = None,
    ) -> Any:
        """Runs a call in its turn. With `uses_thread`, `start` awaits a thread, which cancelling it would not stop."""
        call, timeout, watched = _Call(self, invocation), self.scheduler.timeout, self._watched(invocation)
        try:
            await asyncio.wrap_future(call.turn)
            with call.running():
                work = asyncio.ensure_future(watched.run_async(start) if watched else start())
            call.last_until(work)
            try:
                result = await asyncio.wait_for(asyncio.shield(work) if uses_thread else work, timeout)
            except asyncio.TimeoutError:
                if work.cancelled() or not work.done():
                    raise TimedOut(f"Timed out after {timeout} s.") from None
                result = work.result()
            if self._shows_failure(result, is_error) and (delay := call.fail()):
                await asyncio.sleep(delay)
            return result
        except BaseException as error:
            if delay := call.fail(error):
                await asyncio.sleep(delay)
            raise
        finally:
            call.report()

    def run_blocking(self, invocation: Invocation, function: Callable[[], Any], is_error: Callable[[Any], bool]) -> Any:
        """As `run`, for a framework that calls tools from threads."""
        call, timeout = _Call(self, invocation), self.scheduler.timeout
        if watched := self._watched(invocation):
            function = partial(watched.run, function)
        try:
            call.turn.result()
            with call.running():
                if timeout is None:
                    result = function()
                else:
                    thread = start_thread(function)
                    if not wait([thread], timeout).done:
                        raise TimedOut(f"Timed out after {timeout} s.")
                    result = thread.result()
            if self._shows_failure(result, is_error):
                time.sleep(call.fail())
            return result
        except BaseException as error:
            time.sleep(call.fail(error))
            raise
        finally:
            call.report()

    def _watched(self, invocation: Invocation) -> Any:
        """Under abreast, tells its preload that the call begins only when its turn has come."""
        preload = sys.modules.get("_abreast_preload")
        return preload and preload.accept(lambda: (self.name, invocation.call_id, dict(invocation.arguments)))

    def _shows_failure(self, result: Any, is_error: Callable[[Any], bool] | None) -> bool:
        try:
            return self.is_write and any(check and check(result) for check in (is_error, self.failed))
        except Exception:
            # It has not shown a failure, so it stops nothing.
            message = 'The option "failed" of schedule_tools raised on a result of %s, which counts as a success.'
            logging.getLogger("abreast_tools").warning(message, self.name, exc_info=True)
            return False


def start_thread(function: Callable[[], Any]) -> Future[Any]:
    """Runs the current call's function in a thread of its own, which the call then lasts as long as."""
    # asyncio's own pool has as few as five threads, for all users.
    pool = ThreadPoolExecutor(1)
    thread = pool.submit(copy_context().run, function)
    pool.shutdown(wait=False)
    _callers.get()[-1].last_until(thread)
    return thread


def _overlap(a: str | None, b: str | None) -> bool:
    return a is None or b is None or a == b


class _Call:
    """A place in a queue.

    A call is "overdue" if it was cancelled or timed out and its work goes on. It then holds back only writes. It is
    "stuck" once those have waited long enough.
    """

    def __init__(self, policy: Policy, invocation: Invocation) -> None:
        self.scheduler, self.name, self.is_write = policy.scheduler, policy.name, policy.is_write
        self.resource = policy.resource_of(invocation.arguments)
        self.key = _named.get() or invocation.conversation
        self.state: Literal["waiting", "running", "overdue", "stuck", "ended"] = "waiting"
        self.was_given_up = False
        # What keeps it from ending: its caller's wait, its work, and the calls that it has made.
        self.holds = 1
        self.patience: threading.Timer | None = None
        self.turn: Future[None] = Future()
        self.turn.set_running_or_notify_cancel()  # Only the queue may settle it.
        with self.scheduler.lock:
            callers = [call for call in _callers.get() if call.scheduler is self.scheduler and call.holds]
            self.caller = callers[-1] if callers else None
            if self.caller:
                self.caller.holds += 1
            self.queues: dict[Hashable, _Queue] = self.caller.queue.nested if self.caller else self.scheduler.queues
            self.queue: _Queue = self.queues.setdefault(self.key, _Queue())
            unnamed = _Response() if self.key is None else self.queue.response
            self.response = self.scheduler.response_of(invocation) or unnamed
            self.queue.calls.append(self)
            self._begin_turns()

    @contextmanager
    def running(self) -> Iterator[None]:
        token = _callers.set((*(call for call in _callers.get() if call.holds), self))
        try:
            yield
        finally:
            _callers.reset(token)

    def last_until(self, work: "Future[Any] | asyncio.Future[Any]") -> None:
        with self.scheduler.lock:
            self.holds += 1
        work.add_done_callback(lambda _: self._release())

    def fail(self, error: BaseException | None = None) -> float:
        """If this is a write, stops the calls behind it. Returns the seconds to wait before reporting the failure."""
        with self.scheduler.lock:
            self.was_given_up = isinstance(error, TimedOut) or not isinstance(error, Exception | None)
            if not self.is_write or self.state == "ended":
                return 0
            if self.state == "waiting":
                # It stops only the calls behind it, so it keeps its place until its turn.
                return 0
            self.response.failures.append((self.resource, f"the earlier call to {self.name} failed"))
            # After a cancellation the framework has moved on, and nothing may hold it up.
            is_cancelled = not isinstance(error, Exception | None)
            return LATE_CALLS_SECONDS if self.response is self.queue.response and not is_cancelled else 0

    def report(self) -> None:
        """The caller has its result, or has left."""
        with self.scheduler.lock:
            # From now on, a call may come from a model that has seen this failure.
            has_failed = self.was_given_up or self.response.failures
            if self.is_write and has_failed and self.response is self.queue.response:
                self.queue.response = _Response()
            if self.was_given_up and self.state == "running" and self.holds > 1:
                self.state = "overdue"
                if self.is_write:
                    seconds = max(self.scheduler.timeout or 0, MIN_OVERDUE_WAIT_SECONDS)
                    self.patience = threading.Timer(seconds, self._stick)
                    self.patience.daemon = True
                    self.patience.start()
            self._release()

    def _stick(self) -> None:
        with self.scheduler.lock:
            if self.state == "overdue":
                self.state = "stuck"
                self._begin_turns()

    def _release(self) -> None:
        with self.scheduler.lock:
            self.holds -= 1
            if not self.holds:
                if self.state != "waiting":
                    self.state = "ended"
                if self.patience:
                    self.patience.cancel()
                if self.caller:
                    self.caller._release()
            self._begin_turns()

    def _begin_turns(self) -> None:
        """Starts or refuses each waiting call that no earlier one is in the way of, and drops those that have ended."""
        limit = self.scheduler.limit or len(self.queue.calls)
        running = sum(call.state == "running" for call in self.queue.calls)
        earlier: list[_Call] = []
        writes: list[_Call] = []
        for call in self.queue.calls:
            if call.state == "waiting" and running < limit:
                running += call._begin(earlier if call.is_write else writes)
            if call.state != "ended":
                earlier.append(call)
                if call.is_write:
                    writes.append(call)
        self.queue.calls = earlier
        if not earlier and self.queues.get(self.key) is self.queue:
            del self.queues[self.key]

    def _begin(self, rivals: list["_Call"]) -> bool:
        """Takes its turn if it has come, and returns whether the tool is to run."""
        reason = None
        for rival in rivals:
            if not _overlap(rival.resource, self.resource):
                continue
            if rival.state in ("waiting", "running"):
                return False
            if not (rival.is_write and self.is_write):
                continue
            if rival.state == "overdue" and not self._cause():
                return False
            # In a shared queue a stuck write is taken for dead, or it would stop every user's writes for good.
            if self.key is not None:
                reason = f"an earlier call to {rival.name} did not end in time, and is still running"
        reason = self._cause() or reason
        if not self.holds:
            reason = reason or f"the earlier call to {self.name} was cancelled"
        if reason is None:
            self.state = "running"
            self.turn.set_result(None)
            return True
        self.state = "ended"
        if self.is_write:
            self.response.failures.append((self.resource, reason))
        if self.holds:
            self.turn.set_exception(NotExecuted(f"Not executed: {reason}."))
        return False

    def _cause(self) -> str | None:
        return next((reason for resource, reason in self.response.failures if _overlap(resource, self.resource)), None)
