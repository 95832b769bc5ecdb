"""Model and classify one span: frames in, masks out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bgdask.io.arrays import ArrayFootage
from bgdask.io.footage import BACKGROUND, UNPROCESSED, Box, Footage
from bgdask.io.frames import WINDOW, RollingWindow
from bgdask.kernels.layout import POSE
from bgdask.models.background import Background, Evidence, Tile, cell_size
from bgdask.models.classifier import Classifier, Workspace
from bgdask.models.samples import Samples
from bgdask.settings import Method
from bgdask.stages.scenes import Scenes, frame_period
from bgdask.stages.tiling import Tiling

__all__ = ["POSE", "SPAN_SECONDS", "SpanResult", "margins", "serial", "subtract_span", "warm_up"]

SPAN_SECONDS = 300
_TURN_SECONDS = 2
"""The model gets a turn to learn at least this often, and at least once a window."""
_DECIDING_TASKS = 2

Task = Callable[[], Any]
Parallel = Callable[[Sequence[Task]], list[Any]]
Sink = Callable[[int, NDArray[np.uint8]], None]


def serial(tasks: Sequence[Task]) -> list[Any]:
    return [task() for task in tasks]


def margins(method: Method) -> tuple[float, float]:
    """Seconds before and after a span from which it may read samples."""
    return max(1.1 * method.absorb, 60), 120


@dataclass(frozen=True)
class SpanResult:
    """What a span leaves beside its masks."""

    poses: NDArray[np.void]
    """For each row of the span, what was found once for the whole frame."""
    plate: NDArray[np.uint8] | None
    """The empty scene as (y, x, rgb). None if no frame could be read."""
    model: Callable[[], dict[str, NDArray[Any]]]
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
    """Hand `sink` the masks of `rows`, in order, a window at a time, with the first row of each.

    The array is reused after `sink` returns. Lost frames are UNPROCESSED. With a `region` and the
    `poses` of an earlier run, only that part of the masks, plate and model is worked out.
    """
    shape, period = footage.shape, frame_period(footage, rows)
    tiling = Tiling.of(shape, tile, region, poses)
    window = RollingWindow(footage.read(np.array(rows), tiling.read), len(rows), shape, tiling.read)
    background = Background(shape)
    evidence = Evidence.empty(min(WINDOW, len(rows)), shape, cell_size(shape))
    workspaces = [Workspace(evidence) for _ in range(_DECIDING_TASKS)]
    masks = np.zeros((len(evidence.flagged), *shape), np.uint8)
    turn_rows = min(2 ** int(np.log2(max(_TURN_SECONDS / period, 1))), WINDOW)

    def refit(samples: Samples, now: float) -> None:
        clear = background.start(samples, now, method.absorb)
        parallel([partial(background.fit, samples, clear, tile) for tile in tiling.tiles])

    def examine(part: slice, tile: Tile) -> None:
        frames, poses = window[part], scenes.poses[part]
        for turn in range(part.start // turn_rows, -(-part.stop // turn_rows)):
            start = turn * turn_rows - part.start
            some = slice(max(start, 0), min(start + turn_rows, len(frames)))
            background.flag(frames[some], poses[some], tile, evidence[some])
            if start >= 0 and poses["slack"][start]:
                flagged, lapse = evidence.flagged[start], turn_rows * period / method.absorb
                background.learn(frames[start], poses[start], flagged, turn, lapse, tile)
            background.score(frames[some], poses[some], classifier.svm, tile, evidence[some])

    def decide(part: slice, task: int) -> None:
        poses = scenes.poses[part]
        some = slice(*(len(poses) * end // _DECIDING_TASKS for end in (task, task + 1)))
        masks[some, *tiling.modelled.slices] = BACKGROUND
        workspaces[task].decide(
            classifier, method.sensitivity, poses[some], evidence[some], masks[some]
        )
        masks[some][poses["slack"][some] == 0] = UNPROCESSED

    # While the tiles examine one window, the next is decoded and the last is written.
    scenes = Scenes(footage, rows, window, background, refit)
    writing: list[Task] = []
    for part in scenes.follow() if poses is None else scenes.replay(poses):
        decoding = partial(window.decode_to, part.stop)
        parallel([decoding, *writing, *(partial(examine, part, tile) for tile in tiling.tiles)])
        parallel([partial(decide, part, task) for task in range(_DECIDING_TASKS)])
        writing = [partial(sink, rows[part.start], masks[: part.stop - part.start])]
    serial(writing)
    plate = background.plate() if scenes.poses["cut"].any() else None
    return SpanResult(scenes.poses, plate, background.parameters)


def warm_up() -> None:
    """Compile the kernels, or load them from this node's cache."""
    footage = ArrayFootage(np.zeros((2, 16, 16), np.uint8), np.arange(2.0))
    subtract_span(footage, range(2), Method.of(), Classifier.load(), lambda *_: None)
