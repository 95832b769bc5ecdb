"""Give a camera the rows of a new timeline, and carry over the results that are still true."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from bgdask.io.archive.timeline import PlacedSegment, Timeline
from bgdask.io.store import paths, variables
from bgdask.io.store.array_reader import ArrayReader, Cursor
from bgdask.io.store.arrays import StoredArray
from bgdask.io.store.camera import StoredCamera, overlap
from bgdask.io.store.index import RecordingIndex
from bgdask.io.store.records import Mark
from bgdask.io.store.state import Group, State
from bgdask.io.store.transaction import Transaction
from bgdask.kernels.forms import FEATURES

Margins = tuple[float, float]


class Move(NamedTuple):
    """Rows of the new layout, which were `shift` rows earlier in the old."""

    rows: range
    shift: int


class Layout:
    """A camera's new rows and spans, and where each was before."""

    def __init__(
        self, name: str, ledger: RecordingIndex, state: State, old: StoredCamera | None
    ) -> None:
        self.name, self.ledger, self.old = name, ledger, old
        self.timeline, self._keeps_frames = ledger.timeline, state.recipe.settings.keep_frames
        self.cells = dict(self.timeline.spans(state.span_seconds))
        self.lengths = {"time": len(self.timeline), "span": len(self.cells)}
        self.moves: dict[str, list[Move]] = {"time": [], "span": []}
        if old is not None:
            self.moves["time"] = _joined(_row_moves(old.timeline, self.timeline))
            self.moves["span"] = _joined(self._span_moves(old))

    @property
    def group(self) -> Group:
        if self.old is None:
            arrays = variables.of_camera(self.timeline.shape, self._keeps_frames)
            return Group({a.name: a for a in arrays}, self.lengths | {"feature": FEATURES})
        return replace(self.old.group, lengths=self.old.group.lengths | self.lengths)

    @property
    def still(self) -> dict[str, int]:
        """How many of the first rows, and of the first spans, stay where they are."""
        return {
            dim: len(moves[0].rows) if moves and moves[0].rows.start == moves[0].shift == 0 else 0
            for dim, moves in self.moves.items()
        }

    def still_done(self, margins: Margins) -> set[int]:
        """The cells of the spans that were done, and whose footage and margins have not changed."""
        if (old := self.old) is None:
            return set()
        return {
            span.cell
            for span in old.spans
            if span.done
            and span.cell in self.cells
            and self._is_as_before(old.timeline, span.rows, self.cells[span.cell], margins)
        }

    def stage(self, change: Transaction, margins: Margins) -> None:
        change.write_document(paths.ledger(self.name), self.ledger.to_json())
        grid = [(cell, rows.start, rows.stop) for cell, rows in self.cells.items()]
        change.write_document(paths.grid(self.name), grid)
        if self.old is not None:
            self._retire_spans(change, self.old, margins)
            for array in self.old.group.arrays.values():
                if array.dims[0] in self.moves:
                    self._move_rows(change, self.old, array)

    def _span_moves(self, old: StoredCamera) -> Iterator[Move]:
        before = {span.cell: span.number for span in old.spans}
        for number, cell in enumerate(self.cells):
            if cell in before:
                yield Move(range(number, number + 1), number - before[cell])

    def _retire_spans(self, change: Transaction, old: StoredCamera, margins: Margins) -> None:
        done = self.still_done(margins)
        for span in old.spans:
            if span.mark and span.cell not in self.cells:
                change.delete(span.key(self.name))
            elif span.done and span.cell not in done:
                change.rename(span.key(self.name), span.key(self.name, Mark.REDO))

    def _is_as_before(self, old: Timeline, before: range, rows: range, margins: Margins) -> bool:
        owes_model = rows.stop == len(self.timeline) and before.stop < len(old)
        return (
            not owes_model
            and _within(self.moves["time"], rows) == [Move(rows, rows.start - before.start)]
            and len(rows) == len(before)
            and _inputs(old, before, margins) == _inputs(self.timeline, rows, margins)
        )

    def _move_rows(self, change: Transaction, old: StoredCamera, array: StoredArray) -> None:
        dim, size = array.dims[0], array.rows_per_file
        cursor, before = Cursor(ArrayReader(old.folder, array)), range(old.group.lengths[dim])
        for number, _ in array.files(range(self.still[dim], max(len(before), self.lengths[dim]))):
            rows = range(number * size, (number + 1) * size)
            moves, held = _within(self.moves[dim], rows), overlap(rows, before)
            key = f"{self.name}/{array.key(number)}"
            if moves == ([Move(held, 0)] if held else []):
                continue
            if not moves:
                change.delete(key)
                continue
            block = array.empty()
            for part, shift in moves:
                moved = cursor.read(range(part.start - shift, part.stop - shift))
                block[part.start - rows.start : part.stop - rows.start] = moved
            change.write(key, array.pack(block))


def _inputs(timeline: Timeline, rows: range, margins: Margins) -> tuple[Any, ...]:
    """All that a span's results depend on, apart from the recipe."""
    around = timeline.around(rows, *margins)
    return timeline.checksum(around), rows.start - around.start


def _row_moves(old: Timeline, new: Timeline) -> Iterator[Move]:
    def identity(placed: PlacedSegment) -> tuple[Any, ...]:
        return placed.segment.key, placed.segment.fingerprint

    def frames(placed: PlacedSegment) -> range:
        return range(placed.skip, placed.skip + placed.rows)

    before = defaultdict(list)
    for placed in old.placements:
        before[identity(placed)].append(placed)
    for placed in new.placements:
        for earlier in before.get(identity(placed), ()):
            if both := overlap(frames(placed), frames(earlier)):
                origin = placed.row - placed.skip
                rows = range(origin + both.start, origin + both.stop)
                yield Move(rows, origin - (earlier.row - earlier.skip))


def _joined(moves: Iterator[Move]) -> list[Move]:
    joined: list[Move] = []
    for rows, shift in moves:
        if joined and joined[-1].shift == shift and joined[-1].rows.stop == rows.start:
            rows = range(joined.pop().rows.start, rows.stop)
        joined.append(Move(rows, shift))
    return joined


def _within(moves: list[Move], rows: range) -> list[Move]:
    first = bisect_right(moves, rows.start, key=lambda move: move.rows.stop)
    last = bisect_right(moves, rows.stop - 1, key=lambda move: move.rows.start)
    return [Move(overlap(move.rows, rows), move.shift) for move in moves[first:last]]
