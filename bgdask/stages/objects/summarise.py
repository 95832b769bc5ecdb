"""Reduce a span's masks to small tables, from which events are made when they are asked for.

Rows and seconds in the tables count from the span's first row. Nothing is judged here but that a
few pixels, or the blink of an eye, is no object.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bgdask.kernels import objects as k

STEP_SECONDS = 0.25
ACTIVITY_CELLS = 96
_BLINK_SECONDS = 0.1
_LEAST_PIXELS, _LEAST_SHARE = 6, 1e-5

_WHEN = [("first", "i4"), ("last", "i4"), ("start", "f4"), ("end", "f4")]
STEP = np.dtype([("object", "i4"), *_WHEN, ("box", "i2", 4), ("outline", "u8"), ("rest", "u1")])
"""Where an object was during a quarter of a second. `outline` is an 8x8 bitmap of the box.

`rest` is the whole seconds since it appeared or stirred, up to 255.
"""
OBJECT = np.dtype(
    [
        *_WHEN,
        ("area", "i4"),  # The mean.
        ("size", "i2", 2),  # The mean width and height.
        ("entry", "i2", 4),  # The first box.
        ("exit", "i2", 4),
        ("travel", "i2", 2),  # Across and down.
        ("seen", "i4"),  # In how many frames.
        ("smooth", "i4"),  # In how many of those it was just where expected.
        ("moving_seconds", "i2"),  # In how many seconds it stirred.
    ]
)


class BlobFinder:
    """Finds the blobs of one camera's masks, and adds up where their pixels were."""

    def __init__(self, shape: tuple[int, int]) -> None:
        height, width = shape
        self._cell = -(-max(shape) // ACTIVITY_CELLS)
        self._least = max(_LEAST_PIXELS, _LEAST_SHARE * height * width)
        self._runs = np.empty((height * (width // 2 + 1), 4), np.int32)
        self.activity = np.zeros([-(-side // self._cell) for side in shape], np.int64)

    def __call__(self, mask: NDArray[np.uint8]) -> k.Table:
        blobs = k.find_blobs(np.ascontiguousarray(mask), self._runs, self.activity, self._cell)
        blobs = blobs[blobs[:, k.AREA] >= self._least]
        if len(blobs) > k.MOST_BLOBS:
            blobs = blobs[np.argsort(-blobs[:, k.AREA], kind="stable")[: k.MOST_BLOBS]]
        return blobs


class Summariser:
    """Takes a span's masks in order, in batches. `seconds` has the time of each row."""

    def __init__(self, shape: tuple[int, int], seconds: NDArray[np.float64]) -> None:
        self._seconds = np.asarray(seconds, np.float64) - seconds[0]
        self._find = BlobFinder(shape)
        self._tracks = np.zeros((0, k.TRACK_COLUMNS))
        self._objects = 0
        self._sightings = [np.zeros((0, k.COLUMNS), np.int64)]

    def add(self, first_row: int, masks: NDArray[np.uint8]) -> None:
        for row, mask in enumerate(masks, first_row):
            blobs = self._find(mask)
            second = self._seconds[row]
            self._tracks, self._objects = k.link(self._tracks, blobs, second, self._objects)
            if len(blobs):
                blobs[:, k.ROW] = row
                self._sightings.append(blobs)

    def tables(self) -> dict[str, NDArray[Any]]:
        """`objects`, their `steps` in order, and the `activity`: foreground pixels in each cell."""
        seen = np.concatenate(self._sightings)
        seen = self._without_blinks(seen[np.argsort(seen[:, k.OBJECT], kind="stable")])
        seen[:, k.OBJECT] = np.unique(seen[:, k.OBJECT], return_inverse=True)[1]
        return {
            "objects": self._object_table(seen),
            "steps": self._step_table(seen),
            "activity": self._find.activity.astype(np.float32),
        }

    def _without_blinks(self, seen: k.Table) -> k.Table:
        """What touches an end of the span may go on beyond it, so it stays."""
        starts, stops = _groups(seen[:, k.OBJECT])
        first, last = seen[starts, k.ROW], seen[stops - 1, k.ROW]
        final = len(self._seconds) - 1
        lasting = self._seconds[np.minimum(last + 1, final)] - self._seconds[first]
        kept = (lasting >= _BLINK_SECONDS) | (first == 0) | (last == final)
        return seen[np.repeat(kept, stops - starts)]

    def _table(self, dtype: np.dtype[Any], seen: k.Table, starts: k.Table, stops: k.Table) -> Any:
        table = np.zeros(len(starts), dtype)
        table["first"], table["last"] = seen[starts, k.ROW], seen[stops - 1, k.ROW]
        table["start"], table["end"] = self._seconds[table["first"]], self._seconds[table["last"]]
        return table

    def _object_table(self, seen: k.Table) -> NDArray[np.void]:
        starts, stops = _groups(seen[:, k.OBJECT])
        table = self._table(OBJECT, seen, starts, stops)
        low, high = seen[:, [k.X0, k.Y0]], seen[:, [k.X1, k.Y1]]
        table["entry"], table["exit"] = seen[starts, : k.AREA], seen[stops - 1, : k.AREA]
        table["seen"] = frames = stops - starts
        table["smooth"] = np.add.reduceat(seen[:, k.SMOOTH], starts)
        table["area"] = np.rint(np.add.reduceat(seen[:, k.AREA], starts) / frames)
        table["size"] = np.rint(np.add.reduceat(high - low, starts) / frames[:, None])
        # Small errors add up in the counted travel, but not in the range of the box's edges.
        counted = seen[:, [k.TRAVEL_X, k.TRAVEL_Y]]
        table["travel"] = np.min([_spread(part, starts) for part in (counted, low, high)], axis=0)
        moved = seen[seen[:, k.MOVED] > 0]
        seconds = np.c_[moved[:, k.OBJECT], self._seconds[moved[:, k.ROW]].astype(np.int64)]
        table["moving_seconds"] = np.bincount(
            np.unique(seconds, axis=0)[:, 0], minlength=len(table)
        )
        return table

    def _step_table(self, seen: k.Table) -> NDArray[np.void]:
        ticks = (self._seconds // STEP_SECONDS).astype(np.int64)
        starts, stops = _groups(seen[:, k.OBJECT] * (ticks[-1] + 1) + ticks[seen[:, k.ROW]])
        table = self._table(STEP, seen, starts, stops)
        table["object"] = seen[starts, k.OBJECT]
        table["box"][:, :2] = np.minimum.reduceat(seen[:, [k.X0, k.Y0]], starts)
        table["box"][:, 2:] = np.maximum.reduceat(seen[:, [k.X1, k.Y1]], starts)
        boxes = np.repeat(table["box"], stops - starts, axis=0)
        table["outline"] = np.bitwise_or.reduceat(k.outlines_within(seen, boxes), starts)
        table["rest"] = np.minimum.reduceat(self._rest(seen), starts).clip(max=255)
        return table

    def _rest(self, seen: k.Table) -> NDArray[np.float64]:
        """What is there when the span starts has not appeared then, and may have rested long."""
        appears = np.diff(seen[:, k.OBJECT], prepend=-1) > 0
        since = np.maximum.accumulate(np.arange(len(seen)) * (appears | (seen[:, k.MOVED] > 0)))
        rows = seen[:, k.ROW]
        return np.where(rows[since] == 0, np.inf, self._seconds[rows] - self._seconds[rows[since]])


def _groups(keys: k.Table) -> tuple[k.Table, k.Table]:
    """Where each run of equal, ascending keys starts and stops."""
    _, starts, counts = np.unique(keys, return_index=True, return_counts=True)
    return starts, starts + counts


def _spread(values: k.Table, starts: k.Table) -> k.Table:
    return np.maximum.reduceat(values, starts) - np.minimum.reduceat(values, starts)
