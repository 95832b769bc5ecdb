"""Bring a camera's arrays into line with its index, a bounded batch of files at a time.

Rows only ever move one way in one change: later for new footage, and earlier for pruning. So the
files can be rewritten in place, starting from the end towards which the rows go.
"""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache, partial

from bgdask.io.store import coordinates
from bgdask.io.store.array_reader import ArrayReader, Cursor
from bgdask.io.store.arrays import StoredArray
from bgdask.io.store.edit import Move
from bgdask.io.store.index import RecordingIndex
from bgdask.io.store.schema.fields import INTEGER, TEXT, Kind, list_of, map_of, record
from bgdask.io.store.state import Group
from bgdask.io.store.transaction import Transaction

BATCH_BYTES, BATCH_FILES = 2**28, 1024


@dataclass
class Relocation:
    """What is still to be done to one camera's files. Each mapping is by dimension."""

    camera: str
    moves: dict[str, list[Move]]
    lengths: dict[str, int]
    """As they were before."""
    dirty: dict[str, list[range]]
    """Where coordinates are to be written."""
    done: int = 0
    """How many of its files are in place."""

    @property
    def still(self) -> dict[str, int]:
        """How many of the first rows, and of the first spans, stay where they are."""
        return {
            dim: len(moves[0].rows) if moves and moves[0].rows.start == moves[0].shift == 0 else 0
            for dim, moves in self.moves.items()
        }

    @property
    def shifts(self) -> bool:
        return self.still != self.lengths

    def batches(self, index: RecordingIndex, group: Group) -> Iterator[Transaction]:
        """Each is to be committed, with this relocation as it then is, before the next is made."""
        root, files = index.books.root, self._files(group)
        values = lru_cache(8)(partial(coordinates.coordinates, index))
        while self.done < len(files):
            batch, size, renamed = Transaction(root), 0, set[str]()
            cursors = cache(
                lambda name: Cursor(ArrayReader(root / self.camera, group.arrays[name]))
            )
            for array, number in files[self.done : self.done + BATCH_FILES]:
                key = self._key(array, number)
                if size > BATCH_BYTES or key in renamed:
                    break
                self.done += 1
                dim, step = array.dims[0], array.rows_per_file
                rows = range(number * step, (number + 1) * step)
                moves = within(self.moves[dim], rows)
                dirty = [part for each in self._dirty(array) if (part := overlap(each, rows))]
                if not dirty and moves == [Move(overlap(rows, range(self.lengths[dim])), 0)]:
                    continue
                if not dirty and moves and moves[0].rows == rows and moves[0].shift % step == 0:
                    source = self._key(array, number - moves[0].shift // step)
                    renamed.add(source)
                    batch.rename(source, key) if (root / source).is_file() else batch.delete(key)
                elif moves or dirty:
                    block = array.empty()
                    for part, shift in moves:
                        old = range(part.start - shift, part.stop - shift)
                        block[_slice(part, rows)] = cursors(array.name).read(old)
                    for part in dirty:
                        block[_slice(part, rows)] = values(dim, part)[array.name]
                    batch.write(key, content := array.pack(block))
                    size += len(content)
                else:
                    batch.delete(key)
            yield batch

    def _key(self, array: StoredArray, number: int) -> str:
        return f"{self.camera}/{array.key(number)}"

    def _dirty(self, array: StoredArray) -> list[range]:
        return self.dirty[array.dims[0]] if array.name in coordinates.NAMES else []

    def _files(self, group: Group) -> list[tuple[StoredArray, int]]:
        later = any(move.shift > 0 for moves in self.moves.values() for move in moves)
        files = []
        for array in group.arrays.values():
            if (dim := array.dims[0]) in self.moves:
                parts = self._dirty(array)
                if self.still[dim] < self.lengths[dim]:
                    parts = [
                        *parts,
                        range(self.still[dim], max(self.lengths[dim], group.lengths[dim])),
                    ]
                numbers = {number for part in parts for number, _ in array.files(part)}
                files += [(array, number) for number in numbers]
        # Files of the same rows come together, so that their coordinates are worked out once.
        return sorted(
            files,
            key=lambda file: (file[0].dims[0], file[1] * file[0].rows_per_file),
            reverse=later,
        )


_RANGE = Kind(lambda rows: [rows.start, rows.stop], lambda ends: range(*ends))
MOVING = list_of(
    record(
        Relocation,
        camera=TEXT,
        moves=map_of(list_of(record(Move, rows=_RANGE, shift=INTEGER))),
        lengths=map_of(INTEGER),
        dirty=map_of(list_of(_RANGE)),
        done=INTEGER,
    )
)


def overlap(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


def within(moves: list[Move], rows: range) -> list[Move]:
    first = bisect_right(moves, rows.start, key=lambda move: move.rows.stop)
    last = bisect_right(moves, rows.stop - 1, key=lambda move: move.rows.start)
    return [Move(overlap(move.rows, rows), move.shift) for move in moves[first:last]]


def _slice(part: range, rows: range) -> slice:
    return slice(part.start - rows.start, part.stop - rows.start)
