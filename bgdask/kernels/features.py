"""The eleven features of a pixel, each in grey levels.

0-2   red, green, blue
3, 4  3x3 Sobel gradients, across and down
5-10  9x9 Haar-like filters: upright bands, level bands, left and right, top and bottom,
      checker, centre and surround. Each is the mean of one part less the mean of the other.
"""

from typing import Any

import numpy as np

from bgdask.kernels.jit import inline
from bgdask.kernels.lanes import LANES, Array, load, spread, store
from bgdask.kernels.layout import BLOCK, LUMA_SCALE, Shape, colour, place

REACH = 4
LEAST_BANDWIDTH = np.array([3.0] * 3 + [2.5] * 2 + [1.2] * 6, np.float32)
"""The paper's sigma-min, for each feature."""
ROW_SUMS = (BLOCK + 2 * REACH + 1, 5, LANES)
"""Shape of the scratch that `block_features` needs."""
_ALL, _MIDDLE, _SIDES, _SLOPE, _SMOOTH = range(5)


@inline
def _sum_rows(frame: Array, shape: Shape, top: int, left: int, sums: Array) -> None:
    """Filter each row across. The Haar parts are kept as running totals down the rows."""
    every = middle = sides = spread(0.0)
    for part in (_ALL, _MIDDLE, _SIDES):
        store(sums, every, 0, part)
    for row in range(1, BLOCK + 2 * REACH + 1):
        y, x = place(shape, top + row - 1 - REACH, left)
        before, centre, after = load(frame, y, x - 1), load(frame, y, x), load(frame, y, x + 1)
        west = load(frame, y, x - 4) + load(frame, y, x - 3) + load(frame, y, x - 2)
        east = load(frame, y, x + 2) + load(frame, y, x + 3) + load(frame, y, x + 4)
        three, slope = before + centre + after, after - before
        every += west + three + east
        middle += three
        sides += east - west + slope
        store(sums, every, row, _ALL)
        store(sums, middle, row, _MIDDLE)
        store(sums, sides, row, _SIDES)
        store(sums, slope, row, _SLOPE)
        store(sums, three + centre, row, _SMOOTH)


@inline
def _rows(sums: Array, part: int, centre: int, first: int, last: int) -> Any:
    return load(sums, centre + last, part) - load(sums, centre + first - 1, part)


@inline
def block_features(
    frame: Array, shape: Shape, pose: Any, top: int, left: int, sums: Array, out: Array
) -> None:
    """Write (row, feature, lane) for the block of the model whose corner is (top, left)."""
    _sum_rows(frame, shape, top + pose.dy, left + pose.dx, sums)
    gain = spread(pose.gain) * LUMA_SCALE
    for row in range(BLOCK):
        red, green, blue = colour(frame, shape, pose, top + row, left)
        store(out, red, row, 0)
        store(out, green, row, 1)
        store(out, blue, row, 2)

        y = row + REACH + 1
        across = load(sums, y - 1, _SLOPE) + 2.0 * load(sums, y, _SLOPE) + load(sums, y + 1, _SLOPE)
        down = load(sums, y + 1, _SMOOTH) - load(sums, y - 1, _SMOOTH)
        store(out, across * (gain * (1 / 4)), row, 3)
        store(out, down * (gain * (1 / 4)), row, 4)

        square = _rows(sums, _ALL, y, -4, 4)
        upright = 3.0 * _rows(sums, _MIDDLE, y, -4, 4) - square
        level = 3.0 * _rows(sums, _ALL, y, -1, 1) - square
        halves = _rows(sums, _ALL, y, 1, 4) - _rows(sums, _ALL, y, -4, -1)
        checker = _rows(sums, _SIDES, y, 1, 4) - _rows(sums, _SIDES, y, -4, -1)
        centre = 9.0 * _rows(sums, _MIDDLE, y, -1, 1) - square
        store(out, upright * (gain * (1 / 54)), row, 5)
        store(out, level * (gain * (1 / 54)), row, 6)
        store(out, _rows(sums, _SIDES, y, -4, 4) * (gain * (1 / 36)), row, 7)
        store(out, halves * (gain * (1 / 36)), row, 8)
        store(out, checker * (gain * (1 / 32)), row, 9)
        store(out, centre * (gain * (1 / 72)), row, 10)
