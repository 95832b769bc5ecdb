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
from bgdask.io.footage.frames import BACKGROUND, UNPROCESSED, Box, Footage
from bgdask.io.footage.window import WINDOW, RollingWindow
from bgdask.kernels.lanes import Array
from bgdask.models.background import Background, Evidence, Tile, cell_size
from bgdask.models.classifier import Classifier, Workspace
from bgdask.models.samples import Anchor, draw_samples
from bgdask.settings import Method
from bgdask.stages.masks.scenes import SceneCutDetector
from bgdask.stages.masks.tiling import Tiling
from bgdask.tasks import Parallel, between, serial

_TURN_SECONDS = 2
"""The model gets a turn to learn at least this often, and at least once a window."""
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
        self._turn = min(2 ** int(np.log2(max(_TURN_SECONDS / self._period, 1))), WINDOW)
        self._lapse = self._turn * self._period / method.absorb
        self._tiling = Tiling.of(footage.shape, tile, region, poses)
        self._background = Background(footage.shape)

    def __iter__(self) -> Iterator[Batch]:
        footage, rows, parallel = self._footage, self._rows, self._parallel
        shape, length = footage.shape, min(WINDOW, len(rows))
        window = RollingWindow(footage, rows, self._tiling.read)
        detector = SceneCutDetector(
            footage, rows, self._nearby.stop, self._period, window, parallel, self._known
        )
        evidences = [Evidence.empty(length, shape, cell_size(shape)) for _ in range(2)]
        workspace = Workspace(evidences[0])
        batch = min(max(_DECIDED_PIXELS // math.prod(shape), 1), length)
        masks = np.zeros((batch, *shape), np.uint8)
        self.poses = detector.poses

        # Four passages are under way at once: decoded, posed, examined by tiles, and decided.
        decided: Iterator[Batch] = iter(())
        for part, evidence in zip(self._passages(detector), cycle(evidences)):
            work = window, part, self.poses[part], evidence
            examining = [partial(self._examine, *work, tile) for tile in self._tiling.tiles]
            with between(parallel, detector.ahead_of(part), examining):
                yield from decided
            decided = self._decide(part, evidence, workspace, masks)
        yield from decided

        self.plate = self._background.plate() if self.poses["cut"].any() else None
        self.model = self._background.parameters()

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
                    self._fit(anchor, self._footage.seconds[self._rows[at]])
                detector.expect(self._background)

    def _fit(self, anchor: Anchor, now: float) -> None:
        """Fit the model to the scene that `anchor` shows, which starts at the time `now`."""
        model = self._background
        samples = draw_samples(self._footage, self._nearby, anchor, self._parallel)
        clear = model.start(samples, now, self._method.absorb)
        self._parallel([partial(model.fit, samples, clear, tile) for tile in self._tiling.tiles])

    def _examine(
        self, window: RollingWindow, part: slice, poses: Array, evidence: Evidence, tile: Tile
    ) -> None:
        """For each turn: pass over what plainly matches, learn from one frame, score the rest."""
        frames, model = window[part], self._background
        for turn in range(part.start // self._turn, -(-part.stop // self._turn)):
            at = turn * self._turn - part.start
            some = slice(max(at, 0), min(at + self._turn, len(frames)))
            model.flag(frames[some], poses[some], tile, evidence[some])
            if at >= 0 and not poses["lost"][at]:
                model.learn(frames[at], poses[at], evidence.flagged[at], turn, self._lapse, tile)
            model.score(frames[some], poses[some], self._classifier.svm, tile, evidence[some])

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
