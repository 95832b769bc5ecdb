"""Slow, obvious twins of bgdask.kernels.objects."""

import numpy as np
from scipy import ndimage


def outline(pixels):
    """The bits of the cells of an 8x8 grid that hold any part of a true pixel."""
    height, width = pixels.shape
    cells = np.kron(pixels, np.ones((8, 8), bool)).reshape(8, height, 8, width).any(axis=(1, 3))
    return int(np.packbits(cells, bitorder="little").view("<i8")[0])


def find_blobs(mask):
    """(x0, y0, x1, y1, area, outline, sum of x, sum of y) of each 8-connected blob."""
    labels, _ = ndimage.label(mask == 1, np.ones((3, 3)))
    blobs = []
    for label, (ys, xs) in enumerate(ndimage.find_objects(labels), 1):
        pixels = labels[ys, xs] == label
        sums = np.sum(np.nonzero(labels == label), axis=1)[::-1]
        blobs.append([xs.start, ys.start, xs.stop, ys.stop, pixels.sum(), outline(pixels), *sums])
    return blobs


def activity(mask, cell):
    height, width = mask.shape
    return [
        [(mask[y : y + cell, x : x + cell] == 1).sum() for x in range(0, width, cell)]
        for y in range(0, height, cell)
    ]


def match(costs):
    """Pair blobs with tracks, the cheapest first. A negative cost forbids a pair."""
    track_of = [-1] * len(costs)
    for (blob, track), cost in sorted(np.ndenumerate(costs), key=lambda item: item[1]):
        if cost >= 0 and track_of[blob] < 0 and track not in track_of:
            track_of[blob] = track
    return track_of
