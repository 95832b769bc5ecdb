"""The pose of each frame against a picture of the scene: shake, light, and whether it fits."""

from dataclasses import dataclass

import numpy as np

from bgdask.kernels.forms import POSE
from bgdask.kernels.lanes import LANES, Array
from bgdask.kernels.layout import RIM, Shape
from bgdask.kernels.shake import SEARCH, find_shifts, measure_probes
from bgdask.kernels.thumbnails import shrink

_PROBE_GRID = (12, 14)
_STEADY_WIDTH = 3.0
_FEWEST_LANDMARKS = 8
_BURNT = 205
_DARK = 4.0
"""Added to both sides of a ratio of lumas, which noise would otherwise rule in the dark."""


def thumbnail_step(shape: Shape) -> int:
    """Pixels to the side of a thumbnail's pixel. A thumbnail is about a hundred across."""
    return max(1, round((shape[0] * shape[1]) ** 0.5 / 100))


def thumbnail(frame: Array, shape: Shape, dy: int = 0, dx: int = 0) -> Array:
    """(channel, y, x) of Y - 16, U - 128 and V - 128."""
    step = thumbnail_step(shape)
    small = np.empty((3, -(-shape[0] // step), -(-shape[1] // step)), np.float32)
    shrink(frame, shape, int(dy), int(dx), step, small)
    return small - np.array([16, 128, 128], np.float32)[:, None, None]


def amplified(poses: Array, boost: float) -> Array:
    """Poses for a model whose light is `boost` times as bright as the aligner's."""
    poses = poses.copy()
    for light in "gain", "offset", "du", "dv", "white":
        poses[light] *= boost
    return poses


def edges(picture: Array) -> Array:
    """The size of the gradient over the last two axes."""
    framed = np.pad(picture, [(0, 0)] * (picture.ndim - 2) + [(1, 1)] * 2, mode="edge")
    down = framed[..., 2:, 1:-1] - framed[..., :-2, 1:-1]
    across = framed[..., 1:-1, 2:] - framed[..., 1:-1, :-2]
    return (abs(down) + abs(across)) / 2


@dataclass(frozen=True)
class Fit:
    """How some frames lie against an aligner."""

    poses: Array
    relit: Array
    """The light has changed in a way that no one gain undoes, or the view is another."""


class Aligner:
    """A few probes of a picture, spread over it where it is textured and steady."""

    def __init__(self, picture: Array, shape: Shape, widths: Array | None = None):
        """`picture` is a packed frame. `widths` says how far each pixel usually strays."""
        self._shape, self._step = shape, thumbnail_step(shape)
        self._small = thumbnail(picture, shape)[0]
        if widths is None:
            widths = np.broadcast_to(np.float32(_STEADY_WIDTH), shape)
        self._places = _best_places(
            edges(self._small) / widths[:: self._step, :: self._step] ** 2, self._step, shape
        )
        rows, columns = self._places[..., :1], self._places[..., 1:] + np.arange(LANES)
        self._probes = picture[rows, columns + RIM] - np.float32(16)
        inside = np.minimum(columns, shape[1] - 1)
        self._tolerances = widths[rows, inside].mean(axis=(1, 2), dtype=np.float32)
        self._own = self._measure(picture[None], np.zeros(1, POSE))[0]
        self._textured = self._own[3] > (2 * self._tolerances) ** 2
        landmarks = self._places, self._probes, np.sqrt(self._own[3])
        self._landmarks = tuple(part[self._textured] for part in landmarks)

    def fit(self, frames: Array) -> Fit:
        poses = np.zeros(len(frames), POSE)
        poses["white"] = 255
        measures = self._measure(frames, poses)
        poses["gain"] = _weighted_median(self._ratios(measures), self._trust(measures))[:, 0]
        if len(self._landmarks[0]) >= _FEWEST_LANDMARKS:
            find_shifts(frames, self._shape, self._landmarks, self._small, self._step, poses)
        if poses["dy"].any() or poses["dx"].any():
            # A shift must bring the landmarks into place. On water, none does.
            shifted = self._measure(frames, poses)
            needed = np.maximum(self._correlation(measures) * 1.02, 0.2 * len(self._landmarks[0]))
            believed = self._correlation(shifted) > needed
            poses["dy"][~believed] = poses["dx"][~believed] = 0
            measures[believed] = shifted[believed]
        self._find_light(measures, poses)
        return Fit(poses, self._judge(measures, poses) | self._switched_colour(measures, poses))

    def _measure(self, frames: Array, poses: Array) -> Array:
        measures = np.empty((len(frames), 5, len(self._places)), np.float32)
        measure_probes(frames, self._shape, self._places, self._probes, poses, measures)
        return measures

    def _correlation(self, measures: Array) -> Array:
        """For each frame, about how many textured probes show their pattern."""
        spread = np.sqrt(measures[:, 3] * self._own[3]) + 1
        return (np.maximum(measures[:, 4] / spread, 0) ** 2 * self._textured).sum(axis=1)

    def _same_pattern(self, measures: Array) -> Array:
        correlated = measures[:, 4] > 0.7 * np.sqrt(measures[:, 3] * self._own[3])
        return correlated & self._textured

    def _ratios(self, measures: Array) -> Array:
        return (np.maximum(self._own[0], 0) + _DARK) / (np.maximum(measures[:, 0], 0) + _DARK)

    def _trust(self, measures: Array) -> Array:
        """Probes that still show the scene count most, and those that are burnt out least."""
        burnt = np.maximum(measures[:, 0], self._own[0]) > _BURNT
        return (self._same_pattern(measures) + 0.05) * np.where(burnt, 0.1, 1)

    def _find_light(self, measures: Array, poses: Array) -> None:
        """Fit a line from seen to expected luma, by reweighted least squares."""
        seen, expected, trust = measures[:, 0], self._own[0], self._trust(measures)
        gain = _weighted_median(self._ratios(measures), trust)
        offset = (gain - 1) * _DARK
        for _ in range(3):
            miss = (gain * seen + offset - expected) / (self._tolerances + 0.03 * expected)
            weight = trust / (1 + miss**2) ** 2
            # One more probe at black, and one on the last line, keep a flat picture's fit finite.
            n = weight.sum(1, keepdims=True) + 1
            x, y = (weight * seen).sum(1, keepdims=True), (weight * expected).sum(1, keepdims=True)
            xx = (weight * seen * seen).sum(1, keepdims=True) - x * x / n + 10
            xy = (weight * seen * expected).sum(1, keepdims=True) - x * y / n + 10 * gain
            gain = np.clip(xy / xx, 1 / 8, 8)
            offset = (y - gain * x) / n
        poses["gain"], poses["offset"] = gain[:, 0], offset[:, 0]
        for name, channel in ("du", 1), ("dv", 2):
            tints = self._own[channel] - gain * measures[:, channel]
            poses[name] = _weighted_median(tints, trust)[:, 0]

    def _judge(self, measures: Array, poses: Array) -> Array:
        """Set each pose's slack, and say which frames show another light or another view."""
        gain, own = poses["gain"][:, None], self._own
        miss = abs(gain * measures[:, 0] + poses["offset"][:, None] - own[0])
        pattern = np.maximum(gain**2 * measures[:, 3] - 2 * gain * measures[:, 4] + own[3], 0)
        error = np.sqrt(miss**2 + pattern) / self._tolerances
        # Judged by the probes that fit best, since an object may cover all the others.
        error = error[:, self._textured] if self._textured.sum() > 24 else error
        rank = error.shape[1] // 8
        poses["slack"] = np.clip(np.partition(error, rank, axis=1)[:, rank], 1, 8)

        off = miss > 2 * self._tolerances + 0.06 * own[0]
        same = self._same_pattern(measures)
        # An object hides the pattern that it covers. A lamp or a cloud does not.
        lit = (off & same).sum(1) > 0.5 * (off & self._textured).sum(1) + 2
        hidden = (same.sum(1) < 0.1 * self._textured.sum() - 1) | (poses["slack"] > 4)
        burnt_out = (gain[:, 0] < 0.8) & ((measures[:, 0] > _BURNT).mean(1) > 0.02)
        return burnt_out | (off.mean(1) > np.where(lit, 0.25, np.where(hidden, 0.4, 0.85)))

    def _switched_colour(self, measures: Array, poses: Array) -> Array:
        """From colour to grey, as when infrared comes on, or back."""
        seen = abs(measures[:, 1:3] - measures[:, 1:3].mean(2, keepdims=True)).mean((1, 2))
        expected = abs(self._own[1:3] - self._own[1:3].mean(1, keepdims=True)).mean()
        seen = seen * poses["gain"]
        return np.maximum(seen, expected) > 5 * np.minimum(seen, expected) + 0.3


def _best_places(merit: Array, step: int, shape: Shape) -> Array:
    """The runs of the best probe in each part of a grid, clear of the picture's edges."""
    cuts = []
    for size, parts in zip(merit.shape, _PROBE_GRID, strict=True):
        border = min(SEARCH // 2, size // 8)
        cuts.append(np.unique(np.linspace(border, size - border, parts + 1).astype(int)))
    places = []
    for top, bottom in zip(cuts[0], cuts[0][1:], strict=False):
        for left, right in zip(cuts[1], cuts[1][1:], strict=False):
            y, x = divmod(int(merit[top:bottom, left:right].argmax()), right - left)
            places.append((top + y, left + x))
    # The runs lie further apart in a larger picture, where edges are softer.
    down, across = max(round(0.7 * step), 2), max(2 * step - 6, 0)
    runs = np.array([(-down, across), (0, -across), (down, 0)]) - (0, LANES // 2)
    starts = np.array(places)[:, None] * step + step // 2 + runs
    return np.clip(starts, 0, (shape[0] - 1, max(shape[1] - LANES, 0)))


def _weighted_median(values: Array, weights: Array) -> Array:
    """Of each row, as a column."""
    order = values.argsort(axis=1)
    running = np.take_along_axis(weights, order, 1).cumsum(axis=1)
    middle = (running < running[:, -1:] / 2).sum(axis=1, keepdims=True)
    return np.take_along_axis(values, np.take_along_axis(order, middle, 1), 1)
