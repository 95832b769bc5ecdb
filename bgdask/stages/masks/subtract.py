"""Model and classify one span: frames in, masks out."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bgdask.io.archive.spans import ListedTimes, cut_spans, margins, with_margins
from bgdask.io.footage.arrays import ArrayFootage
from bgdask.io.footage.chunks import FrameArray
from bgdask.io.footage.frames import BACKGROUND, UNPROCESSED, Box, Footage
from bgdask.io.footage.window import WINDOW, RollingWindow
from bgdask.models.background import Background, Evidence, cell_size
from bgdask.models.classifier import Classifier, Workspace
from bgdask.models.samples import Anchor, Samples, draw_samples, held_to
from bgdask.settings import Method
from bgdask.stages.masks.examine import TileExaminer
from bgdask.stages.masks.scenes import SceneCutDetector
from bgdask.stages.masks.tiling import Tiling
from bgdask.tasks import Parallel, between, serial

_DECIDED_PIXELS = 2**22
"""Masks are made and handed on in batches of this size, which stay in the cache."""

Batch = tuple[int, NDArray[np.uint8]]
"""The first of some rows, and their masks."""


def _frame_period(seconds: NDArray[np.float64], rows: range, nearby: range) -> float:
    """Seconds from one frame to the next, rounded so that a file's time base does not show."""
    steps = np.diff(seconds[max(rows.start - 1, nearby.start) : min(rows.stop + 1, nearby.stop)])
    usual = steps[steps <= 2 * np.median(steps)] if len(steps) else [1]
    return max(float(f"{np.mean(usual):.2g}"), 0.001)


def working_bytes(shape: tuple[int, int]) -> int:
    """About the most memory that a span takes, whatever its length."""
    return 650 * shape[0] * shape[1]


