"""One writer at a time, on a disk or on S3, with nothing to clear away after a crash.

Each writer creates the next numbered file, which only one can do, and renews it while it works. The
highest number holds the lock, unless its process is known to be dead or has stopped renewing it.
"""

import json
import os
import socket
import threading
import time
from contextlib import suppress
from types import TracebackType
from typing import Any, Self

import psutil

from bgdask.errors import BgdaskError
from bgdask.io.files.location import Location
from bgdask.io.store import paths

RENEW_SECONDS, LEASE_SECONDS = 10, 120


class Lock:
    def __init__(self, root: Location) -> None:
        self._root, self._folder = root, root / paths.LOCKS
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)
        self._name = ""

    def __enter__(self) -> Self:
        older = self._names()
        self.refuse_if_held()
        self._name = f"{int(older[-1]) + 1 if older else 0:08}"
        try:
            (self._folder / self._name).create(_claim())
        except FileExistsError:
            raise BgdaskError(f"{self._root} is in use by another run") from None
        self.check()
        for name in set(self._folder.names()) - {self._name}:
            (self._folder / name).delete()
        self._renewer.start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._released.set()
        self._renewer.join()
        # The file stays, so that numbers never repeat. With no room to rewrite it, it must go.
        with suppress(BgdaskError):
            try:
                (self._folder / self._name).write_bytes(b"")
            except OSError:
                (self._folder / self._name).delete()

    def check(self) -> None:
        """Stop a writer that was presumed dead before it touches the store again."""
        if self._names()[-1:] != [self._name]:
            raise BgdaskError(f"another run has taken over {self._root}; this one stops")

    def holder(self) -> dict[str, Any] | None:
        """The live process that holds the lock, if any."""
        try:
            holder = json.loads((self._folder / self._names()[-1]).read_bytes())
        except (IndexError, FileNotFoundError, ValueError):
            return None
        if holder["host"] == socket.gethostname() and holder["pid"] != os.getpid():
            return holder if _is_running(holder["pid"], holder["started"]) else None
        return holder if time.time() < holder["renewed"] + LEASE_SECONDS else None

    def refuse_if_held(self) -> None:
        if holder := self.holder():
            message = f"{self._root} is in use by process {holder['pid']} on {holder['host']}"
            if holder["host"] != socket.gethostname():
                left = holder["renewed"] + LEASE_SECONDS - time.time()
                message += f"; if that run is dead, its lock ends in {left:.0f} s"
            raise BgdaskError(message)

    def _names(self) -> list[str]:
        return [name for name in self._folder.names() if name.isdigit()]

    def _renew(self) -> None:
        while not self._released.wait(RENEW_SECONDS):
            with suppress(OSError, BgdaskError):
                (self._folder / self._name).write_bytes(_claim())


def _claim() -> bytes:
    holder = {
        "host": socket.gethostname(),
        "pid": os.getpid(),
        "started": _started(psutil.Process()),
        "renewed": time.time(),
    }
    return json.dumps(holder).encode()


def _started(process: psutil.Process) -> float:
    """Seconds from boot, which setting the clock does not change."""
    return process.create_time() - psutil.boot_time()


def _is_running(pid: int, started: float) -> bool:
    try:
        process = psutil.Process(pid)
        return abs(_started(process) - started) < 2 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
