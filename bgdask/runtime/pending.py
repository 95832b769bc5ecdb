"""The tasks of one map that Dask knows of: sent, heard from, lost and sent again."""

import pickle
import queue
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bgdask.errors import BgdaskError
from bgdask.runtime.cluster import Cluster
from bgdask.runtime.progress import Bar, say
from bgdask.runtime.task import Call, Crashed, Failed, Interrupted
from bgdask.runtime.version import exact_version

if TYPE_CHECKING:
    from distributed import Future

MOST_LOSSES = 20
"""A task that loses this many workers, through no fault of its own, ends the job."""
MOST_KILLS = 3
"""A task that is killed this often, alone in a process whose worker lives on, has crashed."""
WAIT_SECONDS = 5


@dataclass
class _Submitted:
    item: Any
    call: Call
    future: "Future"
    losses: int
    kills: int


class PendingTasks:
    def __init__(self, cluster: Cluster, name: str, bar: Bar, said: set[str]) -> None:
        self.topic = f"bgdask-{uuid.uuid4().hex}"
        self._cluster, self._name, self._bar, self._said = cluster, name, bar, said
        self._entry = _entry(exact_version())
        self._tasks: dict[str, _Submitted] = {}
        self._finished: queue.SimpleQueue[Future] = queue.SimpleQueue()
        self._started: float | None = None

    def __len__(self) -> int:
        return len(self._tasks)

    def room(self) -> int:
        """How many more tasks to send: one to run on each thread, and one to follow it."""
        with self._scheduler():
            return max(0, 2 * max(1, self._cluster.cores) - len(self))

    def send(self, item: Any, call: Call, losses: int = 0, kills: int = 0) -> None:
        client, key = self._cluster.client, f"{self._name}-{uuid.uuid4().hex}"
        with self._scheduler():
            if self._started is None:
                client.subscribe_topic(self.topic, self._hear)
                self._started = time.monotonic()
            future = client.submit(self._entry, pickle.dumps(call), key=key)
            self._tasks[key] = _Submitted(item, call, future, losses, kills)
            future.add_done_callback(self._finished.put)

    def completed(self, size: Callable[[Any], float]) -> Iterator[tuple[Any, Any]]:
        """The next item and its result, if there is one within a second."""
        key = None
        with suppress(queue.Empty):
            key = str(self._finished.get(timeout=1).key)
        if key is None:
            self._check_workers()
            return
        task = self._tasks.pop(key)
        result = self._fetch(task.future)
        if isinstance(result, Failed):
            raise result.error
        if isinstance(result, Interrupted):
            if task.kills + result.killed < MOST_KILLS:
                self._bar.advance(0, key)
                self._send_again(task, result)
                return
            result = Crashed("it was killed, perhaps for want of memory")
        self._bar.advance(size(task.item), key)
        yield task.item, result

    def close(self) -> None:
        for task in self._tasks.values():
            task.future.release()
        if self._started is not None and self._cluster.client.status == "running":
            self._cluster.client.unsubscribe_topic(self.topic)

    def _fetch(self, future: "Future") -> Any:
        from distributed import KilledWorker

        try:
            with self._scheduler():
                answer = future.result()
        except KilledWorker:
            return Interrupted()
        finally:
            future.release()
        return Failed(BgdaskError(answer)) if isinstance(answer, str) else pickle.loads(answer)

    def _send_again(self, task: _Submitted, cause: Interrupted) -> None:
        """Alone in a process, a task that crashes takes no other with it, and only it is blamed."""
        if task.losses + 1 == MOST_LOSSES:
            raise BgdaskError(
                f"one task lost its worker {MOST_LOSSES} times; give workers more time or memory"
            )
        call = task.call._replace(isolated=True)
        self.send(task.item, call, task.losses + 1, task.kills + cause.killed)

    def _hear(self, event: tuple[float, tuple[str, float | str]]) -> None:
        key, news = event[1]
        if isinstance(news, str):
            self._say_once(news)
        elif key in self._tasks:
            self._bar.report(key, news)

    def _check_workers(self) -> None:
        self._cluster.check()
        with self._scheduler():
            if time.monotonic() > (self._started or 0) + WAIT_SECONDS and not self._cluster.cores:
                self._say_once("Waiting for workers to join the scheduler.")

    def _say_once(self, line: str) -> None:
        if line not in self._said:
            self._said.add(line)
            say(line)

    @contextmanager
    def _scheduler(self) -> Iterator[None]:
        from distributed.client import ClosedClientError

        try:
            yield
        except (CancelledError, ClosedClientError, OSError):
            raise BgdaskError("the Dask scheduler is gone; the same command carries on") from None


def _entry(version: str) -> Callable[[bytes], bytes | str]:
    """The function that Dask runs. It travels as code, so it works where bgdask is missing."""

    def entry(call: bytes) -> bytes | str:
        import platform

        found = "no bgdask"
        with suppress(ImportError):
            from bgdask.runtime.version import exact_version

            found = f"bgdask {exact_version()}"
        if found != f"bgdask {version}":
            return (
                f"a worker on {platform.node()} has {found}, but this is bgdask {version}; "
                "install the same on both, and restart the worker"
            )
        from bgdask.runtime.task import execute

        return execute(call)

    return entry
