"""A span's results for one stage as they lie in the store, in a form that a worker can be sent."""

from typing import NamedTuple

from bgdask.io.files.location import Location
from bgdask.io.store.array_reader import ArrayReader
from bgdask.io.store.arrays import ShardedArray, StoredArray
from bgdask.io.store.bookkeeping import Bookkeeping
from bgdask.io.store.chunks import Corrupt
from bgdask.io.store.records import Progress, Record, Span
from bgdask.io.store.schema.records import unpack_record
from bgdask.io.store.state import Group


class StoredSpan(NamedTuple):
    books: Bookkeeping
    camera: str
    group: Group
    span: Span
    stage: str
    progress: Progress | None
    """None if the stage has no record of it."""

    def __str__(self) -> str:
        return f"{self.camera}, rows {self.span.rows.start} to {self.span.rows.stop - 1}"

    @property
    def root(self) -> Location:
        return self.books.root

    @property
    def done(self) -> bool:
        return self.progress is not None and self.progress.done

    @property
    def key(self) -> str:
        assert self.progress
        return self.progress.key(self.camera, self.stage, self.span.cell)

    @property
    def is_last(self) -> bool:
        return self.span.rows.stop == self.group.lengths["time"]

    def record(self) -> Record | None:
        """None if it is missing or damaged."""
        try:
            return unpack_record(self.books.read(self.key)) if self.progress else None
        except (FileNotFoundError, Corrupt):
            return None

    def reader(self, array: StoredArray) -> ArrayReader[StoredArray]:
        return ArrayReader(self.root / self.camera, array)

    def part(self, array: StoredArray) -> range:
        """Its rows of an array. The model belongs to the last span."""
        if (dim := array.dims[0]) in ("time", "span"):
            return self.span.part(dim)
        return range(self.group.lengths[dim] if self.is_last else 0)

    def altered(self, record: Record, frames: bool = True) -> list[str]:
        """The variables that can no longer be read as its record says that they were written.

        Kept `frames`, the only arrays in tiles, take far longer to check than all else.
        """
        return [
            name
            for name, checksum in record.checksums.items()
            if (array := self.group.arrays.get(name)) and self.part(array)
            if frames or not (isinstance(array, ShardedArray) and array.split)
            if self.reader(array).checksum(self.part(array)) != checksum
        ]
