"""Locations on this machine."""

import os
import shutil
import uuid
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from stat import S_ISDIR, S_ISREG
from typing import BinaryIO, Self

from bgdask.io.files.base import Location, Stat


class Local(Location):
    """A path on a disk or on a shared file system."""

    @property
    def path(self) -> Path:
        return Path(self.url)

    def is_file(self) -> bool:
        return self.path.is_file()

    def is_dir(self) -> bool:
        return self.path.is_dir()

    def stat(self) -> Stat:
        found = self.path.stat()
        return Stat(found.st_size, found.st_mtime_ns)

    def names(self) -> list[str]:
        return sorted(os.listdir(self.url)) if self.is_dir() else []  # noqa: PTH208 (quicker)

    def walk(
        self, *, closed_by: str = "", unreachable: list[str] | None = None
    ) -> Iterator[tuple[Self, Stat]]:
        folders, seen = deque([self.url]), set()
        unreachable = [] if unreachable is None else unreachable
        while folders:
            folder = folders.popleft()
            try:
                if (real := os.path.realpath(folder)) in seen:
                    continue
                seen.add(real)
                entries = {entry.name: entry for entry in os.scandir(folder)}
            except OSError:
                unreachable.append(folder)
                continue
            for name in [closed_by] if closed_by in entries else sorted(entries):
                entry = entries[name]
                try:
                    found = entry.stat()
                except OSError:
                    unreachable += [entry.path] * entry.is_symlink()
                    continue
                if S_ISDIR(found.st_mode):
                    folders.append(entry.path)
                elif S_ISREG(found.st_mode):
                    yield type(self)(entry.path), Stat(found.st_size, found.st_mtime_ns)

    def open(self) -> BinaryIO:
        return self.path.open("rb")

    def read_bytes(self) -> bytes:
        return self.path.read_bytes()

    def read_ranges(self, ranges: Sequence[tuple[int, int]]) -> list[bytes]:
        with self.path.open("rb", buffering=0) as file:
            return [file.read(stop - file.seek(start)) for start, stop in ranges]

    def write_bytes(self, data: bytes, *, scratch: Location | None = None) -> None:
        partial = type(self)((scratch or self.parent).url) / f"{uuid.uuid4().hex}.partial"
        try:
            partial.create(data)
            partial.move_to(self)
        finally:
            partial.delete()

    def create(self, data: bytes) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file)

    def move_to(self, target: Self) -> None:
        target.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.replace(target.path)

    def delete(self) -> None:
        self.path.unlink(missing_ok=True)

    def delete_tree(self) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.url)
