"""Model and classify one span: frames in, masks out."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import cycle, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bgdask.io.archive.timeline import widened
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
from bgdask.tasks import Parallel, Task, serial

SPAN_SECONDS = 300
_TURN_SECONDS = 2
"""The model gets a turn to learn at least this often, and at least once a window."""
_DECIDED_PIXELS = 2**22
"""Masks are made and handed on in batches of this size, which stay in the cache."""

Sink = Callable[[int, NDArray[np.uint8]], None]


def margins(method: Method) -> tuple[float, float]:
    """Seconds before and after a span from which it may read samples."""
    return max(1.1 * method.absorb, 60), 120


def spans(seconds: NDArray[np.float64]) -> list[range]:
    """The spans of footage that has no clock."""
    starts = np.unique(seconds // SPAN_SECONDS, return_index=True)[1].tolist()
    return [range(*ends) for ends in pairwise([*starts, len(seconds)])]


def _with_margins(seconds: NDArray[np.float64], rows: range, method: Method) -> range:
    before, after = np.add(margins(method), 1e-7)  # Sums of seconds are rounded.
    ends = seconds[rows[0]] - before, seconds[rows[-1]] + after
    return widened(range(*np.searchsorted(seconds, ends).tolist()), rows, len(seconds))


def _frame_period(seconds: NDArray[np.float64], rows: range, nearby: range) -> float:
    """Seconds from one frame to the next, rounded so that a file's time base does not show."""
    steps = np.diff(seconds[max(rows.start - 1, nearby.start) : min(rows.stop + 1, nearby.stop)])
    usual = steps[steps <= 2 * np.median(steps)] if len(steps) else [1]
    return max(float(f"{np.mean(usual):.2g}"), 0.001)


def working_bytes(shape: tuple[int, int]) -> int:
    """About the most memory that a span takes, whatever its length."""
    return 650 * shape[0] * shape[1]


@dataclass(frozen=True)
class SpanResult:
    """What a span leaves beside its masks."""

    poses: NDArray[np.void]
    """For each row of the span, what was found once for the whole frame."""
    plate: NDArray[np.uint8] | None
    """The empty scene as (y, x, rgb). None if no frame could be read."""
    model: dict[str, Any]
    """The final mixtures: `mean`, `width` and `weight`, each (feature, mode, y, x)."""


def subtract_span(
    footage: Footage,
    rows: range,
    method: Method,
    classifier: Classifier,
    sink: Sink,
    *,
    parallel: Parallel = serial,
    tile: int | None = None,
    region: Box | None = None,
    poses: NDArray[np.void] | None = None,
) -> SpanResult:
    """Hand `sink` the masks of `rows`, in order and in batches, with the first row of each.

    The array is reused after `sink` returns. Lost frames are UNPROCESSED. No row beyond the span's
    margins matters. With a `region` and the `poses` of an earlier run, only that part of the masks,
    plate and model is worked out.
    """
    nearby = _with_margins(footage.seconds, rows, method)
    period = _frame_period(footage.seconds, rows, nearby)
    tiling = Tiling.of(footage.shape, tile, region, poses)
    span = _Span(footage, rows, period, method, classifier, tiling)
    refit = partial(span.refit, footage, nearby, parallel)
    scenes = SceneCutDetector(
        footage, rows, nearby.stop, period, span.window, span.background, refit, parallel
    )

    # Four passages are under way at once: decoded, posed, examined by tiles, and decided.
    deciding: list[Task] = []
    passages = scenes.follow() if poses is None else scenes.replay(poses)
    for part, evidence in zip(passages, cycle(span.evidence)):
        work = part, scenes.poses[part], evidence
        examining = [partial(span.examine, *work, tile) for tile in tiling.tiles]
        parallel([*scenes.ahead_of(part), *deciding, *examining])
        deciding = [partial(span.decide, *work, sink)]
    serial(deciding)

    plate = span.background.plate() if scenes.poses["cut"].any() else None
    return SpanResult(scenes.poses, plate, span.background.parameters())


class _Span:
    """The memory that the tasks of a span share, and the tasks."""

    def __init__(
        self,
        footage: Footage,
        rows: range,
        period: float,
        method: Method,
        classifier: Classifier,
        tiling: Tiling,
    ):
        self.rows, self.method, self.classifier, self.tiling = rows, method, classifier, tiling
        shape, length = footage.shape, min(WINDOW, len(rows))
        self.window = RollingWindow(footage, rows, tiling.read)
        self.background = Background(shape)
        self.evidence = [Evidence.empty(length, shape, cell_size(shape)) for _ in range(2)]
        self._workspace = Workspace(self.evidence[0])
        batch = min(max(_DECIDED_PIXELS // math.prod(shape), 1), length)
        self._masks = np.zeros((batch, *shape), np.uint8)
        self._turn = min(2 ** int(np.log2(max(_TURN_SECONDS / period, 1))), WINDOW)
        self._lapse = self._turn * period / method.absorb

    def refit(
        self, footage: Footage, among: range, parallel: Parallel, anchor: Anchor, now: float
    ) -> None:
        samples = draw_samples(footage, among, anchor, parallel)
        clear = self.background.start(samples, now, self.method.absorb)
        parallel([partial(self.background.fit, samples, clear, tile) for tile in self.tiling.tiles])

    def examine(self, part: slice, poses: Array, evidence: Evidence, tile: Tile) -> None:
        """For each turn: pass over what plainly matches, learn from one frame, score the rest."""
        frames, model = self.window[part], self.background
        for turn in range(part.start // self._turn, -(-part.stop // self._turn)):
            at = turn * self._turn - part.start
            some = slice(max(at, 0), min(at + self._turn, len(frames)))
            model.flag(frames[some], poses[some], tile, evidence[some])
            if at >= 0 and poses["slack"][at]:
                model.learn(frames[at], poses[at], evidence.flagged[at], turn, self._lapse, tile)
            model.score(frames[some], poses[some], self.classifier.svm, tile, evidence[some])

    def decide(self, part: slice, poses: Array, evidence: Evidence, sink: Sink) -> None:
        for at in range(0, len(poses), len(self._masks)):
            masks = self._masks[: len(poses) - at]
            some = slice(at, at + len(masks))
            masks[:, *self.tiling.modelled.slices] = BACKGROUND
            self._workspace.decide(
                self.classifier, self.method.sensitivity, poses[some], evidence[some], masks
            )
            masks[poses["slack"][some] == 0] = UNPROCESSED
            sink(self.rows[part.start + at], masks)


def warm_up() -> None:
    """Compile the kernels, or load them from this node's cache."""
    footage = ArrayFootage(np.zeros((2, 16, 16), np.uint8), np.arange(2.0))
    subtract_span(footage, range(2), Method.of(), Classifier.load(), lambda *_: None)
