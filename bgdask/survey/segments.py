"""Nested segmentations, by merging the density's modes in order of persistence."""

from typing import NamedTuple

import numpy as np

from bgdask.survey.kernels import modes
from bgdask.survey.kernels.filters import max_by, sum_by

LEAST_AREAS = (3, 24, 128)
"""The smallest segment of each scale in pixels, from fine to coarse."""


class Scale(NamedTuple):
    """One segmentation."""

    owner: np.ndarray
    """The segment that holds each pixel or, above the finest scale, each segment of the last."""
    area: np.ndarray

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Each row of `values`, summed over the members of each segment."""
        return sum_by(self.owner, self._rows(values), len(self.area))

    def means(self, plane: np.ndarray) -> np.ndarray:
        return self.sums(plane)[0] / self.area

    def maxima(self, values: np.ndarray) -> np.ndarray:
        return max_by(self.owner, self._rows(values), len(self.area))

    def _rows(self, values: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(values, np.float32).reshape(-1, len(self.owner))


def segment(colour: np.ndarray) -> list[Scale]:
    """Segment `colour`, which is (2, y, x) in bandwidths, at each scale from fine to coarse."""
    border = (modes.REACH, modes.REACH)
    density = modes.density_of(np.pad(colour, ((0, 0), border, border), "symmetric"))
    owner = modes.climb(colour, density)
    basins = Scale(owner, np.bincount(owner))
    pairs, heights = modes.saddles(colour, density, owner)
    joins, lives = modes.persistence(basins.maxima(density)[0], pairs, heights, _rising(-heights))
    joins, area = joins[_rising(lives)], basins.area.astype(np.float32)
    scales: list[Scale] = []
    for least in LEAST_AREAS:
        group = modes.merge_small(area, joins, least)
        joins, area = group[joins], np.bincount(group, area).astype(np.float32)
        scales.append(Scale(group if scales else group[owner], area))
    return scales


def _rising(densities: np.ndarray) -> np.ndarray:
    """The order of `densities`, rounded to 16 bits, which NumPy sorts in linear time."""
    return np.argsort((densities * 1024).astype(np.int16), kind="stable")