class Subtraction:
    """The masks of `rows`. Iterate over it once, for batches in order.

    The caller may change a batch's array, which is reused for the next. Its work on a batch
    overlaps with the decoding and the tiles of later ones. Lost frames are UNPROCESSED. No row
    beyond the span's margins matters. With a `region` and the `poses` of an earlier run, only that
    part of the masks, plate and model is worked out.
    """

    poses: NDArray[np.void]
    """After the last batch: for each row, what was found once for the whole frame."""
    plate: NDArray[np.uint8] | None
    """After the last batch: the empty scene as (y, x, rgb). None if no frame could be read."""
    model: dict[str, Any]
    """After the last batch: each mode's `mean`, `width` and `weight`, as (feature, mode, y, x)."""

    def __init__(
        self,
        footage: Footage,
        rows: range,
        method: Method,
        classifier: Classifier,
        *,
        parallel: Parallel = serial,
        tile: int | None = None,
        region: Box | None = None,
        poses: NDArray[np.void] | None = None,
    ) -> None:
        self._footage, self._rows, self._parallel, self._known = footage, rows, parallel, poses
        self._method, self._classifier = method, classifier
        times = ListedTimes(footage.seconds)
        self._nearby = with_margins(times, times.rows, rows, *margins(method))
        self._period = _frame_period(footage.seconds, rows, self._nearby)
        self._tiling = Tiling.of(footage.shape, tile, region, poses)
        self._background = Background(footage.shape)

    def __iter__(self) -> Iterator[Batch]:
        footage, rows, parallel = self._footage, self._rows, self._parallel
        shape, length = footage.shape, min(WINDOW, len(rows))
        frames = self._frames()
        detector = SceneCutDetector(
            footage, rows, self._nearby.stop, self._period, frames, parallel, self._known
        )
        examiner = TileExaminer.of(
            self._background, self._classifier, rows.start, self._period, self._method.absorb
        )
        evidences = [Evidence.empty(length, shape, cell_size(shape)) for _ in range(2)]
        workspace = Workspace(evidences[0])
        batch = min(max(_DECIDED_PIXELS // math.prod(shape), 1), length)
        masks = np.zeros((batch, *shape), np.uint8)
        self.poses = detector.poses

        # Four passages are under way at once: decoded, posed, examined by tiles, and decided.
        decided: Iterator[Batch] = iter(())
        for part, evidence in zip(self._passages(detector), cycle(evidences)):
            work = frames, rows[part], self.poses[part], evidence
            examining = [partial(examiner.examine, *work, tile) for tile in self._tiling.tiles]
            with between(parallel, detector.ahead_of(part), examining):
                yield from decided
            decided = self._decide(part, evidence, workspace, masks)
        yield from decided

        self.plate = self._background.plate() if self.poses["cut"].any() else None
        self.model = self._background.parameters()

    def _frames(self) -> FrameArray:
        """Readers share a window, so that nothing is decoded twice. A lone tile needs none."""
        is_alone = self._known is not None and len(self._tiling.tiles) == 1
        if is_alone and isinstance(self._footage, FrameArray):
            return self._footage
        return RollingWindow(self._footage, self._rows, self._tiling.read)

    def _passages(self, detector: SceneCutDetector) -> Iterator[slice]:
        """The frames of each passage, once the model is that of its scene."""
        at = 0
        while at < len(self._rows):
            part, ends_at_cut = detector.passage(at)
            if part.stop > at:
                yield part
            at = part.stop
            if ends_at_cut:
                if anchor := detector.start_scene(at):
                    self._fit(at, anchor)
                detector.expect(self._background)

    def _fit(self, at: int, anchor: Anchor) -> None:
        """Fit the model to the scene that starts `at` rows into the span."""
        model, now = self._background, self._footage.seconds[self._rows[at]]
        samples = draw_samples(self._footage, self._nearby, anchor, self._parallel)
        if self._known is not None:
            samples = self._as_before(samples, at, anchor, self._known)
        clear = model.start(samples, now, self._method.absorb)
        self._parallel([partial(model.fit, samples, clear, tile) for tile in self._tiling.tiles])

    def _as_before(
        self, samples: Samples, at: int, anchor: Anchor, known: NDArray[np.void]
    ) -> Samples:
        """A frame that has been lost since the poses were found must not spoil the others."""
        lost_before = self._rows.start + np.flatnonzero(known["lost"])
        if not anchor.stands_in and samples.missed.issubset(lost_before.tolist()):
            return samples
        later_cuts = at + 1 + np.flatnonzero(known["cut"][at + 1 :])
        scene = slice(at, min(later_cuts, default=None))
        return held_to(samples, self._rows[scene], known[scene])

    def _decide(
        self, part: slice, evidence: Evidence, workspace: Workspace, buffer: NDArray[np.uint8]
    ) -> Iterator[Batch]:
        poses = self.poses[part]
        for at in range(0, len(poses), len(buffer)):
            masks = buffer[: len(poses) - at]
            some = slice(at, at + len(masks))
            masks[:, *self._tiling.modelled.slices] = BACKGROUND
            workspace.decide(
                self._classifier, self._method.sensitivity, poses[some], evidence[some], masks
            )
            masks[poses["lost"][some]] = UNPROCESSED
            yield self._rows[part.start + at], masks


def subtract_all(
    footage: Footage,
    method: Method,
    classifier: Classifier,
    *,
    parallel: Parallel = serial,
    tile: int | None = None,
) -> Iterator[Batch]:
    """The masks of all the footage, span by span, as a job makes them when there is no clock."""
    times = ListedTimes(footage.seconds)
    for _, rows in cut_spans(times, times.rows):
        yield from Subtraction(footage, rows, method, classifier, parallel=parallel, tile=tile)


def warm_up() -> None:
    """Compile the kernels, or load them from this node's cache."""
    footage = ArrayFootage(np.zeros((2, 16, 16), np.uint8), np.arange(2.0))
    list(subtract_all(footage, Method.of(), Classifier.load()))
