"""The interface that local paths and s3:// URLs share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self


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
    def walk(
        self, *, closed_by: str = "", unreachable: list[str] | None = None
    ) -> Iterator[tuple[Self, Stat]]:
        """Every file below this folder, in no set order. Links are followed, each folder once.

        Of a folder that holds a file named `closed_by`, all else may be left out. Folders that
        cannot be listed and links that lead nowhere are added to `unreachable`.
        """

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
