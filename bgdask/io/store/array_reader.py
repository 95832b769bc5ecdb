"""The rows of one stored array."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from bgdask.io.files.location import Location
from bgdask.io.store.arrays import Block, ShardedArray, StoredArray
from bgdask.io.store.chunks import Corrupt

A = TypeVar("A", bound=StoredArray, covariant=True)


@dataclass(frozen=True)
class ArrayReader(Generic[A]):
    """An array in a camera's folder. A file that is missing or unreadable holds empty rows."""

    folder: Location
    array: A

    def file(self, number: int) -> Location:
        return self.folder / self.array.key(number)

    def block(self, number: int) -> Block:
        return read_block(self.file(number), self.array)

    def blocks(self, rows: range) -> Iterator[Block]:
        return (self.block(number)[part] for number, part in self.array.files(rows))

    def read(self, rows: range) -> Block:
        return np.concatenate(list(self.blocks(rows)))

    def checksum(self, rows: range) -> int:
        """What `Appender.checksum` was, if these rows are still what it wrote."""
        total = 0
        for block in self.blocks(rows):
            total = self.array.checksum(self.array.without_damage(block), total)
        return total

    def picture(self: "ArrayReader[ShardedArray]", row: int) -> NDArray[Any] | None:
        """One picture, or None if it is absent or damaged."""
        block = self.array.without_damage(self.read(range(row, row + 1)))
        return self.array.decode(block[0]) if self.array.are_there(block)[0] else None


def read_block(file: Location, array: StoredArray) -> Block:
    try:
        return array.unpack(file.read_bytes())
    except (FileNotFoundError, Corrupt):
        return array.empty()


class Cursor(Generic[A]):
    """Reads rows of a volume in ascending order, each file once and only if it is needed."""

    def __init__(self, volume: ArrayReader[A]) -> None:
        self.volume, self._number = volume, -1
        self._block: Block

    def read(self, rows: range) -> Block:
        parts = []
        for number, part in self.volume.array.files(rows):
            if number != self._number:
                self._number, self._block = number, self.volume.block(number)
            parts.append(self._block[part])
        return np.concatenate(parts)

    def sound(self, rows: range) -> Block:
        return self.volume.array.without_damage(self.read(rows))
