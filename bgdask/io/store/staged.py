"""A span's new results for one stage, which a worker writes where they can harm nothing."""

from functools import partial
from typing import Any, NamedTuple, TypeVar

from numpy.typing import NDArray

from bgdask.io.files.location import Location
from bgdask.io.store import tables
from bgdask.io.store.array_reader import ArrayReader, Cursor
from bgdask.io.store.arrays import Block, ShardedArray, StoredArray
from bgdask.io.store.records import Progress, Record, Span
from bgdask.io.store.schema.records import pack_record
from bgdask.io.store.transaction import Transaction
from bgdask.tasks import Parallel, serial

A = TypeVar("A", bound=StoredArray)


class SharedFile(NamedTuple):
    """A file of which a span has only some rows. The driver joins them to the others."""

    array: StoredArray
    number: int
    ours: slice


class StagedSpan:
    def __init__(self, root: Location, camera: str, span: Span, stage: str) -> None:
        self.transaction, self.camera, self.span, self.stage = (
            Transaction(root),
            camera,
            span,
            stage,
        )
        self.written: dict[str, Appender] = {}
        self.shared: dict[str, SharedFile] = {}
        self.tables: dict[tables.Table, tables.Rows] = {}
        """The span's rows of each, which the driver joins to those of the same hour."""
        self.progress: Progress

    def so_far(self, array: A) -> ArrayReader[A]:
        """An array as it is staged or, if it is not, as the store has it."""
        if array.name in self.written:
            return ArrayReader(self.transaction.staged(self.camera), array)
        return ArrayReader(self.transaction.root / self.camera, array)

    def appender(self, array: StoredArray, rows: range | None = None) -> "Appender":
        """A writer of this span's part of an array, or of other `rows` of it."""
        self.written[array.name] = Appender(self, array, rows or self.span.part(array.dims[0]))
        return self.written[array.name]

    def put(self, array: StoredArray, values: NDArray[Any]) -> None:
        self.appender(array).append(array.encode(values))

    def leave(self, array: StoredArray, rows: range | None = None) -> None:
        """Keep what is sound of this span's part of an array, or of other `rows` of it."""
        block = Cursor(self.so_far(array)).sound(rows or self.span.part(array.dims[0]))
        self.appender(array, rows).append(block)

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

    def finish(self, record: Record) -> None:
        """Add the record, which the driver moves into place last."""
        record.checksums |= {name: part.checksum for name, part in self.written.items()}
        record.checksums |= {
            table.name: tables.checksum(rows) for table, rows in self.tables.items()
        }
        self.progress = record.progress
        (self.transaction.root / self.record).write_bytes(pack_record(record))

    @property
    def record(self) -> str:
        """The key under which it waits."""
        return f"{self.transaction.folder}/record"


class Appender:
    """Stages consecutive rows of one array, a file at a time."""

    def __init__(self, staged: StagedSpan, array: StoredArray, rows: range) -> None:
        self._staged, self.array, self.rows = staged, array, rows
        self.checksum = 0
        self._next = rows.start
        self._block: Block | None = None

    def append(self, block: Block) -> None:
        """Add rows. A file is written as soon as the last of `rows` in it has come."""
        self.checksum = self.array.checksum(block, self.checksum)
        size = self.array.rows_per_file
        for number, part in self.array.files(range(self._next, self._next + len(block))):
            if self._block is None:
                self._block = self.array.empty()
            count = part.stop - part.start
            self._block[part], block = block[:count], block[count:]
            self._next += count
            if part.stop == size or self._next == self.rows.stop:
                key = f"{self._staged.camera}/{self.array.key(number)}"
                self._staged.transaction.write(key, self.array.pack(self._block))
                ours = slice(max(self.rows.start - number * size, 0), part.stop)
                if ours != slice(0, size):
                    self._staged.shared[key] = SharedFile(self.array, number, ours)
                self._block = None
