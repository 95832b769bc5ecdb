"""The variables that follow from a camera's index alone."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bgdask.io.archive.timeline import Timeline
from bgdask.io.store import variables as v
from bgdask.io.store.index import RecordingIndex

NAMES = frozenset(
    a.name for a in (v.TIME, v.RECORDING, v.FRAME, v.OFFSET, v.SPAN_TIME, v.SPAN_ROWS)
)


def coordinates(index: RecordingIndex, dim: str, part: range) -> dict[str, NDArray[Any]]:
    """Their values for some rows, or for some spans."""
    if dim == "time":
        return of_rows(index.timeline, part)
    counts = index.head.counts
    firsts = (counts.cumsum() - counts)[part.start : part.stop]
    times = of_rows(index.timeline, firsts)[v.TIME.name]
    return {v.SPAN_TIME.name: times, v.SPAN_ROWS.name: counts[part.start : part.stop]}


def of_rows(timeline: Timeline, wanted: range | NDArray[np.int64]) -> dict[str, NDArray[Any]]:
    rows = timeline.rows(wanted)
    numbers, places = np.unique(rows.placed, return_inverse=True)
    sources = (timeline.placements[number].segment.source for number in numbers.tolist())
    # A name need not be valid UTF-8, but a Zarr string must.
    names = np.array([name.encode(errors="backslashreplace").decode() for name in sources], object)
    return {
        v.TIME.name: np.where(rows.clocked, rows.time, v.NO_CLOCK),
        v.RECORDING.name: names[places],
        v.FRAME.name: rows.frame,
        v.OFFSET.name: rows.offset,
    }
