"""A span's new results, which a worker writes where they can harm nothing."""

from functools import partial
from typing import Any, TypeVar

from numpy.typing import NDArray

from bgdask.io.files.location import Location
from bgdask.io.store.array_reader import ArrayReader, Cursor
from bgdask.io.store.arrays import Block, ShardedArray, StoredArray
from bgdask.io.store.records import Record, Span, Tables
from bgdask.io.store.transaction import Appender, Transaction
from bgdask.tasks import Parallel, serial

A = TypeVar("A", bound=StoredArray)


class StagedSpan:
    def __init__(self, root: Location, camera: str, span: Span) -> None:
        self.change, self.camera, self.span = Transaction(root), camera, span
        self.written: dict[str, Appender] = {}

    def so_far(self, array: A) -> ArrayReader[A]:
        """An array as this draft has it or, if it has none, as the store does."""
        if array.name in self.written:
            return ArrayReader(self.change.staged(self.camera), array)
        return ArrayReader(self.change.root / self.camera, array)

    def appender(self, array: StoredArray, rows: range | None = None) -> Appender:
        """A writer of this span's part of an array, or of other `rows` of it."""
        rows = rows or self.span.part(array.dims[0])
        self.written[array.name] = Appender(self.change, self.camera, array, rows)
        return self.written[array.name]

    def put(self, array: StoredArray, values: NDArray[Any]) -> None:
        self.appender(array).append(array.encode(values))

    def leave(self, array: StoredArray) -> None:
        """Keep what is sound of this span's part of an array."""
        block = Cursor(self.so_far(array)).sound(self.span.part(array.dims[0]))
        self.appender(array).append(block)

    def patch(
        self,
        array: ShardedArray,
        rows: range,
        pictures: Any,
        part: Any,
        parallel: Parallel = serial,
    ) -> None:
        """Write pictures or, given the index of a `part` of each, only that part."""
        earlier, appender = self.so_far(array), self.appender(array, rows)

        def encode(number: int) -> Block:
            picture = pictures[number]
            if part and (whole := earlier.picture(rows[number])) is not None:
                whole[part] = picture[part]
                picture = whole
            return array.encode(picture[None])

        for block in parallel([partial(encode, number) for number in range(len(rows))]):
            appender.append(block)

    def finish(self, record: Record, tables: Tables) -> None:
        """Add the record, which goes in last and marks the span as done."""
        record.checksums |= {name: part.checksum for name, part in self.written.items()}
        self.change.then()
        if self.span.mark:
            self.change.delete(self.span.key(self.camera))
        self.change.write(self.span.key(self.camera, record.mark), record.pack(tables))
