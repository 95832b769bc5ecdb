"""Link blobs through time into objects. This is the only place where one is matched to another."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bgdask.kernels import objects as k

_BLINK_SECONDS = 0.1
MEASURES = np.dtype(
    [
        ("area", "i4"),  # The mean.
        ("size", "i2", 2),  # The mean width and height.
        ("entry", "i2", 4),  # The first box.
        ("travel", "i2", 2),  # Across and down.
        ("seen", "i4"),  # In how many frames.
        ("smooth", "i4"),  # In how many of those it was just where expected.
        ("moving_seconds", "i2"),
    ]
)

Sightings = k.Table
"""A row for each object in each frame, with the columns of `kernels.objects`."""


def track(
    blobs: NDArray[np.void],
    rows: NDArray[np.int64],
    seconds: NDArray[np.float64],
    gaps: NDArray[np.bool_],
) -> Sightings:
    """In the order of `blobs`, whose `rows` ascend.

    Each row has its `seconds`, and may follow a gap.
    """
    seen = np.zeros((len(blobs), k.COLUMNS), np.int64)
    seen[:, : k.AREA], seen[:, k.AREA], seen[:, k.OUTLINE] = (
        blobs["box"],
        blobs["area"],
        blobs["outline"],
    )
    seen[:, [k.SUM_X, k.SUM_Y]], seen[:, k.ROW] = blobs["sums"], rows
    k.follow(seen, rows.searchsorted(np.arange(len(seconds) + 1)), seconds, gaps)
    return seen


def lasting(seen: Sightings, seconds: NDArray[np.float64]) -> NDArray[np.intp]:
    """The sightings in order of object, less those of blinks.

    What touches an end may go on beyond.
    """
    order = np.argsort(seen[:, k.OBJECT], kind="stable")
    starts, stops = groups(seen[order, k.OBJECT])
    first, last, final = seen[order[starts], k.ROW], seen[order[stops - 1], k.ROW], len(seconds) - 1
    length = seconds[np.minimum(last + 1, final)] - seconds[first]
    return order[
        np.repeat((length >= _BLINK_SECONDS) | (first == 0) | (last == final), stops - starts)
    ]


def measure(seen: Sightings, seconds: NDArray[np.float64]) -> NDArray[np.void]:
    """A row of MEASURES for each object. They are numbered from 0, and `seen` is in their order."""
    starts, stops = groups(seen[:, k.OBJECT])
    table = np.zeros(len(starts), MEASURES)
    low, high = seen[:, [k.X0, k.Y0]], seen[:, [k.X1, k.Y1]]
    table["entry"] = seen[starts, : k.AREA]
    table["seen"] = frames = stops - starts
    table["smooth"] = np.add.reduceat(seen[:, k.SMOOTH], starts)
    table["area"] = np.rint(np.add.reduceat(seen[:, k.AREA], starts) / frames)
    table["size"] = np.rint(np.add.reduceat(high - low, starts) / frames[:, None])
    # Small errors add up in the counted travel, but not in the range of the box's edges.
    counted = seen[:, [k.TRAVEL_X, k.TRAVEL_Y]]
    table["travel"] = np.min([_spread(part, starts) for part in (counted, low, high)], axis=0)
    moved = seen[seen[:, k.MOVED] > 0]
    moments = np.c_[moved[:, k.OBJECT], np.floor(seconds[moved[:, k.ROW]]).astype(np.int64)]
    table["moving_seconds"] = np.bincount(np.unique(moments, axis=0)[:, 0], minlength=len(table))
    return table


def resting_seconds(seen: Sightings, seconds: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each sighting, since its object appeared or moved.

    What is there at first may have rested long.
    """
    appears = np.diff(seen[:, k.OBJECT], prepend=-1) > 0
    since = np.maximum.accumulate(np.arange(len(seen)) * (appears | (seen[:, k.MOVED] > 0)))
    rows = seen[:, k.ROW]
    return np.where(rows[since] == 0, np.inf, seconds[rows] - seconds[rows[since]])


def names(times: NDArray[np.int64]) -> NDArray[np.int64]:
    """A number for each sighting, from its millisecond and its place within that."""
    order = np.argsort(milliseconds := times // 10**6, kind="stable")
    places = np.empty(len(times), np.int64)
    places[order] = np.arange(len(times)) - milliseconds[order].searchsorted(milliseconds[order])
    return milliseconds * k.MOST_BLOBS + places + 1


def groups(keys: NDArray[Any]) -> tuple[k.Table, k.Table]:
    """Where each run of equal, ascending keys starts and stops."""
    _, starts, counts = np.unique(keys, return_index=True, return_counts=True)
    return starts, starts + counts


def _spread(values: k.Table, starts: k.Table) -> k.Table:
    return np.maximum.reduceat(values, starts) - np.minimum.reduceat(values, starts)
