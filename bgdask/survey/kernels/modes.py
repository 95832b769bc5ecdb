"""Modes of the density of pixels in position and colour, and their persistence.

`colour` is (2, y, x), in bandwidths. Pixels are numbered row by row.
"""

import numpy as np

from bgdask.kernels.jit import inline, kernel

REACH = 2
"""The radius of the density's kernel in position, in pixels."""


@inline
def _likeness(first: float, second: float) -> np.float32:
    """The kernel in colour, of the differences in two channels."""
    return np.float32(1) / (np.float32(1) + first * first + second * second)


@inline
def _root(parent: np.ndarray, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@inline
def _number_roots(parent: np.ndarray) -> np.ndarray:
    """Label each node with the rank of its root among the roots."""
    labels = np.empty(len(parent), np.uint32)
    count = 0
    for node in range(len(parent)):
        labels[node] = count
        count += parent[node] == node
    for node in range(len(parent)):
        labels[node] = labels[_root(parent, node)]
    return labels


@kernel
def density_of(padded: np.ndarray) -> np.ndarray:
    """The density at each pixel of `colour`, which is given with a border of REACH."""
    height, width = padded.shape[1] - 2 * REACH, padded.shape[2] - 2 * REACH
    density = np.zeros((height, width), np.float32)
    for y in range(height):
        a, b, out = padded[0, y + REACH, REACH:], padded[1, y + REACH, REACH:], density[y]
        for dy in range(2 * REACH + 1):
            for dx in range(2 * REACH + 1):
                near = np.float32(np.exp(-((dy - REACH) ** 2 + (dx - REACH) ** 2) / REACH**2))
                other_a, other_b = padded[0, y + dy, dx:], padded[1, y + dy, dx:]
                for x in range(width):
                    out[x] += near * _likeness(a[x] - other_a[x], b[x] - other_b[x])
    return density


@kernel
def climb(colour: np.ndarray, density: np.ndarray) -> np.ndarray:
    """Label each pixel with its mode, reached by steps to the likest denser of four neighbours.

    No step is longer than one bandwidth in colour.
    """
    height, width = density.shape
    parent = np.arange(height * width).astype(np.int32)
    best = np.empty(width, np.float32)
    for y in range(height):
        best[:] = 0.5
        for dy, dx in ((-1, 0), (0, -1), (0, 1), (1, 0)):
            if not 0 <= y + dy < height:
                continue
            here, there, count = max(-dx, 0), max(dx, 0), width - abs(dx)
            a, b, own = colour[0, y, here:], colour[1, y, here:], density[y, here:]
            other_a, other_b = colour[0, y + dy, there:], colour[1, y + dy, there:]
            other, record, link = density[y + dy, there:], best[here:], parent[y * width + here :]
            for x in range(count):
                likeness = _likeness(a[x] - other_a[x], b[x] - other_b[x])
                better = (other[x] > own[x]) & (likeness > record[x])
                record[x] = likeness if better else record[x]
                link[x] = (y + dy) * width + there + x if better else link[x]
    return _number_roots(parent)


@kernel
def saddles(
    colour: np.ndarray, density: np.ndarray, modes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of modes of touching pixels, where they differ, and the density between them."""
    height, width = density.shape
    pairs = np.empty((2 * height * width, 2), np.uint32)
    heights = np.empty(2 * height * width, np.float32)
    count = 0
    for dy, dx in ((0, 1), (1, 0)):
        for y in range(height - dy):
            a, b, own, mode = colour[0, y], colour[1, y], density[y], modes[y * width :]
            other_a, other_b = colour[0, y + dy, dx:], colour[1, y + dy, dx:]
            other, other_mode = density[y + dy, dx:], modes[(y + dy) * width + dx :]
            for x in range(width - dx):
                likeness = _likeness(a[x] - other_a[x], b[x] - other_b[x])
                pairs[count, 0], pairs[count, 1] = mode[x], other_mode[x]
                heights[count] = min(own[x], other[x]) * likeness
                count += mode[x] != other_mode[x]
    return pairs[:count], heights[:count]


@kernel
def persistence(
    peaks: np.ndarray, pairs: np.ndarray, heights: np.ndarray, order: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Lower the water past the saddles in `order`; where two hills join, the lower mode dies.

    Returns the pairs at which that happened, and how far each dead mode stood above its saddle.
    """
    parent = np.arange(len(peaks)).astype(np.int32)
    joins = np.empty((len(peaks), 2), np.uint32)
    lives = np.empty(len(peaks), np.float32)
    count = 0
    for saddle in order:
        low, high = _root(parent, pairs[saddle, 0]), _root(parent, pairs[saddle, 1])
        if low != high:
            if peaks[low] > peaks[high]:
                low, high = high, low
            parent[low] = high
            joins[count, 0], joins[count, 1] = pairs[saddle, 0], pairs[saddle, 1]
            lives[count] = peaks[low] - heights[saddle]
            count += 1
    return joins[:count], lives[:count]


@kernel
def merge_small(areas: np.ndarray, joins: np.ndarray, least: int) -> np.ndarray:
    """Label each segment with its group, after each join in turn that has a side under `least`."""
    parent = np.arange(len(areas)).astype(np.int32)
    areas = areas.copy()
    for i in range(len(joins)):
        first, second = _root(parent, joins[i, 0]), _root(parent, joins[i, 1])
        if first != second and min(areas[first], areas[second]) < least:
            parent[second] = first
            areas[first] += areas[second]
    return _number_roots(parent)
