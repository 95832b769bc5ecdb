"""The background model of one scene, and the work that it does on one tile."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bgdask.io.footage.chunks import packed
from bgdask.io.footage.frames import Frame
from bgdask.kernels import forms, layout
from bgdask.kernels.gate import flag_blocks
from bgdask.kernels.kda import fit_blocks
from bgdask.kernels.lanes import Array
from bgdask.kernels.layout import BLOCK, Shape, blocks_in
from bgdask.kernels.scoring import CHANNELS, INPUTS, score_blocks
from bgdask.kernels.skda import learn_blocks
from bgdask.models.aligner import Aligner, thumbnail_step
from bgdask.models.clearing import find_objects
from bgdask.models.samples import Samples

Tile = tuple[int, int, int, int]
"""Left, top, right and bottom, in blocks."""

_NO_INPUTS = np.empty((0, 0, 0, BLOCK, INPUTS, BLOCK), np.float32)


def whole(shape: Shape) -> Tile:
    return 0, 0, *blocks_in(shape)[::-1]


def cell_size(shape: Shape) -> int:
    """Pixels to the side of a cell, so that the network sees objects at much the same size."""
    pixels = shape[0] * shape[1]
    return 4 if pixels < 200_000 else 8 if pixels < 3_000_000 else 16


@dataclass(frozen=True)
class Evidence:
    """What the tiles find in some frames. Only flagged blocks have scores and cells."""

    flagged: Array
    scores: Array
    cells: Array

    @classmethod
    def empty(cls, frames: int, shape: Shape, cell: int) -> "Evidence":
        rows, columns = blocks_in(shape)
        return cls(
            np.zeros((frames, rows, columns), np.bool_),
            np.zeros((frames, rows, columns, BLOCK, BLOCK), np.int8),
            np.zeros((frames, rows * BLOCK // cell, columns * BLOCK // cell, CHANNELS), np.int8),
        )

    def __getitem__(self, frames: slice) -> "Evidence":
        return Evidence(self.flagged[frames], self.scores[frames], self.cells[frames])


class Background:
    """Eleven mixtures for each pixel. Tiles may be worked on at the same time."""

    def __init__(self, shape: Shape):
        self.shape = shape
        self.mixtures = layout.empty_mixtures(shape)
        self.ages = np.zeros(blocks_in(shape), np.float32)
        self.boost = 1.0

    def start(self, samples: Samples, now: float, absorb: float) -> Array:
        """Begin a new scene at the time `now`. Returns the `clear` that `fit` needs."""
        objects, clear = find_objects(samples, self.shape)
        step = thumbnail_step(self.shape)
        ys, xs = (np.arange(count) * BLOCK // step for count in self.ages.shape)
        occupied = np.logical_or.reduceat(np.logical_or.reduceat(objects, ys, 1), xs, 2)
        self.ages[:] = 0
        still = np.ones_like(self.ages, np.bool_)
        for i in np.flatnonzero(samples.seconds <= now)[::-1]:
            still &= occupied[i]
            self.ages[still] = round(now - samples.seconds[i], 1) / absorb
        self.boost = samples.boost
        columns = np.arange(self.ages.shape[1] * BLOCK) // step
        return np.ascontiguousarray(clear.take(columns, axis=2, mode="clip")).view(np.uint8)

    def fit(self, samples: Samples, clear: Array, tile: Tile) -> None:
        step = thumbnail_step(self.shape)
        fit_blocks(samples.frames, self.shape, samples.poses, clear, step, tile, self.mixtures)

    def flag(self, frames: Array, poses: Array, tile: Tile, evidence: Evidence) -> None:
        flag_blocks(frames, self.shape, poses, tile, self.mixtures, evidence.flagged)

    def learn(
        self, frame: Array, pose: Any, flagged: Array, turn: int, lapse: float, tile: Tile
    ) -> None:
        learn_blocks(frame, self.shape, pose, flagged, turn, lapse, tile, self.ages, self.mixtures)

    def score(
        self,
        frames: Array,
        poses: Array,
        svm: Array,
        tile: Tile,
        evidence: Evidence,
        inputs: Array = _NO_INPUTS,
    ) -> None:
        flagged, scores, cells = evidence.flagged, evidence.scores, evidence.cells
        score_blocks(
            frames, self.shape, poses, flagged, tile, self.mixtures, svm, scores, cells, inputs
        )

    def aligner(self) -> Aligner:
        """An aligner in the light of the footage, like the plate."""
        widths = self.picture(1, 0, forms.WIDTH) / np.float32(forms.LEVEL_STEPS * self.boost)
        return Aligner(packed(Frame.from_rgb(self.plate())), self.shape, widths)

    def plate(self) -> Array:
        """The heaviest colours as (y, x, rgb)."""
        means = np.moveaxis(self.picture(slice(3), 0, forms.MEAN), 0, 2)
        scale = np.float32(1 / forms.LEVEL_STEPS / self.boost)
        return np.clip(means * scale + 0.5, 0, 255).astype(np.uint8)

    def parameters(self) -> dict[str, Any]:
        """Each parameter as (feature, mode, y, x), in the steps of `kernels.forms`."""
        return {name: _ByFeature(self, at) for name, at in forms.PARAMETERS.items()}

    def picture(self, feature: int | slice, mode: int | slice, parameter: int) -> Array:
        """One parameter of some features and modes, as (..., y, x)."""
        blocks = np.moveaxis(
            self.mixtures[:, :, :, feature, mode, parameter], (0, 2, 1), (-4, -3, -2)
        )
        picture = blocks.reshape(*blocks.shape[:-4], blocks.shape[-4] * BLOCK, -1)
        return picture[..., : self.shape[0], : self.shape[1]]


class _ByFeature:
    """One parameter of a model. Each feature is copied out when it is read, to spare memory."""

    def __init__(self, model: Background, parameter: int):
        self._model, self._parameter = model, parameter

    def __len__(self) -> int:
        return forms.FEATURES

    def __getitem__(self, feature: int) -> Array:
        return self._model.picture(feature, slice(None), self._parameter)
