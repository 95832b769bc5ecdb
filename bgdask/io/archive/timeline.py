"""A camera's rows in order of time. Memory goes by the file, never by the frame."""

import hashlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bgdask.io.archive.placing import Judge, PlacedSegment, place
from bgdask.io.archive.spans import cut_spans, with_margins
from bgdask.io.footage.recording import LOST, Segment, SegmentKey

if TYPE_CHECKING:
    from bgdask.io.archive.reader import FrameReader


class Rows(NamedTuple):
    """What is known of some rows, as an array each."""

    time: NDArray[np.int64]
    """Nanoseconds: UTC where `clocked`, else since the camera's first frame."""
    clocked: NDArray[np.bool_]
    placed: NDArray[np.int32]
    frame: NDArray[np.int64]
    """The frame's number in its recording."""
    offset: NDArray[np.float64]
    """Seconds into its recording."""
    keyframe: NDArray[np.bool_]
    lost: NDArray[np.bool_]
    gap: NDArray[np.bool_]
    """Footage is missing just before the row."""


_NO_ROWS = Rows(*(np.zeros(0, kind) for kind in ("i8", "?", "i4", "i8", "f8", "?", "?", "?")))


@dataclass(frozen=True)
class Timeline:
    placements: tuple[PlacedSegment, ...]
    repeats: dict[SegmentKey, str] = field(default_factory=dict)
    """Why a segment is wholly or partly left out."""

    @classmethod
    def of(cls, segments: Iterable[Segment], judge: Judge = lambda _: None) -> "Timeline":
        """The same segments give the same timeline, in whatever order they come."""
        placements, repeats = place(segments, judge)
        return cls(tuple(placements), repeats)

    def __len__(self) -> int:
        return self.placements[-1].row + self.placements[-1].rows if self.placements else 0

    @property
    def shape(self) -> tuple[int, int]:
        return self.placements[0].segment.shape

    def parts(self, rows: range) -> Iterator[tuple[int, PlacedSegment]]:
        """The placements that hold `rows`, by number, each cut down to its share of them."""
        first = max(bisect_right(self.placements, rows.start, key=lambda placed: placed.row) - 1, 0)
        for number in range(first, bisect_left(self.placements, rows.stop, key=lambda p: p.row)):
            placed = self.placements[number]
            start, stop = max(rows.start, placed.row), min(rows.stop, placed.row + placed.rows)
            if stop - start == placed.rows:
                yield number, placed
            elif start < stop:
                skip, gap = placed.skip + start - placed.row, placed.gap and start == placed.row
                yield number, placed._replace(skip=skip, rows=stop - start, row=start, gap=gap)

    @cached_property
    def _starts(self) -> NDArray[np.int64]:
        return np.array([placed.row for placed in self.placements])

    def by_segment(
        self, rows: range | NDArray[np.int64]
    ) -> Iterator[tuple[int, NDArray[np.int64]]]:
        """The number of each placed segment that holds any of the ascending `rows`, and those."""
        rows = np.arange(rows.start, rows.stop, rows.step) if isinstance(rows, range) else rows
        numbers = np.searchsorted(self._starts, rows, "right") - 1
        cuts = np.flatnonzero(np.diff(numbers, prepend=-1, append=-1)).tolist()
        for start, stop in pairwise(cuts):
            yield int(numbers[start]), rows[start:stop]

    def rows(self, rows: range | NDArray[np.int64]) -> Rows:
        parts = [
            _rows(number, self.placements[number], own) for number, own in self.by_segment(rows)
        ]
        return Rows(*map(np.concatenate, zip(_NO_ROWS, *parts, strict=True)))

    def times(self, rows: range | NDArray[np.int64]) -> NDArray[np.int64]:
        """The `time` of `rows` alone, which is quicker."""
        parts = [self.placements[number].times(own) for number, own in self.by_segment(rows)]
        return np.concatenate([_NO_ROWS.time, *parts])

    def placed_at(self, row: int) -> PlacedSegment:
        return self.placements[
            bisect_right(self.placements, row, key=lambda placed: placed.row) - 1
        ]

    def time_of(self, row: int) -> int:
        return int(self.placed_at(row).times(row))

    def row_at(self, time: int) -> int:
        """The first row at or after a time."""
        number = bisect_right(self.placements, time, key=lambda placed: placed.times(placed.row))
        if number == 0:
            return 0
        placed = self.placements[number - 1]
        own = range(placed.row, placed.row + placed.rows)
        return placed.row + bisect_left(own, time, key=placed.times)

    def gaps(self) -> Iterator[tuple[int, int, int]]:
        """Each row before which footage is missing, when the footage stops, and when it goes on."""
        for number, placed in enumerate(self.placements):
            if placed.gap and number:
                yield placed.row, self.placements[number - 1].end, int(placed.times(placed.row))
            for row in _inner_gaps(placed):
                yield row, int(placed.times(row - 1)), int(placed.times(row))

    def spans(self, seconds: float) -> Iterator[tuple[int, range]]:
        """The number and the rows of each cell of a grid in time that holds any."""
        return cut_spans(self, range(len(self)), seconds)

    def around(self, rows: range, before: float, after: float) -> range:
        """The rows, those within so many seconds of them, and any that sparse footage needs."""
        return with_margins(self, range(len(self)), rows, before, after)

    def checksum(self, rows: range) -> str:
        """Changes when the frames of these rows or their times do, but not their numbers."""
        facts = [
            (
                p.segment.source,
                p.segment.fingerprint,
                p.segment.first + p.skip,
                p.rows,
                p.begin,
                p.end,
            )
            for _, p in self.parts(rows)
        ]
        return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]

    def sources(self, rows: range) -> list[str]:
        return list(dict.fromkeys(placed.segment.source for _, placed in self.parts(rows)))

    def footage(self, rows: range) -> "FrameReader":
        from bgdask.io.archive.reader import FrameReader  # Only decoding needs PyAV.

        placements = (
            placed._replace(row=placed.row - rows.start) for _, placed in self.parts(rows)
        )
        return FrameReader(Timeline(tuple(placements)))


def _inner_gaps(placed: PlacedSegment) -> list[int]:
    inside = range(placed.skip, placed.skip + placed.rows)
    return [placed.row + gap - placed.skip for gap in placed.segment.gaps if gap in inside]


def _rows(number: int, placed: PlacedSegment, rows: NDArray[np.int64]) -> Rows:
    segment, table = placed.segment, placed.segment.frames
    own = rows - placed.row + placed.skip
    gap = (rows == placed.row) & placed.gap
    return Rows(
        time=placed.times(rows),
        clocked=np.full(len(rows), placed.clocked),
        placed=np.full(len(rows), number, np.int32),
        frame=segment.first + own,
        offset=placed.seconds_in(rows),
        keyframe=table.packet[own] == table.entry[own],
        lost=table.packet[own] == LOST,
        gap=gap | np.isin(rows, _inner_gaps(placed)) if segment.gaps else gap,
    )
