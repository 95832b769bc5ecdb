"""Work that may run side by side, for the layers that know nothing of threads."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event
from typing import Any

Task = Callable[[], Any]
"""What Dask calls a task: one call, for any thread to make."""
Parallel = Callable[[Sequence[Task]], list[Any]]
"""Starts the tasks in order, and returns their results once all have ended."""

_LONGEST_TURN_SECONDS = 2


def serial(tasks: Sequence[Task]) -> list[Any]:
    return [task() for task in tasks]


@contextmanager
def between(parallel: Parallel, first: Sequence[Task], last: Sequence[Task]) -> Iterator[None]:
    """Run the tasks and the body of the `with` side by side, as if the body were a task too.

    The body runs on the caller's thread, so it may yield. One of `parallel`'s threads rests
    meanwhile, so that no more cores are busy than were asked for. That thread goes back to work if
    the body takes long, as the body may be waiting for it.
    """
    if parallel is serial:
        serial(first)
        yield
        serial(last)
        return
    started, ended = Event(), Event()

    def rest() -> None:
        started.set()
        ended.wait(_LONGEST_TURN_SECONDS)

    waiter = ThreadPoolExecutor(1, thread_name_prefix="bgdask-waiter")
    running = waiter.submit(parallel, [*first, rest, *last])
    running.add_done_callback(lambda _: started.set())  # One of the first tasks may fail.
    waiter.shutdown(wait=False)
    try:
        started.wait()
        yield
    finally:
        ended.set()
    running.result()
