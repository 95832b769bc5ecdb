"""A camera's rows in order of time. Memory goes by the file, never by the frame."""

import hashlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bgdask.io.placing import GAP_SECONDS, Piece, place
from bgdask.io.recording import LOST, NS, Clip, ClipKey

if TYPE_CHECKING:
    from bgdask.io.stretch import Stretch


class Rows(NamedTuple):
    """What is known of some rows, as an array each."""

    time: NDArray[np.int64]
    """Nanoseconds: UTC where `clocked`, else since the camera's first frame."""
    clocked: NDArray[np.bool_]
    piece: NDArray[np.int32]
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
    pieces: tuple[Piece, ...]
    repeats: dict[ClipKey, str] = field(default_factory=dict)
    """Why a clip is wholly or partly left out."""

    @classmethod
    def of(cls, clips: Iterable[Clip]) -> "Timeline":
        """The same clips give the same timeline, in whatever order they come."""
        pieces, repeats = place(clips)
        return cls(tuple(pieces), repeats)

    def __len__(self) -> int:
        return self.pieces[-1].row + self.pieces[-1].rows if self.pieces else 0

    @property
    def shape(self) -> tuple[int, int]:
        return self.pieces[0].clip.shape

    def parts(self, rows: range) -> Iterator[tuple[int, Piece]]:
        """The pieces that hold `rows`, by number, each cut down to its share of them."""
        first = max(bisect_right(self.pieces, rows.start, key=lambda piece: piece.row) - 1, 0)
        for number in range(first, bisect_left(self.pieces, rows.stop, key=lambda p: p.row)):
            piece = self.pieces[number]
            start, stop = max(rows.start, piece.row), min(rows.stop, piece.row + piece.rows)
            if stop - start == piece.rows:
                yield number, piece
            elif start < stop:
                skip, gap = piece.skip + start - piece.row, piece.gap and start == piece.row
                yield number, piece._replace(skip=skip, rows=stop - start, row=start, gap=gap)

    def rows(self, rows: range) -> Rows:
        parts = [_rows(number, piece) for number, piece in self.parts(rows)]
        return Rows(*map(np.concatenate, zip(_NO_ROWS, *parts, strict=True)))

    def time_of(self, row: int) -> int:
        piece = self.pieces[bisect_right(self.pieces, row, key=lambda piece: piece.row) - 1]
        return int(piece.times(row - piece.row, row - piece.row + 1)[0])

    def row_at(self, time: int) -> int:
        """The first row at or after a time."""
        number = bisect_left(self.pieces, time, key=lambda piece: piece.end)
        if number == len(self.pieces):
            return len(self)
        piece = self.pieces[number]
        return piece.row + bisect_left(
            range(piece.rows), time, key=lambda i: piece.times(i, i + 1)[0]
        )

    def spans(self, seconds: float) -> Iterator[tuple[int, range]]:
        """The number and the rows of each cell of a grid in time that holds any."""
        size, row = round(seconds * NS), 0
        while row < len(self):
            cell = self.time_of(row) // size
            stop = self.row_at((cell + 1) * size)
            yield cell, range(row, stop)
            row = stop

    def around(self, rows: range, before: float, after: float) -> range:
        """The rows, and those within so many seconds of them."""
        start = self.row_at(self.time_of(rows.start) - round(before * NS))
        return range(start, self.row_at(self.time_of(rows.stop - 1) + round(after * NS) + 1))

    def fingerprint(self, rows: range) -> str:
        """Changes when the frames of these rows or their times do, but not their numbers."""
        facts = [
            (p.clip.source, p.clip.stamp, p.clip.first + p.skip, p.rows, p.begin, p.end)
            for _, p in self.parts(rows)
        ]
        return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]

    def sources(self, rows: range) -> list[str]:
        return list(dict.fromkeys(piece.clip.source for _, piece in self.parts(rows)))

    def footage(self, rows: range) -> "Stretch":
        from bgdask.io.stretch import Stretch  # Only decoding needs PyAV.

        pieces = (piece._replace(row=piece.row - rows.start) for _, piece in self.parts(rows))
        return Stretch(Timeline(tuple(pieces)))


def _rows(number: int, piece: Piece) -> Rows:
    clip, table = piece.clip, piece.clip.frames
    own = slice(piece.skip, piece.skip + piece.rows)
    steps = np.diff(table.offset[max(own.start - 1, 0) : own.stop]) / NS
    gap = np.zeros(piece.rows, bool)
    period = table.period
    gap[piece.rows - len(steps) :] = steps >= period + max(GAP_SECONDS, 2 * period)
    gap[0] |= piece.gap
    return Rows(
        time=piece.times(),
        clocked=np.full(piece.rows, clip.clock is not None),
        piece=np.full(piece.rows, number, np.int32),
        frame=clip.first + np.arange(own.start, own.stop),
        offset=clip.start + table.offset[own] / NS,
        keyframe=table.packet[own] == table.entry[own],
        lost=table.packet[own] == LOST,
        gap=gap,
    )
