"""Whether two segments whose clocks overlap hold the same moments. Only their pictures can tell."""

import numpy as np
from numpy.typing import NDArray

from bgdask.io.archive.layer import Overlap
from bgdask.io.archive.placed import PlacedSegment
from bgdask.io.archive.reader import FrameReader
from bgdask.io.archive.timeline import Timeline
from bgdask.io.footage.recording import NS, Segment

_BATCH = 250
_CELLS, _SMALLEST_CELL = 48, 8
_ENCODING = 12
"""The most by which encoding a picture again changes a cell's grey level; twice so in motion."""
_MOTION = 16


def true_lag(overlap: Overlap) -> float | None:
    """How many seconds into the earlier segment the later one starts, if it repeats that segment.

    Every frame that they share must agree. An empty scene looks the same at any time, so they must
    also agree exactly, or be named alike, or show something moving.
    """
    one, other, stated = overlap
    times, own = (segment.offsets(np.arange(segment.rows)) / NS for segment in (one, other))
    lags = sorted(
        times[abs(times - stated) <= overlap.slack].tolist(), key=lambda lag: abs(lag - stated)
    )
    errors: dict[float, list[float]] = {lag: [] for lag in lags}
    shared = {lag: int(np.searchsorted(own + lag, one.duration - one.period / 2)) for lag in lags}
    still, opening = other.rows, None
    for start in range(0, other.rows, _BATCH):
        stops = {lag: min(shared[lag], start + _BATCH) for lag in errors if shared[lag] > start}
        if not stops:
            break
        ours = _cells(other, range(start, max(stops.values())))
        opening = ours[0] if opening is None else opening
        still = min([still, *(start + _moved(ours, opening)[:1]).tolist()])
        allowed = _ENCODING * (1 + (np.ptp(np.nan_to_num(ours), axis=0) > 2 * _MOTION))
        twins = {lag: nearest(times, own[start:stop] + lag) for lag, stop in stops.items()}
        rows = range(min(t[0] for t in twins.values()), max(t[-1] for t in twins.values()) + 1)
        theirs = _cells(one, rows)
        for lag, twin in twins.items():
            held = ~np.isnan(ours[: len(twin), 0, 0])
            difference = abs(ours[: len(twin)] - theirs[twin - rows.start])[held]
            if (difference <= allowed).all():
                errors[lag] += np.square(difference).mean(axis=(1, 2)).tolist()
            else:
                del errors[lag]
    proven = (
        lag
        for lag, each in errors.items()
        if each and (shared[lag] > still or not any(each) or overlap.is_namesake)
    )
    return min(proven, key=lambda lag: float(np.mean(errors[lag])), default=None)


def nearest(times: NDArray[np.float64], wanted: NDArray[np.float64]) -> NDArray[np.intp]:
    return np.searchsorted((times[:-1] + times[1:]) / 2, wanted)


def _moved(cells: NDArray[np.float32], opening: NDArray[np.float32]) -> NDArray[np.intp]:
    """The frames that differ from the first, but for the top and bottom, where clocks are shown."""
    edge = round(len(opening) / 8)
    change = abs(cells - opening)[:, edge : len(opening) - edge]
    return np.flatnonzero((change > _MOTION).any(axis=(1, 2)))


def _cells(segment: Segment, rows: range) -> NDArray[np.float32]:
    """The mean grey level in each cell of a grid, for each row. NaN where a frame is lost."""
    size = min(*segment.shape, max(_SMALLEST_CELL, max(segment.shape) // _CELLS))
    down, across = (side // size for side in segment.shape)
    cells = np.full((len(rows), down, across), np.nan, np.float32)
    footage = FrameReader(Timeline([PlacedSegment.whole(segment).part(rows.start, rows.stop)]))
    for number, frame in enumerate(footage.read(np.arange(len(rows)))):
        if frame is not None:
            bands = frame.y[: down * size, : across * size].reshape(down, size, -1)
            sums = bands.sum(axis=1, dtype=np.uint16).reshape(down, across, size).sum(axis=2)
            cells[number] = sums / size**2
    return cells
