"""Telling what moved from specks, rain, burned-in clocks and patches of changed light."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bgdask.io.archive.timeline import Timeline
from bgdask.io.footage.recording import NS

LEAST_SECONDS = 0.25
LEAST_THICKNESS = 2.5
"""Pixels of area for each pixel of length. Streaks and the edges of things have fewer."""
LEAST_TRAVEL = 1.0
"""In the object's own lengths. A quarter of the picture's width is always enough."""
LARGE = 0.1
"""A share of the picture's height."""
MOVING_SECONDS, MOVING_SHARE = 5, 0.15
"""What moves in this many of its seconds, and in this share of them, is alive in between."""
LEAST_SMOOTH = 0.4
"""Drops that happen to fall near one another make an object that jumps about."""
RAIN_SPEED = 0.7
"""In picture heights a second."""
FLASH_SECONDS = 2
"""Exposure hunts for up to this long after a change of light, too briefly for a model."""
SPARSE_SECONDS = 2
"""With frames this far apart nothing can be followed, so only size and place count."""
BURST = 10
"""The most stills that a trail camera takes at one trigger."""
SMALL, CAPTIONS = 0.03, 1 / 8
"""Shares of the picture's height: of a distant person, and of the bands in which clocks lie."""

NEVER, WHILE_MOVING, ALWAYS = -1, 2, 255
"""When an object counts, as the longest `rest` of a step that does."""

Values = NDArray[np.floating[Any]]


class Traits(NamedTuple):
    """What is known of whole objects. Sizes are means, and all lengths are in pixels."""

    seconds: Values
    moving_seconds: Values
    smooth: Values
    """The share of frames in which it was just where expected. One such frame may be luck."""
    area: Values
    width: Values
    height: Values
    across: Values
    down: Values
    period: Values
    entry: Values
    """Its first box."""

    @classmethod
    def of(cls, parts: NDArray[np.void], owners: NDArray[np.int64], periods: Values) -> "Traits":
        """From the measures of their `parts`, in which frames are `periods` seconds apart."""

        def total(values: NDArray[Any]) -> Values:
            return np.bincount(owners, values, len(owners)).astype(float)

        def mean(values: NDArray[Any]) -> Values:
            return total(values.astype(float) * parts["seen"]) / total(parts["seen"]).clip(min=1)

        def travel(values: NDArray[Any]) -> Values:
            """What stays for hours has many parts, whose small errors must not add up."""
            furthest = np.zeros(len(owners), values.dtype)
            np.maximum.at(furthest, owners, values)
            return np.minimum(total(values), 2.0 * furthest)

        sizes, travels = map(mean, parts["size"].T), map(travel, parts["travel"].T)
        seconds, moving_seconds = total(parts["seen"] * periods), total(parts["moving_seconds"])
        smooth = (total(parts["smooth"]) - 1) / (total(parts["seen"]) - 2).clip(min=1)
        others = *sizes, *travels, mean(periods), parts["entry"]
        return cls(seconds, moving_seconds, smooth, mean(parts["area"]), *others)


def frame_seconds(timeline: Timeline, rows: NDArray[np.int64]) -> Values:
    """The time from each of some rows to the next, or from the one before if that is less.

    A burst of stills is too short for anything to be followed, so it counts as sparse.
    """

    def waits(step: int) -> Values:
        ends = (timeline.times((rows + n).clip(0, len(timeline) - 1)) for n in (-step, 0, step))
        return np.diff(list(ends), axis=0) / NS

    near, far = waits(1), waits(BURST)
    seconds = np.nan_to_num(np.where(near > 0, near, np.inf).min(axis=0), posinf=LEAST_SECONDS)
    at_an_end = np.array([rows < BURST, rows + BURST >= len(timeline)])
    between_pauses = ((far >= BURST * SPARSE_SECONDS) | at_an_end).all(axis=0)
    for place in np.flatnonzero(between_pauses & (seconds < SPARSE_SECONDS)).tolist():
        segment = timeline.placed_at(int(rows[place])).segment
        seconds[place] = SPARSE_SECONDS if segment.images and segment.timed else seconds[place]
    return seconds


def judge(traits: Traits, shape: tuple[int, int]) -> NDArray[np.int64]:
    """For each object: NEVER, WHILE_MOVING or ALWAYS."""
    seconds, moving_seconds, smooth, area, width, height, across, down, period, entry = traits
    length, large = np.maximum(width, height), LARGE * shape[0]
    travels = np.hypot(across, down) >= np.minimum(LEAST_TRAVEL * length, shape[1] / 4)
    speck = (seconds < LEAST_SECONDS) & ~(travels & (width >= large) & (height >= large))
    streak = area < LEAST_THICKNESS * length
    rain = (down > np.maximum(across, RAIN_SPEED * shape[0] * seconds)) & (width < large)
    erratic = (smooth < LEAST_SMOOTH) & (area < large**2)
    person_sized = (height >= large) & (width >= large / 4)
    alive = moving_seconds >= np.maximum(MOVING_SECONDS, MOVING_SHARE * seconds)
    alive |= across >= 1.25 * width
    lingers = (seconds >= 1) | (area >= (2 * large) ** 2)
    left, top, right, bottom = entry.T
    caption = (bottom <= CAPTIONS * shape[0]) | (top >= (1 - CAPTIONS) * shape[0])
    fills = (right - left >= 0.95 * shape[1]) & (bottom - top >= 0.95 * shape[0])
    conditions = [
        fills & (seconds < FLASH_SECONDS),
        (period >= SPARSE_SECONDS) & (area >= (SMALL * shape[0]) ** 2) & ~streak & ~caption,
        speck | streak | rain | erratic,
        travels | (person_sized & alive),
        person_sized & lingers,
    ]
    return np.select(conditions, [NEVER, ALWAYS, NEVER, ALWAYS, WHILE_MOVING], NEVER)
