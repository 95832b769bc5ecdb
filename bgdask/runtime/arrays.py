"""Lazy masks for a Dask array of pictures."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask
import dask.array
import numpy as np
from distributed import futures_of, worker_client
from numcodecs import Zstd
from numpy.typing import NDArray

from bgdask.io.footage.window import WINDOW
from bgdask.stages.masks.subtract import Sink

Subtract = Callable[[Any, range, Sink], None]
"""Given the pictures, hands a sink the masks of some rows."""


def is_lazy(array: Any) -> bool:
    return isinstance(array, dask.array.Array)


class _Pictures:
    """Computes an array a chunk at a time, inside a task. A whole span would not fit in memory."""

    def __init__(self, array: Any):
        self._array, self.shape = array, array.shape
        self._starts = np.cumsum((0, *array.chunks[0]))
        self._held: tuple[int, Any] = (-1, None)

    def __getitem__(self, row: int) -> NDArray[np.uint8]:
        number = int(np.searchsorted(self._starts, row, side="right")) - 1
        if self._held[0] != number:
            self._held = number, self._compute(self._array.blocks[number])
        return self._held[1][row - self._starts[number]]

    @staticmethod
    def _compute(chunk: Any) -> Any:
        if not futures_of(chunk):
            return chunk.compute(scheduler="synchronous")
        with worker_client() as client:
            return client.compute(chunk).result()


def _span(array: Any, subtract: Subtract, rows: range) -> list[bytes]:
    """The masks of a span, each compressed."""
    found: list[bytes] = []
    subtract(_Pictures(array), rows, lambda _, masks: found.extend(map(Zstd(1).encode, masks)))
    return found


def _window(span: list[bytes], start: int, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    masks = np.empty(shape, np.uint8)
    for mask, compressed in zip(masks, span[start:], strict=False):
        Zstd().decode(compressed, mask)
    return masks


def lazy_masks(array: Any, spans: list[range], subtract: Subtract) -> Any:
    """One task for each span, and one chunk for each window."""
    windows = []
    for rows in spans:
        span = dask.delayed(partial(_span, array, subtract, rows), name=None)()
        for start in range(0, len(rows), WINDOW):
            shape = (min(WINDOW, len(rows) - start), *array.shape[1:3])
            window = dask.delayed(_window)(span, start, shape)
            windows.append(dask.array.from_delayed(window, shape, np.uint8))
    return dask.array.concatenate(windows)
