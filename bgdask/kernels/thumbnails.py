"""Small copies of frames, and the vote among them for what the empty scene looks like."""

import numpy as np

from bgdask.kernels.jit import inline, kernel, lane_kernel
from bgdask.kernels.lanes import LANES, Array, load, scratch, spread, store
from bgdask.kernels.layout import Shape, place, yuv


@inline
def _shrink_line(sums: Array, step: int, count: int, out: Array) -> None:
    for x in range(len(out)):
        value = np.float32(0)
        for i in range(x * step, (x + 1) * step):
            value += sums[i]
        out[x] = value / np.float32(step * count)


@inline
def shrink_luma(frame: Array, shape: Shape, step: int, sums: Array, out: Array) -> None:
    """Means of squares of `step` pixels, from their even rows."""
    for y in range(out.shape[0]):
        for x in range(0, out.shape[1] * step, LANES):
            value = spread(0.0)
            for row in range(y * step, (y + 1) * step, 2):
                at = place(shape, row, x)
                value += load(frame, at[0], at[1])
            store(sums, value, x)
        _shrink_line(sums, step, (step + 1) // 2, out[y])


@lane_kernel
def shrink(frame: Array, shape: Shape, dy: int, dx: int, step: int, out: Array) -> None:
    """Write the (channel, y, x) means of Y, U and V over squares, starting at (dy, dx)."""
    sums = scratch((3, out.shape[2] * step + LANES))
    for y in range(out.shape[1]):
        for x in range(0, out.shape[2] * step, LANES):
            luma = u = v = spread(0.0)
            for row in range(y * step, (y + 1) * step):
                values = yuv(frame, shape, row + dy, x + dx)
                luma, u, v = luma + values[0], u + values[1], v + values[2]
            store(sums, luma, 0, x)
            store(sums, u, 1, x)
            store(sums, v, 2, x)
        for channel in range(3):
            _shrink_line(sums[channel], step, step, out[channel, y])


@kernel
def support(thumbs: Array, tolerance: Array) -> Array:
    """For each sample and place, a soft count of the samples that look the same there.

    `thumbs` is (sample, channel, place) and `tolerance` is (place,).
    """
    count, _, places = thumbs.shape
    votes = np.zeros((count, places), np.float32)
    inverse, one = np.float32(1) / tolerance, np.float32(1)
    for i in range(count):
        for j in range(i):
            a, b, first, second = thumbs[i], thumbs[j], votes[i], votes[j]
            for x in range(places):
                distance = abs(a[0, x] - b[0, x]) + abs(a[1, x] - b[1, x]) + abs(a[2, x] - b[2, x])
                vote = max(one - distance * inverse[x], np.float32(0))
                first[x] += vote
                second[x] += vote
    return votes
