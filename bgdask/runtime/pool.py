"""Map a function over any number of items on a Dask cluster."""

import os
import pickle
import queue
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import cloudpickle

from bgdask.errors import BgdaskError
from bgdask.runtime import child, local
from bgdask.runtime.progress import Bar
from bgdask.runtime.task import Call, Crashed, Failed, Interrupted, execute, node_threads, reporter
from bgdask.settings import Compute

if TYPE_CHECKING:
    from distributed import Client, Future

__all__ = ["Crashed", "Pool", "connect", "node_threads", "reporter"]

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_LOSSES = 10
"""A task that loses this many workers, through no fault of its own, ends the job."""


@dataclass
class _Task(Generic[Item]):
    item: Item
    call: bytes
    losses: int = 0


class Pool:
    """A cluster that is reached when it is first needed."""

    def __init__(self, start: Callable[[], "Client"], cores: int, check: Callable[[], None]):
        self._start, self._cores, self._check = start, cores, check

    @cached_property
    def client(self) -> "Client":
        return self._start()

    @property
    def cores(self) -> int:
        """The threads that the cluster has, or may grow to."""
        return self._cores or max(1, sum(self.client.nthreads().values()))

    def map(
        self,
        function: Callable[..., Result],
        items: Iterable[Item],
        *shared: Any,
        bar: Bar | None = None,
        size: Callable[[Item], float] = lambda _: 1,
        patience: float | None = None,
    ) -> Iterator[tuple[Item, Result | Crashed]]:
        """Yield `(item, function(item, *shared))` as the calls finish; raise what they raise.

        Items are drawn as they are needed. A call may run more than once. Each advances `bar` by
        `size(item)`. One that reports nothing for `patience` seconds is taken to hang.
        """
        common = cloudpickle.dumps((function, shared))
        tasks = (
            _Task(item, pickle.dumps(Call(common, cloudpickle.dumps(item), patience)))
            for item in items
        )
        flight = _Flight(self, bar or Bar("", None, ""))
        try:
            while flight.fill(tasks):
                key, task, outcome = flight.next_finished()
                if isinstance(outcome, Failed):
                    raise outcome.error
                if isinstance(outcome, Interrupted):
                    flight.retry(key, task)
                else:
                    flight.bar.advance(size(task.item), key)
                    yield task.item, outcome
        finally:
            flight.close()


class _Flight:
    """The tasks of one `map` that Dask knows of."""

    def __init__(self, pool: Pool, bar: Bar) -> None:
        self.pool, self.bar = pool, bar
        self.topic = f"bgdask-{uuid.uuid4().hex}"
        self.running: dict[str, tuple[Future, _Task[Any]]] = {}
        self.finished: queue.SimpleQueue[Future] = queue.SimpleQueue()
        self.subscribed = False

    def fill(self, tasks: Iterator[_Task[Any]]) -> bool:
        for task in islice(tasks, max(0, 2 * self.pool.cores - len(self.running))):
            self._submit(task)
        return bool(self.running)

    def retry(self, key: str, task: _Task[Any]) -> None:
        self.bar.advance(0, key)
        task.losses += 1
        if task.losses >= MOST_LOSSES:
            raise BgdaskError(
                f"one task lost its worker {MOST_LOSSES} times; give workers more time or memory"
            )
        self._submit(task)

    def _submit(self, task: _Task[Any]) -> None:
        client = self.pool.client
        if not self.subscribed:
            client.subscribe_topic(self.topic, self._on_report)
            self.subscribed = True
        key = f"bgdask-{uuid.uuid4().hex}"
        arguments = task.call, f"task {key}", self.topic, task.losses > 0, os.getpid()
        future = client.submit(execute, *arguments, key=key)
        self.running[f"task {key}"] = future, task
        future.add_done_callback(self.finished.put)

    def _on_report(self, event: tuple[float, tuple[str, float]]) -> None:
        key, done = event[1]
        if key in self.running:
            self.bar.report(key, done)

    def next_finished(self) -> tuple[str, _Task[Any], Any]:
        from distributed import KilledWorker

        future = None
        while future is None:
            self.pool._check()
            with suppress(queue.Empty):
                future = self.finished.get(timeout=1)
        key = f"task {future.key!s}"
        _, task = self.running.pop(key)
        try:
            return key, task, pickle.loads(future.result())
        except KilledWorker:
            return key, task, Interrupted()
        finally:
            future.release()

    def close(self) -> None:
        for future, _ in self.running.values():
            future.release()
        if self.subscribed and self.pool.client.status == "running":
            self.pool.client.unsubscribe_topic(self.topic)


_current: ContextVar[Pool | None] = ContextVar("pool", default=None)


@contextmanager
def connect(compute: Compute, preload: tuple[str, ...] = ()) -> Iterator[Pool]:
    """The pool of an enclosing `connect`, the caller's Dask client, or what `compute` asks for.

    This returns at once. Local workers import the modules `preload` while the caller goes on.
    """
    with ExitStack() as cleanup:
        pool = _current.get() or open_pool(compute, preload, cleanup)
        with using(pool):
            yield pool


@contextmanager
def using(pool: Pool) -> Iterator[None]:
    """Make every `connect` in the block give `pool`."""
    token = _current.set(pool)
    try:
        yield
    finally:
        _current.reset(token)


def open_pool(compute: Compute, preload: tuple[str, ...], cleanup: ExitStack) -> Pool:
    if client := _callers_client():
        return Pool(lambda: client, 0, lambda: None)
    cores = compute.workers or child.usable_cores()
    workers = local.Workers(cores, preload)
    cleanup.callback(workers.close)
    return Pool(lambda: local.start_scheduler(workers, cleanup), cores, workers.check)


def _callers_client() -> "Client | None":
    if "distributed" in sys.modules:
        with suppress(ValueError):
            return sys.modules["distributed"].default_client()
    return None
