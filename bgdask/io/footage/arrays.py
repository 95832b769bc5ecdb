"""Footage that is already an array of pictures."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bgdask.io.footage.frames import Box, Frame


@dataclass(frozen=True)
class ArrayFootage:
    pictures: Any
    """uint8 (time, y, x) or (time, y, x, channel): anything that gives a picture for a row."""
    seconds: NDArray[np.float64]
    is_separable = True

    @property
    def shape(self) -> tuple[int, int]:
        return self.pictures.shape[1], self.pictures.shape[2]

    @property
    def keyframes(self) -> NDArray[np.bool_]:
        return np.ones(len(self.seconds), np.bool_)

    def read(self, rows: NDArray[np.int64], box: Box | None = None) -> Iterator[Frame | None]:
        for row in rows.tolist():
            picture = np.atleast_3d(self.pictures[row])
            is_grey = picture.shape[2] < 3
            yield Frame.from_rgb(np.dstack([picture[..., 0]] * 3) if is_grey else picture[..., :3])
