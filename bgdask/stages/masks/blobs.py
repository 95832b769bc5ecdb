"""The connected blobs of each mask.

They are measured while it is at hand, and kept in its record.
"""

import numpy as np
from numpy.typing import NDArray

from bgdask.io.store.tables import concatenate
from bgdask.kernels import objects as k

ACTIVITY_CELLS = 96
_LEAST_PIXELS, _LEAST_SHARE = 6, 1e-5

BLOB = np.dtype(
    [("time", "i8"), ("box", "i2", 4), ("area", "i4"), ("outline", "i8"), ("sums", "i8", 2)]
)
"""`outline` is an 8x8 bitmap of the box, and `sums` adds up the x and the y of its pixels."""


class BlobFinder:
    """Finds the blobs of one camera's masks, and adds up where their pixels were."""

    def __init__(self, shape: tuple[int, int]) -> None:
        height, width = shape
        self._cell = -(-max(shape) // ACTIVITY_CELLS)
        self._least = max(_LEAST_PIXELS, _LEAST_SHARE * height * width)
        self._runs = np.empty((height * (width // 2 + 1), 4), np.int32)
        self._found = [np.zeros((0, k.COLUMNS), np.int64)]
        self.activity = np.zeros([-(-side // self._cell) for side in shape], np.int64)

    def add(self, mask: NDArray[np.uint8], time: int) -> None:
        blobs = k.find_blobs(np.ascontiguousarray(mask), self._runs, self.activity, self._cell)
        if len(blobs):
            blobs = blobs[blobs[:, k.AREA] >= self._least]
            if len(blobs) > k.MOST_BLOBS:
                blobs = blobs[np.argsort(-blobs[:, k.AREA], kind="stable")[: k.MOST_BLOBS]]
            blobs[:, k.ROW] = time
            self._found.append(blobs)

    def table(self) -> NDArray[np.void]:
        found = np.concatenate(self._found)
        table = np.zeros(len(found), BLOB)
        table["time"], table["box"], table["area"] = (
            found[:, k.ROW],
            found[:, : k.AREA],
            found[:, k.AREA],
        )
        table["outline"], table["sums"] = found[:, k.OUTLINE], found[:, [k.SUM_X, k.SUM_Y]]
        return table


def with_earlier(
    blobs: NDArray[np.void], earlier: NDArray[np.void], times: NDArray[np.int64]
) -> NDArray[np.void]:
    """Add what was once measured at `times`, in masks that have since been destroyed."""
    both = concatenate([blobs, earlier[np.isin(earlier["time"], times)]])
    return both[np.argsort(both["time"], kind="stable")]
