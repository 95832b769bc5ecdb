"""A span as it lies in the store, in a form that is small enough to send to a worker."""

from typing import NamedTuple

from bgdask.io.files.location import Location
from bgdask.io.store.array_reader import ArrayReader
from bgdask.io.store.arrays import Corrupt, ShardedArray, StoredArray
from bgdask.io.store.records import Record, Span, unpack_tables
from bgdask.io.store.state import Group


class StoredSpan(NamedTuple):
    root: Location
    camera: str
    group: Group
    span: Span

    def __str__(self) -> str:
        return f"{self.camera}, rows {self.span.rows.start} to {self.span.rows.stop - 1}"

    @property
    def is_last(self) -> bool:
        return self.span.rows.stop == self.group.lengths["time"]

    def record(self) -> Record | None:
        """None if it is missing or damaged."""
        try:
            content = (self.root / self.span.key(self.camera)).read_bytes()
            unpack_tables(content)
            return Record.unpack(content)
        except (FileNotFoundError, Corrupt):
            return None

    def damage(self, frames: bool = True) -> list[str]:
        """The variables of a done span that are no longer what it wrote.

        Kept `frames`, the only arrays in tiles, take far longer to check than all else.
        """
        if (record := self.record()) is None:
            return ["record"]
        return [
            name
            for name, checksum in record.checksums.items()
            if not self._matches(self.group.arrays[name], checksum, frames)
        ]

    def _matches(self, array: StoredArray, checksum: int, frames: bool) -> bool:
        if not frames and isinstance(array, ShardedArray) and array.split:
            return True
        dim = array.dims[0]
        if dim in ("time", "span"):
            rows = self.span.part(dim)
        elif self.is_last:
            rows = range(self.group.lengths[dim])
        else:
            return True  # A later span has replaced the model.
        return ArrayReader(self.root / self.camera, array).checksum(rows) == checksum
