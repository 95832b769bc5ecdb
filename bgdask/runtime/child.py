"""Child processes that die with their parent and never import the caller's script."""

import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

ENVIRONMENT = {
    # Dask does the threading.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    # Frames come and go by the megabyte: glibc is to reuse that memory, not fault it in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
}

# Ctrl-C reaches the whole process group, and is the parent's to handle.
_BOOT = """
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
sys.path[:] = sys.argv[3:]
from bgdask.runtime.child import serve
serve(*sys.argv[1:3])
"""

Process = subprocess.Popen[bytes]
Target = Callable[[Callable[[], Any]], None]


def usable_cores() -> int:
    """The cores that the affinity mask and a container's quota leave us."""
    from dask.system import CPU_COUNT

    return CPU_COUNT


def start(target: Target, **options: Any) -> Process:
    """Run `target(receive)` in a new interpreter. `receive()` returns what `send` sends."""
    command = [sys.executable, "-P", "-c", _BOOT, target.__module__, target.__name__, *sys.path]
    return subprocess.Popen(command, stdin=subprocess.PIPE, env=os.environ | ENVIRONMENT, **options)


def send(process: Process, message: Any) -> None:
    assert process.stdin
    with suppress(BrokenPipeError):
        pickle.dump(message, process.stdin)
        process.stdin.flush()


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
