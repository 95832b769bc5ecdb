"""Where in the picture the steps of objects were."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Steps = NDArray[np.void]
Edges = tuple[NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any]]

# For each byte of an outline: its first set bit, and one past its last.
_FIRST = np.array([max(0, (byte & -byte).bit_length() - 1) for byte in range(256)], np.int32)
_PAST = np.array([byte.bit_length() for byte in range(256)], np.int32)


def bands(steps: Steps) -> Iterator[Edges]:
    """Eight rectangles for each step, from top to bottom, that together cover its outline."""
    x0, y0, x1, y1 = steps["box"].T.astype(np.int32, order="C")
    width, height = x1 - x0, y1 - y0
    outlines = steps["outline"].astype("<u8").view(np.uint8).reshape(-1, 8)
    for band, bits in enumerate(outlines.T):
        left, right = (
            x0 + (_FIRST.take(bits) * width >> 3),
            x0 + (_PAST.take(bits) * width + 7 >> 3),
        )
        yield left, y0 + (band * height >> 3), right, y0 + ((band + 1) * height + 7 >> 3)


class Area:
    """A region of any shape, as a summed-area table."""

    def __init__(self, inside: NDArray[np.bool_]) -> None:
        self._sums = np.pad(inside, (1, 0)).cumsum(0, np.int32).cumsum(1, np.int32)

    def touched_by(self, steps: Steps) -> NDArray[np.bool_]:
        x0, y0, x1, y1 = steps["box"].T.astype(np.int32, order="C")
        shared = self._pixels(x0, y0, x1, y1)
        touching = shared > 0
        partly = np.flatnonzero(touching & (shared < (x1 - x0) * (y1 - y0)))
        touching[partly] = np.any(
            [self._pixels(*band) for band in bands(steps.take(partly))], axis=0
        )
        return touching

    def _pixels(self, *edges: NDArray[np.int32]) -> NDArray[np.int32]:
        (x0, y0, x1, y1), at = edges, self._sums.take
        top, bottom = y0 * self._sums.shape[1], y1 * self._sums.shape[1]
        return at(bottom + x1) - at(top + x1) - at(bottom + x0) + at(top + x0)


def stamp(
    footprints: NDArray[np.uint64],
    owners: NDArray[np.intp],
    steps: Steps,
    shape: tuple[int, int],
    columns: int,
) -> None:
    """Set, in the owner of each step, the bits of the grid cells that the step touches.

    `footprints` has an integer for each owner and row of the grid, with a bit for each column.
    """
    (height, width), rows = shape, footprints.shape[1]
    below = np.array([(1 << column) - 1 for column in range(columns + 1)], np.uint64)
    for x0, y0, x1, y1 in bands(steps):
        bits = (below[(x1 - 1) * columns // width + 1] ^ below[x0 * columns // width]) * (x1 > x0)
        top, bottom = y0 * rows // height, (y1 - 1) * rows // height
        for down in range((bottom - top).max(initial=0) + 1):
            cells = owners * rows + np.minimum(top + down, bottom)
            np.bitwise_or.at(footprints.reshape(-1), cells, bits)
