"""Decoded frames as the kernels want them: packed, in a rolling Zarr array in memory."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.buffer.cpu import Buffer
from zarr.storage import MemoryStore

from bgdask.io.footage.frames import Box, Footage, Frame
from bgdask.kernels.layout import RIM, pack_chroma, packed_shape
from bgdask.tasks import Task

WINDOW = 32
"""Frames in a chunk."""
_CHUNKS = 3
_READERS = 4
"""They share out each chunk of footage whose frames can be read apart."""


def pack(frame: Frame, out: NDArray[np.uint8], box: Box | None = None) -> NDArray[np.uint8]:
    """Copy a frame, or one box of it, into the layout of `kernels.layout`."""
    height, width = frame.y.shape
    box = box or Box(0, 0, width, height)
    out[:, RIM:][box.slices] = frame.y[box.slices]
    halved = box.x0 // 2, box.y0 // 2, -(-box.x1 // 2), -(-box.y1 // 2)
    pack_chroma(_plain(frame.u), _plain(frame.v), halved, out, (height, width))
    return out


def _plain(plane: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Of one type, whatever the plane's strides and flags, so that the kernel compiles once."""
    plane = np.ascontiguousarray(plane).view()
    plane.flags.writeable = False
    return plane


def packed(frame: Frame) -> NDArray[np.uint8]:
    return pack(frame, np.empty(packed_shape(frame.y.shape), np.uint8))


class RollingWindow:
    """The latest three chunks of a stream of frames, shared by the tile tasks of one node.

    The array's chunks are not compressed, so frames are written and read where they are stored.
    Zarr's own indexing would copy them, at about the cost of decoding.
    """

    def __init__(self, footage: Footage, rows: range, box: Box | None):
        self.box = box
        chunk = (min(WINDOW, len(rows)), *packed_shape(footage.shape))
        self._chunks = np.zeros((_CHUNKS, *chunk), np.uint8)
        self.array = zarr.create_array(
            MemoryStore({f"c/{n}/0/0": Buffer(c.ravel()) for n, c in enumerate(self._chunks)}),
            shape=(_CHUNKS * chunk[0], *chunk[1:]),
            chunks=chunk,
            dtype=np.uint8,
            compressors=None,
        )
        share = np.arange(len(rows)) % WINDOW * (_READERS if footage.is_separable else 1) // WINDOW
        places = [np.flatnonzero(share == reader) for reader in np.unique(share)]
        self._readers = [(own, footage.read(rows.start + own, box)) for own in places]
        self.decoded = 0
        self.present = np.zeros(len(rows), np.bool_)
        """Which of the frames so far could be decoded."""

    def decoding(self, index: int) -> list[Task]:
        """Tasks that decode to the end of the chunk of frame `index`, over those three back."""
        ends = self.decoded, min((index // WINDOW + 1) * WINDOW, len(self.present))
        self.decoded = max(ends)
        due = ((own[slice(*own.searchsorted(ends))], frames) for own, frames in self._readers)
        return [partial(self._fill, own, frames) for own, frames in due if len(own)]

    def _fill(self, places: NDArray[np.intp], frames: Iterator[Frame | None]) -> None:
        for at in places.tolist():
            if (frame := next(frames)) is not None:
                pack(frame, self[at : at + 1][0], self.box)
                self.present[at] = True

    def __getitem__(self, part: slice) -> NDArray[np.uint8]:
        """Decoded frames that lie in one chunk."""
        number, first = divmod(part.start, WINDOW)
        return self._chunks[number % _CHUNKS, first : first + part.stop - part.start]
