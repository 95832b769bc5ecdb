"""Cut rows into spans, and find the margins that a span may read."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from bgdask.io.footage.recording import NS
from bgdask.settings import Method

SPAN_SECONDS = 300
_SPARSE_ROWS, SPARSE_REACH = 16, 12

Margins = tuple[float, float]
"""Seconds before and after."""


class RowTimes(Protocol):
    """The times of some rows, in nanoseconds. They never decrease."""

    def time_of(self, row: int) -> int: ...

    def row_at(self, time: int) -> int:
        """The first row at or after a time, or the end of the rows."""


@dataclass(frozen=True)
class ListedTimes:
    """The `RowTimes` of rows that count from 0, from each one's time in seconds."""

    seconds: NDArray[np.float64]

    @property
    def rows(self) -> range:
        return range(len(self.seconds))

    def time_of(self, row: int) -> int:
        return round(float(self.seconds[row]) * NS)

    def row_at(self, time: int) -> int:
        return bisect_left(self.rows, time, key=self.time_of)


def margins(method: Method) -> Margins:
    """Seconds before and after a span from which it may read samples."""
    return max(1.1 * method.absorb, 60), 120


def cut_spans(
    times: RowTimes, bounds: range, seconds: float = SPAN_SECONDS
) -> Iterator[tuple[int, range]]:
    """The number and the rows of each cell of a grid in time that holds any row of `bounds`."""
    size, row = round(seconds * NS), bounds.start
    while row < bounds.stop:
        cell = times.time_of(row) // size
        stop = min(times.row_at((cell + 1) * size), bounds.stop)
        yield cell, range(row, stop)
        row = stop


def with_margins(times: RowTimes, bounds: range, rows: range, before: float, after: float) -> range:
    """`rows`, and the rows of `bounds` up to so many seconds before and after them.

    A span of a time-lapse has too few frames for a model, so it also reaches a number of rows.
    """
    reach = SPARSE_REACH if len(rows) < _SPARSE_ROWS else 0
    start = times.row_at(times.time_of(rows[0]) - round(before * NS))
    stop = times.row_at(times.time_of(rows[-1]) + round(after * NS) + 1)
    start, stop = min(start, rows.start - reach), max(stop, rows.stop + reach)
    return range(max(start, bounds.start), min(stop, bounds.stop))
