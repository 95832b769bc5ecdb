"""Stores whose masks are known. The job is the real one but for the subtraction itself."""

from datetime import datetime, timedelta
from unittest.mock import patch

import numpy as np

import bgdask
from bgdask.demo.street import encode
from bgdask.kernels.forms import POSE
from bgdask.results.listing import all_records
from bgdask.results.search import Search
from bgdask.runtime.pool import using

FPS = 10
NOON = datetime(2024, 1, 31, 12)
"""A span starts then."""


class InThisProcess:
    cores = 1

    def map(self, function, items, *shared, **_):
        return ((item, function(item, *shared)) for item in items)


class WhiteIsForeground:
    def __init__(self, footage, rows, *_, **__):
        self.footage, self.rows, self.poses = footage, rows, np.zeros(len(rows), POSE)
        self.plate, self.model = np.full((*footage.shape, 3), 90, np.uint8), {}

    def __iter__(self):
        for row, frame in zip(self.rows, self.footage.read(np.array(self.rows)), strict=True):
            mask = np.full(self.footage.shape, 255) if frame is None else frame.y > 200
            yield row, mask[None].astype(np.uint8)


def film(path, masks, fps=FPS, **options):
    """Save masks as white on a dark ground whose shade tells each frame from its neighbours."""
    frames = (np.dstack([mask * 255 | n % 100] * 3) for n, mask in enumerate(masks))
    return encode(path, frames, fps, **(options or {"crf": 0, "g": 10, "preset": "ultrafast"}))


def named(folder, seconds_after_noon, camera="gate"):
    return folder / f"{camera}_{NOON + timedelta(seconds=seconds_after_noon):%Y%m%d_%H%M%S}.mp4"


def process(footage, store, **options):
    with (
        patch("bgdask.stages.masks.span.Subtraction", WhiteIsForeground),
        using(InThisProcess()),
    ):
        bgdask.run(footage, store, **options)
    return store


def store_of(masks, folder, fps=FPS):
    return process(film(folder / "clip.mp4", masks, fps), folder / "store")


def empty(frames, shape=(120, 160)):
    return np.zeros((frames, *shape), np.uint8)


def cross(masks, first, last, top=20, size=(16, 8)):
    """Draw a block that goes from the left edge in row `first` to the right edge in row `last`."""
    lefts = np.linspace(0, masks.shape[2] - size[1], last - first + 1).astype(int)
    for row, left in enumerate(lefts, first):
        masks[row, top : top + size[0], left : left + size[1]] = 1
    return masks


def found(store, **options):
    """The first and last row of each event."""
    return [(e["start_frame"], e["end_frame"]) for e in all_records(Search(store, **options))]
