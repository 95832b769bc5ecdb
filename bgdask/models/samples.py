"""The frames that a model is fitted to: spread over the past and the future, in one light."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bgdask.io.footage.chunks import pack
from bgdask.io.footage.frames import Footage
from bgdask.kernels.lanes import Array
from bgdask.kernels.layout import Shape, packed_shape
from bgdask.models.aligner import Aligner, amplified, thumbnail
from bgdask.tasks import Parallel, serial

SAMPLES = 32
_SAMPLES_A_READER = 4
_TOO_FEW, _ENOUGH = 16, 10
_GAIN_LIMIT = 1.9
_ENOUGH_KEYFRAMES = 8
_PIXELS_TO_SPEND = 3e8
"""Beyond its keyframes, a search for samples may decode this many pixels, or 6% of the frames."""
_BRIGHT = 150
"""A scene whose highlights are darker than this is amplified to it, at most three times."""


class Anchor(NamedTuple):
    """A packed frame that shows which light and view a model is for."""

    row: int
    frame: Array
    stands_in: bool = False
    """For a frame that an earlier run used, and that can no longer be read."""


@dataclass(frozen=True)
class Samples:
    frames: Array
    """Packed, in time order."""
    poses: Array
    seconds: Array
    boost: float
    """How much brighter the model's light is than the footage."""
    rows: tuple[int, ...] = ()
    """Where in the footage the frames were drawn from."""
    missed: frozenset[int] = frozenset()
    """Rows that would have been looked at, but could not be read."""


def draw_samples(
    footage: Footage, among: range, anchor: Anchor, parallel: Parallel = serial
) -> Samples:
    """Samples that look like the anchor. If few of the rows `among` do, more come from after it."""
    aligner, shape = Aligner(anchor.frame, footage.shape), footage.shape
    frames = np.empty((SAMPLES + _TOO_FEW, *packed_shape(shape)), np.uint8)
    poses: dict[int, Array] = {}
    missed: set[int] = set()

    def draw(wanted: Array) -> int:
        """Keep those that look like the anchor. Returns the first row after it that does not."""
        first, end = len(poses), among.stop
        found = _read(footage, wanted, frames[first:], parallel)
        missed.update(np.setdiff1d(wanted, wanted[found]).tolist())
        for number in found:
            row, fit = wanted[number], aligner.fit(frames[None, first + number])
            if not fit.relit[0] and 1 / _GAIN_LIMIT < fit.poses["gain"][0] < _GAIN_LIMIT:
                frames[len(poses)], poses[row] = frames[first + number], fit.poses
            elif row > anchor.row:
                end = min(end, row)
        return end

    end = draw(_spread(footage, among, SAMPLES))
    if len(sooner := {row: pose for row, pose in poses.items() if row < end}) >= _ENOUGH:
        poses = sooner  # Things may have been moved by the time that this light comes back.
    if len(poses) < _TOO_FEW:
        draw(np.setdiff1d(_spread(footage, range(anchor.row, end), SAMPLES - _TOO_FEW), [*poses]))
        frames[: len(poses)] = frames[np.argsort([*poses])]
    if not poses:
        frames[0], poses = anchor.frame, {anchor.row: aligner.fit(anchor.frame[None]).poses}
    rows = sorted(poses)
    rough = np.concatenate([poses[row] for row in rows])
    samples = align(frames[: len(rows)], shape, footage.seconds[rows], rough)
    return replace(samples, rows=tuple(map(int, rows)), missed=frozenset(missed))


def held_to(samples: Samples, rows: range, poses: Array) -> Samples:
    """Samples for a model in the place and light that the `poses` of `rows` refer to.

    Those are set by the samples together, so they can move when one of them is missed. If they
    have, the samples among `rows` are kept, and take their poses from `poses`.
    """
    places = np.array(samples.rows) - rows.start
    kept = np.flatnonzero((places >= 0) & (places < len(rows)))
    kept = kept[~poses["lost"][places[kept]]]
    now, then = samples.poses[kept], poses[places[kept]]
    greys = [128 * each["gain"] + each["offset"] for each in (now, then)]
    agree = (now["dy"] == then["dy"]) & (now["dx"] == then["dx"]) & (abs(np.subtract(*greys)) < 2)
    if 2 * agree.sum() >= len(kept):
        return samples
    return Samples(samples.frames[kept], then, samples.seconds[kept], samples.boost)


def _read(footage: Footage, rows: Array, out: Array, parallel: Parallel) -> list[int]:
    """Pack the rows' frames, and list those that could be read. No keyframe has two readers."""

    def read(numbers: Array) -> list[int]:
        found = []
        for number, frame in zip(numbers, footage.read(rows[numbers]), strict=True):
            if frame is not None:
                pack(frame, out[number])
                found.append(number)
        return found

    entries = np.searchsorted(np.flatnonzero(footage.keyframes), rows, side="right")
    readers = np.searchsorted(entries, entries) // _SAMPLES_A_READER
    tasks = [partial(read, np.flatnonzero(readers == reader)) for reader in np.unique(readers)]
    return [number for found in parallel(tasks) for number in found]


def _spread(footage: Footage, rows: range, count: int) -> Array:
    """Evenly spaced rows, each drawn back towards its keyframe if decoding them all is dear."""
    even = rows.start + np.linspace(0, len(rows) - 1, count).round().astype(np.int64)
    keyframes = np.union1d(
        rows.start + np.flatnonzero(footage.keyframes[rows.start : rows.stop]), [rows.start]
    )
    before = keyframes[np.searchsorted(keyframes, even, side="right") - 1]
    affordable = _PIXELS_TO_SPEND / (len(rows) * footage.shape[0] * footage.shape[1])
    # Samples that huddle at a few keyframes would all show the same passers-by.
    needed = (_ENOUGH_KEYFRAMES - len(np.unique(before))) / (_ENOUGH_KEYFRAMES - 1)
    share = min(max(affordable, needed, 0.06), 1)
    return np.unique(before + ((even - before) * share).astype(np.int64))


def align(frames: Array, shape: Shape, seconds: Array, rough: Array) -> Samples:
    """Pose the samples about their median place, in one light, amplified if it is dim."""
    # The rough poses' aligner may show one extreme of the shake, so a typical sample takes over.
    unusual = 30 * abs(np.log(rough["gain"])) + 10 * rough["slack"]
    for axis in "dy", "dx":
        unusual += abs(rough[axis] - np.median(rough[axis]))
    typical = frames[unusual.argmin()]
    poses = Aligner(typical, shape).fit(frames).poses
    for axis in "dy", "dx":
        poses[axis] -= int(np.median(poses[axis]))
    luma = thumbnail(typical, shape)[0]
    boost = float(np.clip(_BRIGHT / max(np.quantile(luma, 0.98), 1), 1, 3))
    return Samples(frames, amplified(poses, boost), seconds, boost)
