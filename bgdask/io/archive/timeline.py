"""A camera's rows in order of time. Memory goes by the file, never by the frame."""

import zlib
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bgdask.io.archive.placed import PlacedSegment, numbered
from bgdask.io.archive.spans import with_margins
from bgdask.io.footage.recording import LOST


class Rows(NamedTuple):
    """What is known of some rows, as an array each."""

    time: NDArray[np.int64]
    """Nanoseconds: UTC where `clocked`, else since the camera's first frame."""
    clocked: NDArray[np.bool_]
    placed: NDArray[np.int32]
    """The number of its segment among the timeline's."""
    frame: NDArray[np.int64]
    """The frame's number in its recording."""
    offset: NDArray[np.float64]
    """Seconds into its recording."""
    keyframe: NDArray[np.bool_]
    lost: NDArray[np.bool_]
    gap: NDArray[np.bool_]
    """Footage is missing just before the row."""


_NO_ROWS = Rows(*(np.zeros(0, kind) for kind in ("i8", "?", "i4", "i8", "f8", "?", "?", "?")))


class Stretch(NamedTuple):
    """Footage without a gap: its first row, that row's time, and when its last row ends."""

    row: int
    start: int
    stop: int
    clocked: bool


class Timeline:
    def __init__(self, placements: Iterable[PlacedSegment]) -> None:
        self.placements: Sequence[PlacedSegment] = tuple(numbered(placements))

    def __len__(self) -> int:
        return self.placements[-1].row + self.placements[-1].rows if self.placements else 0

    @property
    def shape(self) -> tuple[int, int]:
        return self.placements[0].segment.shape

    def number_at(self, row: int) -> int:
        """Which of the placements holds a row."""
        return bisect_right(self.placements, row, key=lambda placed: placed.row) - 1

    def number_by(self, time: int) -> int:
        """The last of the placements that has begun by a time, or -1."""
        return bisect_right(self.placements, time, key=lambda placed: placed.start) - 1

    def placed_at(self, row: int) -> PlacedSegment:
        return self.placements[self.number_at(row)]

    def time_of(self, row: int) -> int:
        return int(self.placed_at(row).times(row))

    def row_at(self, time: int) -> int:
        """The first row at or after a time."""
        if (number := self.number_by(time)) < 0:
            return 0
        placed = self.placements[number]
        return placed.row + placed.rows_before(time)

    def parts(self, rows: range) -> Iterator[PlacedSegment]:
        """The placements that hold `rows`, each cut down to its share of them."""
        if not rows:
            return
        for number in range(self.number_at(rows[0]), self.number_at(rows[-1]) + 1):
            placed = self.placements[number]
            start, stop = rows.start - placed.row, rows.stop - placed.row
            yield placed.part(max(start, 0), min(stop, placed.rows))

    def cut(self, rows: range) -> "Timeline":
        """Those rows alone, counted from 0."""
        return Timeline(self.parts(rows))

    def by_segment(
        self, rows: range | NDArray[np.int64]
    ) -> Iterator[tuple[int, NDArray[np.int64]]]:
        """The number of each placement that holds any of the ascending `rows`, and those."""
        rows = np.arange(rows.start, rows.stop, rows.step) if isinstance(rows, range) else rows
        while len(rows):
            placed = self.placements[number := self.number_at(int(rows[0]))]
            count = rows.searchsorted(placed.row + placed.rows) or len(rows)
            yield number, rows[:count]
            rows = rows[count:]

    def rows(self, rows: range | NDArray[np.int64]) -> Rows:
        parts = [_rows(n, self.placements[n], own) for n, own in self.by_segment(rows)]
        return Rows(*map(np.concatenate, zip(_NO_ROWS, *parts, strict=True)))

    def times(self, rows: range | NDArray[np.int64]) -> NDArray[np.int64]:
        """The `time` of `rows` alone, which is quicker."""
        parts = [self.placements[number].times(own) for number, own in self.by_segment(rows)]
        return np.concatenate([_NO_ROWS.time, *parts])

    def stretches(self) -> list[Stretch]:
        return joined(each for placed in self.placements for each in _stretches(placed))

    def around(self, rows: range, before: float, after: float) -> range:
        return with_margins(self, range(len(self)), rows, before, after)

    def checksum(self) -> int:
        """Changes when the frames or their times do, but not when their files are moved."""
        facts = [
            (p.segment.digest, p.segment.first + p.skip, p.rows, p.start) for p in self.placements
        ]
        return zlib.crc32(ascii(facts).encode())

    def sources(self, rows: range) -> list[str]:
        return list(dict.fromkeys(placed.segment.source for placed in self.parts(rows)))


def joined(parts: Iterable[tuple[bool, Stretch]]) -> list[Stretch]:
    """Each part comes with whether there is a gap before it."""
    whole: list[Stretch] = []
    for gap, part in parts:
        whole.append(part if gap or not whole else whole.pop()._replace(stop=part.stop))
    return whole


def _stretches(placed: PlacedSegment) -> Iterator[tuple[bool, Stretch]]:
    row, gap = placed.row, placed.gap
    for after in _inner_gaps(placed):
        times = (int(placed.times(each)) for each in (row, after - 1))
        yield gap, Stretch(row, next(times), next(times), placed.clocked)
        row, gap = after, True
    yield gap, Stretch(row, int(placed.times(row)), placed.end, placed.clocked)


def _inner_gaps(placed: PlacedSegment) -> list[int]:
    inside = range(placed.skip + 1, placed.skip + placed.rows)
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
