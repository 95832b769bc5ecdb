"""What the report shows of each event: where it went, and a picture of its best moment."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bgdask.io.archive.timeline import Timeline
from bgdask.io.footage.frames import Box
from bgdask.results import thumbnails
from bgdask.results.outlines import Steps, stamp
from bgdask.results.search import Answer
from bgdask.runtime.progress import progress

_SHOT = np.dtype([("merit", "f8"), ("row", "i8"), ("box", "i2", 4)])
_FIRST_SEEN = 48
_KEYFRAME_BONUS = 1.5


def footprints_and_shots(answer: Answer, columns: int, rows: int) -> tuple[NDArray[np.uint8], Any]:
    """For each event, a bitmap of the grid cells that it touched, and its most telling step."""
    events, shape = answer.events, answer.camera.shape
    footprints, shots = np.zeros((len(events), rows), "<u8"), np.zeros(len(events), _SHOT)
    for asked in answer.asked if len(events) else []:
        for steps in answer.objects.steps(asked):
            owners = events["first"].searchsorted(steps["first"], "right") - 1
            owned = (owners >= 0) & (steps["first"] <= events["last"][owners])
            steps, owners = steps.compress(owned), owners[owned]
            stamp(footprints, owners, steps, shape, columns)
            row, is_keyframe = _quickest_rows(steps, answer.camera.timeline)
            merit = _merit(steps, shape) * np.where(is_keyframe, _KEYFRAME_BONUS, 1)
            np.maximum.at(shots["merit"], owners, merit)
            best = merit == shots["merit"][owners]
            shots["row"][owners[best]] = row[best]
            shots["box"][owners[best]] = steps["box"][best]
    return footprints[..., None].view(np.uint8)[..., : -(-columns // 8)], shots


def _quickest_rows(steps: Steps, timeline: Timeline) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """For each step a keyframe, which is quick to decode, or else its middle row."""
    first, last = steps["first"], steps["last"]
    lengths = last + 1 - first
    rows = np.unique(np.repeat(last + 1 - lengths.cumsum(), lengths) + np.arange(lengths.sum()))
    keyframes = np.append(rows[timeline.rows(rows).keyframe], len(timeline))
    following = keyframes[keyframes.searchsorted(first)]
    return np.where(following <= last, following, (first + last) // 2), following <= last


def _merit(steps: Steps, shape: tuple[int, int]) -> NDArray[np.float64]:
    """Large, near the middle and wholly in view is best."""
    x0, y0, x1, y1 = steps["box"].T.astype(float)
    off_centre = np.hypot((x0 + x1) / shape[1] - 1, (y0 + y1) / shape[0] - 1)
    cut_off = (x0 == 0) | (y0 == 0) | (x1 == shape[1]) | (y1 == shape[0])
    return np.sqrt((x1 - x0) * (y1 - y0)) * (2 - off_centre) / (1 + cut_off)


def pictures(answer: Answer, shots: NDArray[np.void], share: float) -> list[str | None]:
    """ShardedArray for a `share` of the events: the first, and those that show most."""
    rank = np.where(np.arange(len(shots)) < _FIRST_SEEN, -np.inf, -shots["merit"])
    chosen = shots[np.argsort(rank, kind="stable")[: round(share * len(shots))]]
    span_starts = np.array([span.rows.start for span in answer.camera.spans])
    by_span: dict[int, dict[int, Box]] = defaultdict(dict)
    for _, row, box in chosen.tolist():
        by_span[int(span_starts.searchsorted(row, "right"))][row] = Box(*box.tolist())
    found: dict[int, str] = {}
    with progress("thumbnails", len(chosen), "events") as bar, ThreadPoolExecutor(4) as threads:
        for made in threads.map(partial(thumbnails.thumbnails, answer.camera), by_span.values()):
            found |= made
            bar.advance(len(made))
    return [found.get(row) for row in shots["row"].tolist()]
