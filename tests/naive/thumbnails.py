"""Thumbnails and probes."""

import numpy as np

from bgdask.kernels.lanes import LANES
from tests.naive.features import yuv
from tests.naive.scoring import cell_means


def shrink(frame, dy, dx, step):
    return cell_means(yuv(frame, dy, dx, [-(-side // step) * step for side in frame.y.shape]), step)


def support(thumbs, tolerance):
    distances = abs(thumbs[:, None] - thumbs).sum(axis=2)
    return np.maximum(1 - distances / tolerance, 0).sum(axis=1) - 1


def probe(frame, runs):
    """(channel, row, lane) of Y - 16, U - 128 and V - 128."""
    patch = np.concatenate([yuv(frame, y, x, (1, LANES)) for y, x in runs], axis=1)
    return patch - np.reshape([16, 128, 128], (3, 1, 1))


def measure_probe(frame, runs, expected):
    seen = probe(frame, runs)
    spreads = np.cov(seen[0].ravel(), expected.ravel(), bias=True)
    return [*seen.mean(axis=(1, 2)), *spreads[0]]
