"""What happens on a worker: one call, watched, and in a process of its own if it is suspect."""

import os
import pickle
import platform
import signal
import subprocess
import threading
import traceback
import uuid
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple

import cloudpickle

from bgdask.errors import EXIT_HUNG
from bgdask.runtime import child
from bgdask.runtime.compiling import compile_once, on_compiling

TICK_SECONDS = 0.5
THIS_PROCESS = uuid.uuid4().hex

Report = Callable[[float | str], None]
"""Tells the driver how much of the task is done, or gives it a line for the user."""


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
    """In place of the result of a task whose process was stopped from outside."""

    killed: bool = False
    """By SIGKILL, which a batch system sends, but so does a machine that is out of memory."""


class Call(NamedTuple):
    """A task as it travels."""

    common: bytes
    """The function, its shared arguments and its warm-up."""
    item: bytes
    driver: str
    topic: str
    isolated: bool = False


@dataclass
class _Watch:
    threads: int
    done: float = 0
    compiling: bool = False

    def advance(self, amount: float) -> None:
        self.done += amount

    def note_compiling(self) -> None:
        self.compiling = True


_watch: ContextVar[_Watch | None] = ContextVar("watch", default=None)


def node_threads() -> int:
    """Inside a task, its worker's thread count. Elsewhere, the cores that we may use."""
    watch = _watch.get()
    return watch.threads if watch else child.usable_cores()


def reporter() -> Callable[[float], None]:
    """Inside a task, a function that any thread may call with each amount of work that it does."""
    return (_watch.get() or _Watch(1)).advance


def execute(packed: bytes) -> bytes:
    """Run a pickled Call on a Dask worker, and return its pickled result."""
    from distributed import get_worker

    call, worker = pickle.loads(packed), get_worker()
    key = worker.get_current_task()

    def report(news: float | str) -> None:
        worker.log_event(call.topic, (key, news))

    if call.driver != THIS_PROCESS:  # The caller's own process is not ours to tune.
        child.reuse_freed_memory()
    return (_run_isolated if call.isolated else _run)(call, worker.state.nthreads, report)


def _run(call: Call, threads: int, report: Report) -> bytes:
    watch, ended = _Watch(threads), threading.Event()
    threading.Thread(target=_pass_on, args=(watch, ended, report), daemon=True).start()
    token = _watch.set(watch)
    try:
        function, shared, warm_up = pickle.loads(call.common)
        with on_compiling(watch.note_compiling, expected=bool(warm_up)):
            if warm_up:
                compile_once(warm_up)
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


def _pass_on(watch: _Watch, ended: threading.Event, report: Report) -> None:
    reported = 0.0
    while not ended.wait(TICK_SECONDS):
        if watch.compiling:
            watch.compiling = False
            report(f"Compiling for the machine {platform.node()}, once. It may take a minute.")
        if watch.done != reported:
            report(reported := watch.done)


def _run_isolated(call: Call, threads: int, report: Report) -> bytes:
    process = child.start(serve_one, stdout=subprocess.PIPE)
    assert process.stdout
    try:
        child.send(process, (call, threads))
        while not isinstance(message := pickle.load(process.stdout), bytes):
            report(message)
        return message
    except (EOFError, pickle.UnpicklingError):
        return pickle.dumps(_cause_of_death(process.wait()))
    finally:
        child.stop(process)


def _cause_of_death(status: int) -> Crashed | Interrupted:
    if status == EXIT_HUNG:
        return Crashed("it hung")
    if status >= 0:
        return Crashed(f"it crashed (exit status {status})")
    if signal.Signals(-status).name in ("SIGTERM", "SIGKILL", "SIGHUP", "SIGUSR1", "SIGUSR2"):
        return Interrupted(killed=-status == signal.SIGKILL)
    return Crashed(f"it crashed ({signal.strsignal(-status)})")


def serve_one(receive: Callable[[], Any]) -> None:
    """The child process that runs one call, and writes its reports and then its result."""
    answers, lock = os.fdopen(os.dup(1), "wb"), threading.Lock()
    os.dup2(2, 1)

    def answer(message: float | str | bytes) -> None:
        with lock:
            pickle.dump(message, answers)
            answers.flush()

    child.reuse_freed_memory()
    call, threads = receive()
    answer(_run(call, threads, answer))
