"""Lazy masks for a Dask array of pictures."""

from functools import partial
from typing import Any

import dask
import dask.array
import numpy as np
from distributed import futures_of, worker_client
from numcodecs import Zstd
from numpy.typing import NDArray

from bgdask.io.archive.spans import ListedTimes, cut_spans, margins, with_margins
from bgdask.io.footage.arrays import ArrayFootage
from bgdask.io.footage.window import WINDOW
from bgdask.models.classifier import Classifier
from bgdask.settings import Method
from bgdask.stages.masks.subtract import Subtraction


def is_lazy(array: Any) -> bool:
    return isinstance(array, dask.array.Array)


def footage_of_span(
    pictures: Any, seconds: NDArray[np.float64], rows: range, method: Method
) -> ArrayFootage:
    """Deep pixels are scaled as a job scales them: by the rows that the span may read."""
    times = ListedTimes(seconds)
    return ArrayFootage(pictures, seconds, with_margins(times, times.rows, rows, *margins(method)))


class _Pictures:
    """Computes an array a chunk at a time, inside a task. A whole span would not fit in memory."""

    def __init__(self, array: Any):
        self._array, self.shape = array, array.shape
        self._starts = np.cumsum((0, *array.chunks[0]))
        self._held: tuple[int, Any] = (-1, None)

    def __getitem__(self, row: int) -> NDArray[Any]:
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


def _window(span: list[bytes], start: int, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    masks = np.empty(shape, np.uint8)
    for mask, compressed in zip(masks, span[start:], strict=False):
        Zstd().decode(compressed, mask)
    return masks


def lazy_masks(
    array: Any,
    seconds: NDArray[np.float64],
    method: Method,
    classifier: Classifier,
    tile: int | None,
) -> Any:
    """One task for each span, and one chunk for each window.

    Dask runs the spans side by side, each on the thread of its own task.
    """

    def compressed_masks(rows: range) -> list[bytes]:
        footage = footage_of_span(_Pictures(array), seconds, rows, method)
        batches = Subtraction(footage, rows, method, classifier, tile=tile)
        return [Zstd(1).encode(mask) for _, masks in batches for mask in masks]

    windows, times = [], ListedTimes(seconds)
    for _, rows in cut_spans(times, times.rows):
        span = dask.delayed(partial(compressed_masks, rows), name=None)()
        for start in range(0, len(rows), WINDOW):
            shape = (min(WINDOW, len(rows) - start), *array.shape[1:3])
            window = dask.delayed(_window)(span, start, shape)
            windows.append(dask.array.from_delayed(window, shape, np.uint8))
    return dask.array.concatenate(windows)
