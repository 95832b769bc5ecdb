"""The latest decoded frames of a span, as a Zarr array in memory."""

import json
from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from bgdask.io.footage.chunks import Chunk, pack, read_chunk
from bgdask.io.footage.frames import Box, Footage, Frame
from bgdask.kernels.layout import packed_shape
from bgdask.tasks import Task

WINDOW = 32
"""Frames in a chunk."""
_CHUNKS = 3
_READERS = 4
"""They share out each chunk of footage whose frames can be read apart."""


class RollingWindow:
    """A `FrameArray` of one box of `rows`, which the tile tasks of one node share.

    `store` is a Zarr array of all the rows, of which only the latest three chunks exist. They are
    not compressed, so frames are written and read where they are stored. Indexing the array with
    zarr-python gives the same frames, but copies them, at about the cost of decoding.
    """

    def __init__(self, footage: Footage, rows: range, box: Box):
        self._footage, self._rows, self._box = footage, rows, box
        self._chunk_shape = (min(WINDOW, len(rows)), *packed_shape(footage.shape))
        self.store = {"zarr.json": _metadata(len(rows), self._chunk_shape)}
        share = np.arange(len(rows)) % WINDOW * (_READERS if footage.is_separable else 1) // WINDOW
        places = [np.flatnonzero(share == reader) for reader in np.unique(share)]
        self._readers = [(own, footage.read(rows.start + own, box)) for own in places]
        self._lost = np.ones(len(rows), np.bool_)
        self._ready = 0

    def chunk(self, rows: range, box: Box) -> Chunk:
        """A view, if one stored chunk holds all of this. If not, it is read from the footage."""
        at = rows.start - self._rows.start
        number, first = divmod(at, WINDOW)
        stored = self.store.get(_key(number))
        has_rows = first + len(rows) <= WINDOW and at + len(rows) <= self._ready
        if stored is None or not has_rows or not _contains(self._box, box):
            return read_chunk(self._footage, rows, box)
        return Chunk(stored[first : first + len(rows)], self._lost[at : at + len(rows)])

    def read_ahead(self, stop: int) -> list[Task]:
        """Tasks that decode whole chunks, each into the memory of the one three back."""
        chunks = -((self._rows.start - stop) // WINDOW)
        ends = self._ready, min(chunks * WINDOW, len(self._rows))
        self._ready = max(ends)
        for number in (at // WINDOW for at in range(*ends, WINDOW)):
            old = self.store.pop(_key(number - _CHUNKS), None)
            self.store[_key(number)] = np.zeros(self._chunk_shape, np.uint8) if old is None else old
        due = ((own[slice(*own.searchsorted(ends))], frames) for own, frames in self._readers)
        return [partial(self._fill, own, frames) for own, frames in due if len(own)]

    def _fill(self, places: NDArray[np.intp], frames: Iterator[Frame | None]) -> None:
        for at in places.tolist():
            frame, stored = next(frames), self.store.get(_key(at // WINDOW))
            if frame is not None and stored is not None:
                pack(frame, stored[at % WINDOW], self._box)
                self._lost[at] = False


def _key(chunk: int) -> str:
    return f"c/{chunk}/0/0"


def _metadata(length: int, chunk_shape: tuple[int, ...]) -> NDArray[np.uint8]:
    document = {
        "zarr_format": 3,
        "node_type": "array",
        "shape": [length, *chunk_shape[1:]],
        "data_type": "uint8",
        "fill_value": 0,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk_shape}},
        "chunk_key_encoding": {"name": "default"},
        "codecs": [{"name": "bytes"}],
    }
    return np.frombuffer(json.dumps(document).encode(), np.uint8)


def _contains(outer: Box, inner: Box) -> bool:
    across = outer.x0 <= inner.x0 and inner.x1 <= outer.x1
    return across and outer.y0 <= inner.y0 and inner.y1 <= outer.y1
