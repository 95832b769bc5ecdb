"""Let no more spans run at once than fit in memory. Those that do run share all the threads."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from bgdask.runtime.child import usable_cores

USABLE_SHARE = 0.7

_freed = threading.Condition()
_taken: list[float] = []


@contextmanager
def room_for(size: float, threads: int) -> Iterator[None]:
    """Wait until `size` bytes fit in the share of a worker of `threads`, or it is idle."""
    from distributed.system import MEMORY_LIMIT

    budget = USABLE_SHARE * MEMORY_LIMIT * min(threads / usable_cores(), 1)
    with _freed:
        _freed.wait_for(lambda: not _taken or sum(_taken) + size <= budget)
        _taken.append(size)
    try:
        yield
    finally:
        with _freed:
            _taken.remove(size)
            _freed.notify_all()
