"""Map a function over any number of items on a Dask cluster."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from itertools import chain, islice
from typing import Any, TypeVar

import cloudpickle

from bgdask.runtime.batch import BatchCluster
from bgdask.runtime.cluster import CallersCluster, Cluster, RunningCluster
from bgdask.runtime.local import LocalCluster
from bgdask.runtime.pending import PendingTasks
from bgdask.runtime.profile import BatchProfile, SchedulerProfile, chosen_profile
from bgdask.runtime.progress import Bar
from bgdask.runtime.task import THIS_PROCESS, Call, Crashed, node_threads, reporter
from bgdask.settings import Compute

__all__ = ["Crashed", "Pool", "connect", "node_threads", "open_pool", "reporter", "using"]

Item = TypeVar("Item")
Result = TypeVar("Result")


class Pool:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._said: set[str] = set()

    @property
    def cores(self) -> int:
        """The threads that the cluster has, or may grow to."""
        return max(1, self.cluster.cores)

    def map(
        self,
        function: Callable[..., Result],
        items: Iterable[Item],
        *shared: Any,
        bar: Bar | None = None,
        size: Callable[[Item], float] = lambda _: 1,
        warm_up: Callable[[], object] | None = None,
    ) -> Iterator[tuple[Item, Result | Crashed]]:
        """Yield `(item, function(item, *shared))` as the calls finish; raise what they raise.

        Items are drawn as they are needed. A call may run more than once. Each advances `bar` by
        `size(item)`. `warm_up` compiles the kernels that `function` uses, once on each node.
        """
        waiting = iter(items)
        if not (first := list(islice(waiting, 1))):
            return
        waiting = chain(first, waiting)
        common = cloudpickle.dumps((function, shared, warm_up))
        name = getattr(function, "__name__", "task").strip("_<>")
        with closing(
            PendingTasks(self.cluster, name, bar or Bar("", None, ""), self._said)
        ) as flight:
            while True:
                for item in islice(waiting, flight.room()):
                    packed = cloudpickle.dumps(item)
                    flight.send(item, Call(common, packed, THIS_PROCESS, flight.topic))
                if not flight:
                    return
                yield from flight.completed(size)

    @contextmanager
    def without_batch_jobs(self) -> Iterator["Pool"]:
        """This pool, or one on this machine if using this one would submit jobs."""
        if isinstance(self.cluster, BatchCluster):
            with closing(Pool(LocalCluster(None, ()))) as local:
                yield local
        else:
            yield self

    def close(self) -> None:
        self.cluster.cleanup.close()


_current: ContextVar[Pool | None] = ContextVar("pool", default=None)


@contextmanager
def connect(compute: Compute, preload: tuple[str, ...] = ()) -> Iterator[Pool]:
    """The pool of an enclosing `connect`, or else a new one that ends with the block."""
    if pool := _current.get():
        yield pool
    else:
        with closing(open_pool(compute, preload)) as pool, using(pool):
            yield pool


@contextmanager
def using(pool: Pool) -> Iterator[None]:
    """Make every `connect` in the block give `pool`."""
    token = _current.set(pool)
    try:
        yield
    finally:
        _current.reset(token)


def open_pool(compute: Compute, preload: tuple[str, ...] = ()) -> Pool:
    """The cluster that `compute` names, or that of the caller's Dask client, or a local one.

    This returns at once. Local workers import the modules `preload` while the caller goes on.
    """
    profile = chosen_profile(compute)
    if isinstance(profile, SchedulerProfile):
        return Pool(RunningCluster(profile))
    if isinstance(profile, BatchProfile):
        return Pool(BatchCluster(profile))
    if not profile and "distributed" in sys.modules:
        with suppress(ValueError):
            return Pool(CallersCluster(sys.modules["distributed"].default_client()))
    return Pool(LocalCluster(compute.workers or (profile.workers if profile else None), preload))
