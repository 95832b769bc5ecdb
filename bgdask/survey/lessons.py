"""An image and its class map, as the segments that each layer can learn from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bgdask.survey.classes import NAMES, ROAD
from bgdask.survey.features import Segmented

Examples = tuple[np.ndarray, np.ndarray]
"""The features of some segments, and the right answer for each."""


@dataclass(frozen=True)
class Lesson:
    image: Segmented
    pixels: list[np.ndarray]
    """For each scale, the labelled pixels as (class, segment)."""
    presumed: np.ndarray
    """The finest segments that are only presumed to be road, and may hold targets unnoticed."""

    @classmethod
    def of(cls, image: Segmented, labels: np.ndarray, presumed: np.ndarray | None = None) -> Self:
        pixels = [np.array([labels == value for value in NAMES])]
        presumed = np.zeros(labels.shape, bool) if presumed is None else presumed
        pixels[0][ROAD] |= presumed
        for scale in image.scales:
            pixels.append(scale.sums(pixels[-1]))
        return cls(image, pixels[1:], image.scales[0].means(presumed) > 0.5)

    def examples(self, scale: int, truth: np.ndarray, passed: np.ndarray) -> Examples:
        """The paper's rule: the labelled segments that were passed, and all that hold a target."""
        chosen = (passed & self.labelled(scale)) | self.holds_target(scale)
        return self.image.features[scale][chosen], truth[chosen]

    def labelled(self, scale: int) -> np.ndarray:
        return self.pixels[scale].sum(axis=0) > 0

    def holds_target(self, scale: int) -> np.ndarray:
        return self.pixels[scale][ROAD + 1 :].sum(axis=0) > 0

    def mostly(self, target: int) -> np.ndarray:
        """The finest segments in which most labelled pixels are of class `target`."""
        return 2 * self.pixels[0][target] > self.pixels[0].sum(axis=0)
