"""Masks for frames that are already in an array."""

from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from bgdask.errors import UsageError
from bgdask.io.archive.spans import ListedTimes, cut_spans
from bgdask.io.footage.limits import MAX_SIDE
from bgdask.models.classifier import Classifier
from bgdask.runtime.arrays import footage_of_span, is_lazy, lazy_masks
from bgdask.runtime.pool import node_threads
from bgdask.runtime.tiles import on_threads
from bgdask.settings import ASSUMED_FPS, AnyPath, Compute, Method, Rate, takes
from bgdask.stages.masks.subtract import Subtraction


class _Array(Protocol):
    @property
    def shape(self) -> tuple[Any, ...]: ...


Frames = TypeVar("Frames", bound=_Array)


@takes(Method, Compute)
def subtract(
    frames: Frames,
    *,
    classifier: AnyPath | None = None,
    fps: Rate | None = None,
    sensitivity: float | None = None,
    absorb: float | None = None,
    workers: int | None = None,
    tile: int | None = None,
) -> Frames:
    """Masks (time, y, x) for `frames`, grey (time, y, x) or RGB (time, y, x, channel).

    A NumPy, Dask or xarray array gives one of its own kind, and a lazy one stays lazy.
    Values other than uint8 may have any scale, such as kelvins.
    The clock of an xarray array serves in place of `fps`.

    >>> masks = bgdask.subtract(frames, fps=25)
    >>> masks.any(axis=(1, 2))  # Whether anything moved in each frame.
    """
    method, compute = Method.among(locals()), Compute.among(locals())
    loaded = Classifier.load(Path(classifier) if classifier else None)
    return _of_same_kind(frames, method, compute, loaded)


def _of_same_kind(frames: Any, method: Method, compute: Compute, classifier: Classifier) -> Any:
    work = partial(_masks, method=method, compute=compute, classifier=classifier)
    if not hasattr(frames, "dims"):
        return work(frames if hasattr(frames, "dtype") else np.asarray(frames), None)

    frames = frames.transpose(*({"time"} & set(frames.dims)), ...)
    if frames.ndim == 4:
        frames = frames.transpose(..., min(reversed(frames.dims[1:]), key=frames.sizes.get))
    seconds = None if "fps" in method.model_fields_set else _clock(frames)
    # A lazily opened array is read a frame at a time, and not loaded whole.
    masks = work(frames.data if frames.chunks else frames.variable, seconds)
    plain = frames.isel(dict.fromkeys(frames.dims[3:], 0), drop=True)
    return type(frames)(masks, plain.coords, plain.dims, name="mask")


def _clock(frames: Any) -> NDArray[np.float64] | None:
    times = frames[frames.dims[0]].values if frames.ndim and frames.size else np.empty(0)
    if times.dtype.kind not in "mM":
        return None
    seconds = (times - times[0]) / np.timedelta64(1, "s")
    if not (np.diff(seconds) >= 0).all():
        raise UsageError("the frames' times must all be known and in order; or give fps")
    return seconds


def _masks(
    frames: Any, seconds: Any, method: Method, compute: Compute, classifier: Classifier
) -> Any:
    _check(frames)
    seconds = np.arange(len(frames)) / (method.fps or ASSUMED_FPS) if seconds is None else seconds
    if is_lazy(frames):
        return lazy_masks(frames, seconds, method, classifier, compute.tile)
    masks, times = np.empty(frames.shape[:3], np.uint8), ListedTimes(seconds)
    threads = on_threads(compute.workers or node_threads())
    for _, rows in cut_spans(times, times.rows):
        footage = footage_of_span(frames, seconds, rows, method)
        span = Subtraction(footage, rows, method, classifier, parallel=threads, tile=compute.tile)
        for row, some in span:
            masks[row : row + len(some)] = some
    return masks


def _check(frames: Any) -> None:
    if frames.ndim not in (3, 4) or frames.shape[3:] > (4,) or not frames.size > 0:
        raise UsageError(
            f"frames must be (time, y, x) or (time, y, x, channel), not {frames.shape}"
        )
    if frames.ndim == 3 and frames.shape[2] <= 4:
        raise UsageError(f"{frames.shape} looks like one colour picture; give it a time axis")
    if frames.dtype.kind not in "uif":
        raise UsageError(f"frames must hold whole or real numbers, not {frames.dtype}")
    if max(frames.shape[1:3]) > MAX_SIDE:
        raise UsageError(f"frames of {frames.shape[1:3]} are over the limit of {MAX_SIDE} a side")
