"""Footage that is already an array of pictures."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bgdask.io.footage import deep
from bgdask.io.footage.frames import Box, Frame
from bgdask.io.footage.pictures import shown


@dataclass(frozen=True)
class ArrayFootage:
    pictures: Any
    """(time, y, x) or (time, y, x, channel): anything that gives a picture for a row."""
    seconds: NDArray[np.float64]
    scaled_by: range | None = None
    """The rows from which the scale of deep pixels is found, if not all."""
    is_separable = True

    @property
    def shape(self) -> tuple[int, int]:
        return self.pictures.shape[1], self.pictures.shape[2]

    @property
    def keyframes(self) -> NDArray[np.bool_]:
        return np.ones(len(self.seconds), np.bool_)

    def read(self, rows: NDArray[np.int64], box: Box | None = None) -> Iterator[Frame | None]:
        for picture in map(self._picture, rows.tolist()):
            yield shown(picture, 1, self._scale if deep.is_deep(picture) else None)

    @cached_property
    def _scale(self) -> deep.Scale:
        rows = deep.sampled_rows(self.scaled_by or range(len(self.seconds)))
        return deep.scale_of([deep.sample(self._picture(row)) for row in rows.tolist()])

    def _picture(self, row: int) -> NDArray[Any]:
        picture = np.atleast_3d(self.pictures[row])
        return picture[..., 0] if picture.shape[2] < 3 else picture[..., :3]
