"""Local paths and s3:// URLs behind one small interface."""

import os
import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

from bgdask.errors import UsageError
from bgdask.settings import AnyPath


class Stat(NamedTuple):
    """What tells one state of a file from another."""

    size: int
    modified_ns: int


@dataclass(frozen=True, order=True)
class Location(ABC):
    """A file or a folder. It holds only its address, so it can be stored, logged and sent.

    A missing file raises FileNotFoundError.
    """

    url: str
    """An absolute path, or s3://bucket/key, with no slash at the end."""

    def __str__(self) -> str:
        return self.url

    def __truediv__(self, name: str) -> Self:
        return type(self)(f"{self.url.rstrip('/')}/{name}")

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def parent(self) -> Self:
        return type(self)(self.url.rpartition("/")[0] or "/")

    @property
    def path(self) -> Path | None:
        """The path on this machine, or None for an object store."""
        return None

    def exists(self) -> bool:
        return self.is_file() or self.is_dir()

    @abstractmethod
    def is_file(self) -> bool: ...

    @abstractmethod
    def is_dir(self) -> bool: ...

    @abstractmethod
    def stat(self) -> Stat: ...

    @abstractmethod
    def names(self) -> list[str]:
        """The files and folders directly in this folder, sorted. Empty if there is no folder."""

    @abstractmethod
    def walk(self) -> Iterator[tuple[Self, Stat]]:
        """Every file below this folder, in no set order."""

    @abstractmethod
    def open(self) -> BinaryIO:
        """A seekable reader, which PyAV and Pillow accept."""

    @abstractmethod
    def read_bytes(self) -> bytes: ...

    def read_range(self, start: int, stop: int) -> bytes:
        with self.open() as file:
            file.seek(start)
            return file.read(stop - start)

    @abstractmethod
    def move_to(self, target: Self) -> None:
        """Put this file in the place of `target`, which is never seen half written."""

    @abstractmethod
    def read_ranges(self, ranges: Sequence[tuple[int, int]]) -> list[bytes]:
        """The bytes from each start to its stop."""

    @abstractmethod
    def write_bytes(self, data: bytes, *, scratch: "Location | None" = None) -> None:
        """Write all of `data` or nothing, so that it outlasts a power cut.

        A kill may leave a partial file behind: in `scratch`, if that is given.
        """

    @abstractmethod
    def create(self, data: bytes) -> None:
        """Write a new file. Of all who try at once, the others get FileExistsError."""

    @abstractmethod
    def delete(self) -> None:
        """Remove this file, if it is there."""

    @abstractmethod
    def delete_tree(self) -> None:
        """Remove this folder and all in it, if it is there."""


def locate(where: AnyPath | Location) -> Location:
    """The location that a user's path or URL names."""
    if isinstance(where, Location):
        return where
    text = os.fspath(where)
    scheme, separator, rest = text.partition("://")
    if not separator or not scheme.isalnum():
        return Local(os.path.abspath(Path(text).expanduser()))  # noqa: PTH100 (keeps links)
    if scheme.lower() == "file":
        from urllib.request import url2pathname

        return locate(url2pathname(rest.removeprefix("localhost")))
    if scheme.lower() == "s3":
        from bgdask.io.files.s3 import S3

        return S3.parse(rest)
    raise UsageError(f"{scheme}:// addresses are not supported; give a path or an s3:// URL")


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
        return sorted(child.name for child in self.path.iterdir()) if self.is_dir() else []

    def walk(self) -> Iterator[tuple[Self, Stat]]:
        for folder, _, names in os.walk(self.url):
            for name in names:
                file = type(self)(folder) / name
                with suppress(FileNotFoundError):
                    yield file, file.stat()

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
