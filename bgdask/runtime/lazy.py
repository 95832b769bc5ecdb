"""A Dask array of pictures that are read when they are needed."""

import uuid
from collections.abc import Callable
from typing import Any

import dask.array
import numpy as np
from numpy.typing import NDArray


def lazy_pictures(
    read: Callable[[range], NDArray[np.uint8]], shape: tuple[int, ...], rows_a_chunk: int
) -> Any:
    """`read` gives the pictures of one chunk's rows."""
    if not shape[0]:
        return dask.array.empty(shape, dtype=np.uint8)

    def chunk(block_info: Any = None) -> NDArray[np.uint8]:
        return read(range(*block_info[None]["array-location"][0]))

    chunks = dask.array.core.normalize_chunks((rows_a_chunk, *shape[1:]), shape)
    meta, name = np.empty((0,) * len(shape), np.uint8), f"{read.__name__}-{uuid.uuid4().hex}"
    return dask.array.map_blocks(chunk, chunks=chunks, dtype=np.uint8, meta=meta, name=name)
