"""What happens on a worker: one call, watched, and in a process of its own if it is suspect."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

import cloudpickle

from bgdask.runtime import child

TICK_SECONDS = 0.5
HUNG = 86
"""The exit status of a process that ended itself because a task made no progress."""


@dataclass(frozen=True)
class Crashed:
    """In place of the result of a task that crashes or hangs even in a process of its own."""

    reason: str


@dataclass(frozen=True)
class Failed:
    """In place of the result of a task that raised `error`."""

    error: Exception


@dataclass(frozen=True)
class Interrupted:
    """In place of the result of a task whose process was told to stop."""


class Call(NamedTuple):
    """A task as it travels. Dask does not look inside."""

    function_and_shared: bytes
    item: bytes
    patience: float | None


@dataclass
class _Watch:
    threads: int
    done: float = 0
    beats: int = 0

    def advance(self, amount: float = 0) -> None:
        self.done += amount
        self.beats += 1


_watch: ContextVar[_Watch | None] = ContextVar("watch", default=None)


def node_threads() -> int:
    """Inside a task, its worker's thread count. Elsewhere, the cores that we may use."""
    watch = _watch.get()
    return watch.threads if watch else child.usable_cores()


def reporter() -> Callable[[float], None]:
    """Inside a task, a function that any thread may call with each amount of work that it does."""
    return (_watch.get() or _Watch(1)).advance


def execute(call: bytes, key: str, topic: str, isolated: bool, driver: int) -> bytes:
    """The function that Dask runs."""
    from distributed import get_worker

    worker = get_worker()

    def report(done: float) -> None:
        worker.log_event(topic, (key, done))

    if isolated:
        return _run_isolated(call, worker.state.nthreads, report)
    return _run(pickle.loads(call), worker.state.nthreads, report, may_exit=driver != os.getpid())


def _run(call: Call, threads: int, report: Callable[[float], None], may_exit: bool) -> bytes:
    watch, ended = _Watch(threads), threading.Event()
    patience = call.patience if may_exit else None
    threading.Thread(target=_keep_watch, args=(watch, ended, report, patience), daemon=True).start()
    token = _watch.set(watch)
    try:
        function, shared = pickle.loads(call.function_and_shared)
        return cloudpickle.dumps(function(pickle.loads(call.item), *shared))
    except Exception as error:
        return _pickled_failure(error)
    finally:
        _watch.reset(token)
        ended.set()


def _pickled_failure(error: Exception) -> bytes:
    trace = "On a worker:\n" + "".join(traceback.format_exception(error))
    try:
        error = pickle.loads(cloudpickle.dumps(error))
    except Exception:
        error = RuntimeError(repr(error))
    error.add_note(trace)
    return cloudpickle.dumps(Failed(error))


def _keep_watch(
    watch: _Watch, ended: threading.Event, report: Callable[[float], None], patience: float | None
) -> None:
    """Pass on progress, and end the process if there is none: nothing else stops a thread.

    Ticks are counted and no clock is read, so a suspended job does not look hung.
    """
    beats = idle_ticks = 0
    while not ended.wait(TICK_SECONDS):
        if watch.beats != beats:
            beats, idle_ticks = watch.beats, 0
            report(watch.done)
        elif patience and (idle_ticks := idle_ticks + 1) * TICK_SECONDS > patience:
            os._exit(HUNG)


def _run_isolated(call: bytes, threads: int, report: Callable[[float], None]) -> bytes:
    with child.start(serve_one, stdout=subprocess.PIPE) as process:
        assert process.stdout
        child.send(process, (call, threads))
        try:
            while not isinstance(message := pickle.load(process.stdout), bytes):
                report(message)
        except (EOFError, pickle.UnpicklingError):
            return pickle.dumps(_cause_of_death(process.wait()))
        return message


def _cause_of_death(status: int) -> Crashed | Interrupted:
    if status == -signal.SIGTERM:
        return Interrupted()
    if status == HUNG:
        return Crashed("it hung")
    cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return Crashed(f"it crashed ({cause})")


def serve_one(receive: Callable[[], Any]) -> None:
    """The child process that runs one call, and writes its progress and then its result."""
    answers: BinaryIO = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    lock = threading.Lock()

    def answer(message: float | bytes) -> None:
        with lock:
            pickle.dump(message, answers)
            answers.flush()

    call, threads = receive()
    result = _run(pickle.loads(call), threads, answer, may_exit=True)
    sys.stdout.flush()
    answer(result)
