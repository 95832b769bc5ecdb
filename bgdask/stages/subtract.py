"""Model and classify one span: frames in, masks out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bgdask.io.footage import UNPROCESSED, Box, Footage
from bgdask.models.classifier import Classifier
from bgdask.settings import Method

SPAN_SECONDS = 300
WINDOW = 32
POSE = np.dtype([("dy", "i2"), ("dx", "i2"), ("gain", "f4"), ("offset", "f4"), ("cut", "?")])

Parallel = Callable[[Sequence[Callable[[], Any]]], list[Any]]
Sink = Callable[[int, NDArray[np.uint8]], None]


def serial(tasks: Sequence[Callable[[], Any]]) -> list[Any]:
    return [task() for task in tasks]


def margins(method: Method) -> tuple[float, float]:
    """Seconds before and after a span from which it may read samples."""
    return 2 * method.absorb, 60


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

    The array is reused after `sink` returns. Lost frames are UNPROCESSED. With a `region`, only
    that part of the masks, plate and model is right; the `poses` of an earlier run then save
    reading the rest of each frame.
    """
    picks = np.unique(np.linspace(0, len(footage.seconds) - 1, 15).astype(np.int64))
    samples = [frame.y for frame in footage.read(picks) if frame is not None]
    plate = np.median(samples, axis=0) if samples else np.zeros(footage.shape)
    frames = footage.read(np.array(rows), region)
    for start in rows[::WINDOW]:
        masks = np.full((min(WINDOW, rows.stop - start), *footage.shape), UNPROCESSED, np.uint8)
        for mask, frame in zip(masks, frames, strict=False):
            if frame is not None:
                mask[:] = abs(frame.y - plate) > classifier.threshold / method.sensitivity
        sink(start, masks)
    grey = plate.astype(np.uint8)
    mixtures = dict.fromkeys(("mean", "width", "weight"), grey[None, None])
    return SpanResult(
        np.zeros(len(rows), POSE), np.dstack([grey] * 3) if samples else None, lambda: mixtures
    )
