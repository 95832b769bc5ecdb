"""A Dask array of rows that are read when they are needed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dask.array
import numpy as np
from numpy.typing import NDArray

Read = Callable[[NDArray[np.int64]], NDArray[np.uint8]]
"""Gives the pictures of some ascending rows."""


@dataclass(frozen=True)
class _Pictures:
    read: Read
    shape: tuple[int, ...]
    dtype = np.dtype(np.uint8)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, key: Any) -> NDArray[np.uint8]:
        """Dask passes a selection down to here, so that only its rows are read."""
        first, *rest = key if isinstance(key, tuple) else (key,)
        wanted = range(self.shape[0])[first]
        rows, order = np.unique(np.array(wanted, np.int64), return_inverse=True)
        pictures = self.read(rows) if len(rows) else np.empty((0, *self.shape[1:]), np.uint8)
        in_order = isinstance(wanted, range) and wanted.step > 0
        return pictures[(slice(None) if in_order else order.reshape(np.shape(wanted))[()], *rest)]


def lazy_pictures(read: Read, shape: tuple[int, ...], rows_a_chunk: int) -> Any:
    chunks, meta = (rows_a_chunk, *shape[1:]), np.empty((0,) * len(shape), np.uint8)
    return dask.array.from_array(_Pictures(read, shape), chunks, name=False, fancy=False, meta=meta)
