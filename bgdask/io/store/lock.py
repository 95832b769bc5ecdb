"""One writer at a time, on a disk or on S3, with nothing to clear away after a crash.

Each writer creates the next numbered file, which only one can do, renews it while it works, and
empties it at the end. The highest number holds the lock, unless its process is known to be dead or
has stopped renewing it.
"""

import json
import os
import socket
import threading
import time
import zlib
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Self

import psutil
from pydantic import Field

from bgdask.errors import BgdaskError
from bgdask.io.files.location import Location
from bgdask.io.store import paths
from bgdask.settings import Options
from bgdask.words import printable

RENEW_SECONDS, LEASE_SECONDS = 10, 120


class Claim(Options):
    """What a lock file holds. Version 0.1.0 wrote neither `namespace` nor `checksum`."""

    host: str
    pid: int = Field(gt=0, lt=2**31)
    started: float
    renewed: float
    namespace: str | None = None
    checksum: int | None = None

    @classmethod
    def ours(cls) -> Self:
        return cls(
            host=socket.gethostname(),
            pid=os.getpid(),
            started=_started(psutil.Process()),
            renewed=time.time(),
            namespace=_namespace(),
        )

    @classmethod
    def read(cls, content: bytes) -> Self | None:
        """None if it is damaged."""
        try:
            claim = cls.model_validate_json(content, strict=True)
        except ValueError:
            return None
        if claim.checksum is None and claim.renewed > time.time() + 86400:
            return None
        return claim if claim.checksum == claim._checksum() else None

    def encode(self) -> bytes:
        return json.dumps(self.model_dump() | {"checksum": self._checksum()}).encode()

    def _checksum(self) -> int | None:
        values = [self.host, self.pid, self.started, self.renewed, self.namespace]
        return None if self.namespace is None else zlib.crc32(json.dumps(values).encode())

    def can_be_looked_up(self) -> bool:
        """Whether it names another process, by a number that means the same to us."""
        here = self.host == socket.gethostname() and self.namespace in (None, _namespace())
        return here and self.pid != os.getpid()


class Lock:
    def __init__(self, root: Location) -> None:
        self._root, self._folder = root, root / paths.LOCKS
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)
        self._name = ""

    def __enter__(self) -> Self:
        older = self._names()
        self._refuse_if_live(older)
        self._name = f"{int(older[-1]) + 1 if older else 0:08}"
        try:
            (self._folder / self._name).create(Claim.ours().encode())
        except FileExistsError:
            raise BgdaskError(f"{self._root} is in use by another run") from None
        try:
            # The last file may have been empty only because it was being written.
            self._refuse_if_live(older)
        except BgdaskError:
            (self._folder / self._name).delete()
            raise
        self.check()
        for name in self._folder.names():
            if name in older or not name.isdecimal():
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

    def refuse_if_held(self) -> None:
        self._refuse_if_live(self._names())

    def _refuse_if_live(self, names: list[str]) -> None:
        with suppress(FileNotFoundError):
            if names and (why := _why_held(self._folder / names[-1])):
                raise BgdaskError(printable(f"{self._root} {why}"))

    def _names(self) -> list[str]:
        return sorted(filter(str.isdecimal, self._folder.names()), key=int)

    def _renew(self) -> None:
        while not self._released.wait(RENEW_SECONDS):
            with suppress(OSError, BgdaskError):
                (self._folder / self._name).write_bytes(Claim.ours().encode())


def _why_held(file: Location) -> str | None:
    if not (content := file.read_bytes()):
        return None
    if claim := Claim.read(content):
        why = f"is in use by process {claim.pid} on {claim.host}"
        if claim.can_be_looked_up():
            return why if _is_running(claim.pid, claim.started) else None
        why, renewed = f"{why}; if that run is dead, its lock ends", claim.renewed
    else:
        # A live holder would write it afresh within the lease.
        why = f"may be in use, but its lock is damaged; if no run is using it, delete {file}"
        why, renewed = f"{why} or try again", file.stat().modified_ns / 1e9
    left = renewed + LEASE_SECONDS - time.time()
    return f"{why} in {left:.0f} s" if left > 0 else None


def _namespace() -> str:
    """The boot and the PID namespace, which tell apart containers that share a host name."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        boot = ""
    with suppress(OSError):
        return f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    return boot


def _started(process: psutil.Process) -> float:
    """Seconds from boot, which setting the clock does not change."""
    return process.create_time() - psutil.boot_time()


def _is_running(pid: int, started: float) -> bool:
    try:
        process = psutil.Process(pid)
        return abs(_started(process) - started) < 2 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True
