"""Reading one camera of a store."""

from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import groupby
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bgdask.errors import BgdaskError
from bgdask.io.archive.reader import FrameReader
from bgdask.io.archive.timeline import Rows, Timeline
from bgdask.io.footage.frames import Footage
from bgdask.io.store import paths, tables, variables
from bgdask.io.store.array_reader import ArrayReader
from bgdask.io.store.arrays import Block, ShardedArray
from bgdask.io.store.bookkeeping import Bookkeeping
from bgdask.io.store.chunks import Corrupt
from bgdask.io.store.frames import KeptFootage
from bgdask.io.store.index import RecordingIndex
from bgdask.io.store.moving import MOVING, overlap
from bgdask.io.store.records import MASKS, Mark, Progress, Record, Span
from bgdask.io.store.span import StoredSpan
from bgdask.io.store.state import State
from bgdask.io.store.transaction import requesting


class Hole(NamedTuple):
    """Rows without results, and why."""

    rows: range
    kind: Literal["pending", "lost"]
    reason: str


class StoredCamera:
    """A camera as it was when each part of it was first read."""

    def __init__(self, books: Bookkeeping, state: State, name: str) -> None:
        self.books, self.root, self.name, self.folder = books, books.root, name, books.root / name
        self.state, self.group = state, state.groups[name]
        self.title = self.group.title or name
        self.index = RecordingIndex.read(books, name)
        self._progress: dict[str, dict[int, Progress]] = {}
        self._hour = lru_cache(4)(self._read_hour)

    def __len__(self) -> int:
        return self.index.first_rows[-1]

    @property
    def shape(self) -> tuple[int, int]:
        height, width = self.group.arrays["mask"].row_shape
        return height, width

    @property
    def timeline(self) -> Timeline:
        return self.index.timeline

    @property
    def spans(self) -> list[Span]:
        return self.index.spans

    def spans_in(self, rows: range) -> list[Span]:
        return self.index.spans_in(rows)

    def progress(self, stage: str) -> dict[int, Progress]:
        """For the cell of each span that has a record."""
        if stage not in self._progress:
            names = (
                name.partition(".") for name in self.books.names(paths.records(self.name, stage))
            )
            self._progress[stage] = {
                int(cell): found
                for cell, _, ending in names
                if (found := Progress.parse(ending)) and cell.isdigit()
            }
        return self._progress[stage]

    def is_done(self, span: Span, stage: str = MASKS) -> bool:
        found = self.progress(stage).get(span.cell)
        return found is not None and found.done

    def pending(self, *stages: str) -> list[Span]:
        """The spans that any of these stages, or of all, has still to do."""
        cells, done = self.index.head.cells, np.ones(len(self.index.head.cells), bool)
        for stage in stages or self.state.stages:
            marked = [
                cell for cell, found in self.progress(stage).items() if found.mark is not Mark.REDO
            ]
            done &= np.isin(cells, marked)
        return [self.spans[number] for number in np.flatnonzero(~done).tolist()]

    def with_faults(self, spans: Iterable[Span] | None = None) -> Iterator[tuple[Span, Record]]:
        """Those of `spans`, or of all, whose masks are done but not as they should be."""
        cells = {
            c for c, found in self.progress(MASKS).items() if found.mark is Mark.DONE_WITH_FAULTS
        }
        if cells:
            yield from self.records(
                s for s in (self.spans if spans is None else spans) if s.cell in cells
            )

    def stored(self, span: Span, stage: str = MASKS) -> StoredSpan:
        progress = self.progress(stage).get(span.cell)
        return StoredSpan(self.books, self.name, self.group, span, stage, progress)

    def record(self, span: Span, stage: str = MASKS) -> Record:
        if (record := self.stored(span, stage).record()) is None:
            self._progress.pop(stage, None)  # A run may have renamed it since the listing.
            record = self.stored(span, stage).record()
        if record is None:
            raise Corrupt.at(f"the record of {self.stored(span)}")
        return record

    def records(self, spans: Iterable[Span], stage: str = MASKS) -> Iterator[tuple[Span, Record]]:
        """Of those of `spans` that are done."""
        done = [span for span in spans if self.is_done(span, stage)]
        return requesting(self.root, lambda span: (span, self.record(span, stage)), done)

    def table(
        self, table: tables.Table, spans: Iterable[Span]
    ) -> Iterator[tuple[Span, tables.Rows]]:
        """The rows of each of some spans that have been written to it."""

        def read(hour: tuple[str, list[Span]]) -> list[tuple[Span, tables.Rows]]:
            key, own = hour
            rows = self._hour(table, key)
            return [(span, tables.of_span(rows, span.cell)) for span in own]

        hours = [
            (key, list(own)) for key, own in groupby(spans, lambda s: self.table_key(table, s))
        ]
        return (pair for pairs in requesting(self.root, read, hours) for pair in pairs)

    def _read_hour(self, table: tables.Table, key: str) -> tables.Rows:
        try:
            return table.unpack((self.root / key).read_bytes())
        except FileNotFoundError:
            raise Corrupt.at(self.root / key) from None

    def table_key(self, table: tables.Table, span: Span) -> str:
        return table.key(self.name, span.cell, self.state.span_seconds)

    def rows(self, rows: range) -> Rows:
        """The recording, offset and time of each row."""
        return self.timeline.rows(rows)

    def masks(self, rows: range) -> NDArray[np.uint8]:
        masks, array = np.empty((len(rows), *self.shape), np.uint8), variables.mask(self.shape)
        for mask, chunks in zip(masks, self._mask_chunks(rows), strict=True):
            array.decode(chunks, mask)
        return masks

    def iter_masks(self, rows: range) -> Iterator[NDArray[np.uint8]]:
        array = variables.mask(self.shape)
        return (array.decode(chunks) for chunks in self._mask_chunks(rows))

    def plates(self) -> ArrayReader[ShardedArray]:
        self.check_at_rest()
        return ArrayReader(self.folder, variables.plate(self.shape))

    def plate(self, span: Span) -> NDArray[np.uint8] | None:
        return self.plates().picture(span.number) if self.is_done(span) else None

    def footage(self, rows: range) -> Footage:
        """Frames from the store if it keeps them, or else from the recordings."""
        self.check_at_rest()
        recordings = FrameReader(self.timeline.cut(rows))
        kept = self.state.recipe.settings.keep_frames
        return KeptFootage(self.folder, recordings, rows.start) if kept else recordings

    def holes(self, rows: range, stage: str = MASKS) -> list[Hole]:
        """Where a stage's results are still to do, or frames were lost."""
        spans = self.spans_in(rows)
        found = [
            Hole(s.rows, "pending", "not processed yet")
            for s in spans
            if not self.is_done(s, stage)
        ]
        for span, record in self.with_faults(s for s in spans if self.is_done(s, stage)):
            for start, stop in record.lost:
                source = self.timeline.placed_at(span.rows[start]).segment.source
                fault = record.faults.get(source) or next(iter(record.faults.values()))
                found.append(Hole(span.rows[start:stop], "lost", f"{source}: {fault.reason}"))
        holes: list[Hole] = []
        for hole in sorted(found, key=lambda hole: hole.rows.start):
            if part := overlap(hole.rows, rows):
                if holes and holes[-1].rows.stop == part.start and holes[-1][1:] == hole[1:]:
                    part = range(holes.pop().rows.start, part.stop)
                holes.append(hole._replace(rows=part))
        return holes

    def _mask_chunks(self, rows: range) -> Iterator[Block]:
        """A chunk that is missing from a span that is done is an error, and never reads as 255."""
        self.check_at_rest()
        masks, row = ArrayReader(self.folder, variables.mask(self.shape)), rows.start
        done = [span.rows for span in self.spans_in(rows) if self.is_done(span)]
        for block in masks.blocks(rows):
            for chunks in block:
                if not chunks[0] and any(row in span for span in done):
                    raise Corrupt.at(f"row {row} of {self.folder / 'mask'}")
                yield chunks
                row += 1

    def check_at_rest(self) -> None:
        if self._is_moving:
            raise moving_error(self.root)

    @cached_property
    def _is_moving(self) -> bool:
        moving = MOVING.load(self.books.document(paths.MOVING))
        return any(each.shifts for each in moving if each.camera == self.name)


def moving_error(root: object) -> BgdaskError:
    return BgdaskError(
        f"rows of {root} are being moved, for late footage or by `prune`;"
        " if that command was interrupted, run it again"
    )
