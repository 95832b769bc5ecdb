"""Reading one camera of a store."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bgdask.errors import BgdaskError
from bgdask.io.archive.timeline import Rows, Timeline
from bgdask.io.files.location import Location
from bgdask.io.footage.frames import Footage
from bgdask.io.store import paths, variables
from bgdask.io.store.array_reader import ArrayReader
from bgdask.io.store.arrays import Block, Corrupt
from bgdask.io.store.frames import KeptFootage
from bgdask.io.store.index import RecordingIndex
from bgdask.io.store.records import Mark, Record, Span, Tables, unpack_tables
from bgdask.io.store.span import StoredSpan
from bgdask.io.store.state import State
from bgdask.io.store.transaction import REQUESTS_AT_ONCE, Transaction, read_document


class Hole(NamedTuple):
    """Rows without results, and why."""

    rows: range
    kind: Literal["pending", "lost"]
    reason: str


class StoredCamera:
    """A camera as it was when each part of it was first read."""

    def __init__(self, root: Location, state: State, name: str) -> None:
        self.root, self.name, self.folder = root, name, root / name
        self._state, self.group = state, state.groups[name]

    def __len__(self) -> int:
        return self.group.lengths["time"]

    @property
    def shape(self) -> tuple[int, int]:
        height, width = self.group.arrays["mask"].row_shape
        return height, width

    @cached_property
    def ledger(self) -> RecordingIndex:
        return RecordingIndex.from_json(read_document(self.root, paths.ledger(self.name)))

    @property
    def timeline(self) -> Timeline:
        return self.ledger.timeline

    @cached_property
    def spans(self) -> list[Span]:
        names = (name.partition(".") for name in (self.root / paths.records(self.name)).names())
        known = {mark.value: mark for mark in Mark}
        marks = {cell: known[mark] for cell, _, mark in names if mark in known}
        grid = read_document(self.root, paths.grid(self.name))
        return [
            Span(number, cell, range(start, stop), marks.get(str(cell)))
            for number, (cell, start, stop) in enumerate(grid)
        ]

    def spans_in(self, rows: range) -> list[Span]:
        first = bisect_right(self.spans, rows.start, key=lambda span: span.rows.stop)
        last = bisect_left(self.spans, rows.stop, key=lambda span: span.rows.start)
        return self.spans[first:last] if rows else []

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

    def plate(self, span: Span) -> NDArray[np.uint8] | None:
        self._check_at_rest()
        volume = ArrayReader(self.folder, variables.plate(self.shape))
        return volume.picture(span.number) if span.done else None

    def footage(self, rows: range) -> Footage:
        """Frames from the store if it keeps them, or else from the recordings."""
        self._check_at_rest()
        recordings = self.timeline.footage(rows)
        kept = self._state.recipe.settings.keep_frames
        return KeptFootage(self.folder, recordings, rows.start) if kept else recordings

    def stored(self, span: Span) -> StoredSpan:
        return StoredSpan(self.root, self.name, self.group, span)

    def record(self, span: Span) -> Record:
        return Record.unpack((self.root / span.key(self.name)).read_bytes())

    def summaries(
        self, spans: Iterable[Span], names: Collection[str] | None = None
    ) -> Iterator[tuple[Span, Tables]]:
        """The tables of those of `spans` that are done."""

        def read(span: Span) -> tuple[Span, Tables]:
            return span, unpack_tables((self.root / span.key(self.name)).read_bytes(), names)

        self._check_at_rest()
        done = (span for span in spans if span.done)
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as requests:
            while batch := list(islice(done, 4 * REQUESTS_AT_ONCE)):
                yield from (map if self.root.path else requests.map)(read, batch)

    def holes(self, rows: range) -> list[Hole]:
        holes: list[Hole] = []
        for span in self.spans_in(rows):
            for hole in self._holes_of(span):
                if not (part := overlap(hole.rows, rows)):
                    continue
                if holes and holes[-1].rows.stop == part.start and holes[-1][1:] == hole[1:]:
                    part = range(holes.pop().rows.start, part.stop)
                holes.append(hole._replace(rows=part))
        return holes

    def _holes_of(self, span: Span) -> Iterator[Hole]:
        if not span.done:
            yield Hole(span.rows, "pending", "not processed yet")
        elif span.mark is Mark.DONE_WITH_FAULTS:
            record = self.record(span)
            for start, stop in record.lost:
                rows = span.rows[start:stop]
                source = self.timeline.sources(rows[:1])[0]
                yield Hole(rows, "lost", f"{source}: {record.faults[source].reason}")

    def _mask_chunks(self, rows: range) -> Iterator[Block]:
        """A chunk that is missing from a span that is done is an error, and never reads as 255."""
        self._check_at_rest()
        volume, row = ArrayReader(self.folder, variables.mask(self.shape)), rows.start
        done = [span.rows for span in self.spans_in(rows) if span.done]
        for block in volume.blocks(rows):
            for chunks in block:
                if not chunks[0] and any(row in span for span in done):
                    raise Corrupt.at(f"row {row} of {self.folder / 'mask'}")
                yield chunks
                row += 1

    def _check_at_rest(self) -> None:
        if self._is_moving:
            raise BgdaskError(
                f"rows of {self.root} are being moved for late footage;"
                " if that run was interrupted, run it again"
            )

    @cached_property
    def _is_moving(self) -> bool:
        change = Transaction.interrupted(self.root)
        return change is not None and change.moves_rows


def overlap(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))
