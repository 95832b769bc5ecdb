"""Long strips and large photographs, cut into overlapping parts."""

from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from bgdask.survey.classes import UNLABELLED

SIDE = 640
"""The longest side of a part, without its overlap."""
OVERLAP = 48

Window = tuple[slice, slice]


class Part(NamedTuple):
    """The cores of an image's parts cover it once."""

    core: Window
    seen: Window
    """The core and the overlap around it."""
    inner: Window
    """The core, within what is seen."""

    def own(self, labels: np.ndarray) -> np.ndarray:
        """What is seen of a class map, with the overlap left for other parts to learn."""
        own = np.full_like(labels[self.seen], UNLABELLED)
        own[self.inner] = labels[self.core]
        return own


def cut(shape: tuple[int, ...]) -> list[Part]:
    """Parts of nearly equal size, row by row."""
    return [Part(*zip(y, x, strict=True)) for y, x in product(*map(_cut_axis, shape[:2]))]


def _cut_axis(length: int) -> list[tuple[slice, slice, slice]]:
    count = -(-length // SIDE)
    cuts = []
    for start, stop in pairwise(length * i // count for i in range(count + 1)):
        first, last = max(start - OVERLAP, 0), min(stop + OVERLAP, length)
        cuts.append((slice(start, stop), slice(first, last), slice(start - first, stop - first)))
    return cuts
