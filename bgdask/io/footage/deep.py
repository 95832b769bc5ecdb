"""Pixels of more than 8 bits, and the scale that brings them to the 8 that the kernels take.

A thermal camera may use a hundredth of its range, so the scale is found from the frames. It is one
straight line for all the rows that a span reads, and is found from rows spread evenly among them.
So it follows the day's warmth, and does not depend on how footage is cut into files or chunks.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import ColorRange
from numpy.typing import NDArray

from bgdask.io.footage.frames import Frame, converter

Picture = av.VideoFrame | NDArray[Any]
"""An array is grey (y, x) or RGB (y, x, 3)."""

_ROWS, _SIDE = 16, 160
"""So many frames are sampled, each on a grid of about this side."""
_HEADROOM = 0.02
"""The share of the scale at each end that is kept for what the sample does not show."""
_NOISE_LEVELS = 6
"""A flat scene is stretched no further than makes its noise so many grey levels."""
_LIMITED = 219 / 255


class Scale(NamedTuple):
    """The values that are shown as black and as white."""

    low: float
    high: float


class Sample(NamedTuple):
    """Some values of one picture, those just to the right of them, and its format's own scale."""

    values: NDArray[np.float64]
    beside: NDArray[np.float64]
    nominal: Scale


def is_deep(picture: Picture) -> bool:
    if isinstance(picture, np.ndarray):
        return picture.dtype != np.uint8
    return picture.format.components[0].bits > 8


def sampled_rows(rows: range) -> NDArray[np.int64]:
    return np.unique(np.linspace(rows[0], rows[-1], _ROWS).round().astype(np.int64))


def sample(picture: Picture) -> Sample:
    values, _, nominal = _planes(picture)
    down, across = (max(1, side // _SIDE) for side in values.shape[:2])
    here, beside = values[::down, : max(values.shape[1] - 1, 1)], values[::down, 1:]
    thinned = (np.ravel(each[:, ::across]) for each in (here, beside if beside.size else here))
    return Sample(next(thinned).astype(np.float64), next(thinned).astype(np.float64), nominal)


def scale_of(samples: Sequence[Sample]) -> Scale:
    """The scale that spreads the scene over the grey levels, whatever lies far outside it."""
    values = np.concatenate([[], *(each.values for each in samples)])
    values = np.sort(values[np.isfinite(values)])
    if not len(values):
        return Scale(0, 1)
    noise, (low, high) = _noise(samples), _densest(values, 0.5)
    # Beside the half of the values that lie closest together, fire and dead pixels are far away.
    if reach := max(16 * (high - low), 512 * noise):
        values = values[slice(*values.searchsorted([low - reach, high + reach]))]
    knots = values[np.linspace(0.001 * len(values), 0.999 * len(values), 256).astype(np.int64)]
    if usual := _usual(knots[0], knots[-1], samples[0].nominal):
        return usual
    low, high = _scene(knots) if reach else (values[0], values[-1])
    width = max((high - low) / (1 - 2 * _HEADROOM), 255 * noise / _NOISE_LEVELS)
    width = width or (samples[0].nominal.high - samples[0].nominal.low)
    return Scale(float(low + high - width) / 2, float(low + high + width) / 2)


def _noise(samples: Sequence[Sample]) -> float:
    """Texture adds to the steps between neighbours, and movement to those between frames."""
    across = [(each.values, each.beside) for each in samples]
    over_time = [(a.values, b.values) for a, b in pairwise(samples)]
    medians = []
    for pairs in across, over_time:
        with np.errstate(invalid="ignore"):
            steps = np.concatenate([[], *(abs(a - b) for a, b in pairs if a.shape == b.shape)])
        if len(steps := steps[np.isfinite(steps)]):
            medians.append(float(np.median(steps)))
    return min(medians, default=0)


def _densest(ascending: NDArray[np.float64], share: float) -> tuple[float, float]:
    """The ends of the shortest range that holds this share of the values."""
    held = int(share * len(ascending))
    first = np.argmin(ascending[held:] - ascending[: len(ascending) - held])
    return ascending[first], ascending[first + held]


def _usual(low: float, high: float, nominal: Scale) -> Scale | None:
    """An ordinary picture keeps its format's scale, or that of the fewer bits that it fills."""
    fewer = Scale(0, 2 ** max(math.ceil(math.log2(max(high, 0) + 1)), 8) - 1)
    for scale, share in (fewer, 0.7), (nominal, 0.4):
        width = scale.high - scale.low
        inside = scale.low - width / 10 <= low and high <= scale.high + width / 10
        if inside and high - low >= share * width and not (scale is fewer and nominal.low > 0):
            return scale
    return None


def _scene(knots: NDArray[np.float64]) -> tuple[float, float]:
    """The range of most of the values, and of all that go on from them without a wide gap."""
    low, high = _densest(knots, 0.8)
    width = high - low
    near = knots[(low - 2 * width <= knots) & (knots <= high + 2 * width)]
    runs = np.split(near, np.flatnonzero(np.diff(near) > width / 2) + 1)
    joined = np.concatenate([run for run in runs if run[-1] >= low and run[0] <= high])
    return (joined[0], joined[-1]) if width else (knots[0], knots[-1])


def scaled(picture: Picture, scale: Scale) -> Frame:
    """What is not a number is black. Luma goes on a little beyond both ends of the scale."""
    values, chroma, _ = _planes(picture)
    gain = 255 / (scale.high - scale.low)
    if values.ndim == 3:
        return Frame.from_rgb(_levels(values, scale.low, gain, 0, 1))
    grey = np.full([(side + 1) // 2 for side in values.shape], 128, np.uint8)
    u, v = [_levels(plane, 2**15, gain, 128, _LIMITED) for plane in chroma] or (grey, grey)
    return Frame(_levels(values, scale.low, gain, 16, _LIMITED), u, v)


def _levels(
    values: NDArray[Any], origin: float, gain: float, level: int, step: float
) -> NDArray[np.uint8]:
    """`origin` becomes `level`, and each of the grey levels of an 8-bit picture adds `step`."""
    if values.dtype == np.uint16:
        return _table(origin, gain, level, step).take(values)
    with np.errstate(over="ignore"):
        levels = np.subtract(values, origin, dtype=np.result_type(values, np.float32))
        levels = np.rint(levels * gain) * step + (level + 0.5)
    return np.fmin(np.fmax(levels, 0), 255).astype(np.uint8)


@lru_cache(maxsize=8)
def _table(origin: float, gain: float, level: int, step: float) -> NDArray[np.uint8]:
    return _levels(np.arange(2**16), origin, gain, level, step)


def _planes(picture: Picture) -> tuple[NDArray[Any], list[NDArray[Any]], Scale]:
    """The grey, luma or RGB values; any planes of chroma; and the format's own scale."""
    if isinstance(picture, np.ndarray):
        top = np.iinfo(picture.dtype).max if picture.dtype.kind in "iu" else 1
        return picture, [], Scale(0, top)
    form = picture.format
    if form.is_rgb or len(form.components) < 3:
        kind = "rgb48le" if form.is_rgb else "grayf32le" if "grayf" in form.name else "gray16le"
        return _planes(converter().reformat(picture, format=kind, threads=1).to_ndarray())
    planes: Any = converter().reformat(picture, format="yuv420p16le", threads=1).planes
    y, u, v = (np.frombuffer(p, "<u2").reshape(p.height, -1)[:, : p.width] for p in planes)
    full = picture.color_range == ColorRange.JPEG
    return y, [u, v], Scale(0, 2**16 - 1) if full else Scale(16 << 8, 235 << 8)
