"""Child processes that die with their parent and never import the caller's script."""

import ctypes
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

THREADS_A_PROCESS = 4
"""Kernels and decoders release the GIL, but the Python between them does not."""
ENVIRONMENT = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
"""Dask does the threading."""

# Ctrl-C reaches the whole process group, and is the parent's to handle.
_BOOT = """
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
sys.path[:] = sys.argv[3:]
from bgdask.runtime.child import serve
serve(*sys.argv[1:3])
"""

Process = subprocess.Popen[bytes]


def usable_cores() -> int:
    """The cores that the affinity mask and a container's quota leave us."""
    from dask.system import CPU_COUNT

    return CPU_COUNT


def share_threads(cores: int) -> list[int]:
    """The threads of each worker process."""
    count = -(-cores // THREADS_A_PROCESS)
    return [len(range(number, cores, count)) for number in range(count)]


@cache
def reuse_freed_memory() -> None:
    """Frames come and go by the megabyte: have glibc keep that memory, not fault it in again.

    This also undoes the trim threshold that Dask's nanny sets.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        mallopt(trim_threshold, 256 << 20)
        mallopt(top_pad, 64 << 20)
        mallopt(mmap_threshold, 32 << 20)


def start(target: Callable[[Callable[[], Any]], None], stdout: int | None = None) -> Process:
    """Run `target(receive)` in a new interpreter. `receive()` returns what `send` sends."""
    command = [sys.executable, "-P", "-c", _BOOT, target.__module__, target.__name__, *sys.path]
    environment = os.environ | ENVIRONMENT
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=stdout, env=environment)


def send(process: Process, message: Any) -> None:
    assert process.stdin
    with suppress(OSError, ValueError):  # It has died, and whoever waits for it will find out.
        pickle.dump(message, process.stdin)
        process.stdin.flush()


def stop(process: Process) -> None:
    process.kill()
    process.wait()
    for pipe in filter(None, (process.stdin, process.stdout)):
        with suppress(OSError):
            pipe.close()


def serve(module: str, name: str) -> None:
    messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(messages,), daemon=True).start()
    getattr(import_module(module), name)(messages.get)
    os._exit(0)


def _listen(messages: queue.SimpleQueue[Any]) -> None:
    """The pipe closes however the parent ends."""
    try:
        with open(0, "rb", closefd=False) as pipe:
            while True:
                messages.put(pickle.load(pipe))
    finally:
        os._exit(0)
