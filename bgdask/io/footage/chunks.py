"""Frames as the kernels want them, and the one interface through which tile tasks get them."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from bgdask.io.footage.frames import Box, Footage, Frame
from bgdask.kernels.layout import RIM, pack_chroma, packed_shape
from bgdask.tasks import Task


class Chunk(NamedTuple):
    """Some consecutive frames."""

    frames: NDArray[np.uint8]
    """Packed, and of the whole picture's size. Only the box that was asked for need be right."""
    lost: NDArray[np.bool_]
    """Which of them could not be read. Their pixels mean nothing."""


@runtime_checkable
class FrameArray(Protocol):
    """Frames in the chunks of a Zarr array: the window in memory, or those kept in a store."""

    def chunk(self, rows: range, box: Box) -> Chunk:
        """One box of some rows of the footage. Do not change it, as it may be shared."""

    def read_ahead(self, stop: int) -> list[Task]:
        """Tasks that make the rows before `stop` ready. Run them before asking for those."""


def read_chunk(footage: Footage, rows: range, box: Box) -> Chunk:
    """Pack one box of some rows into a new array."""
    frames = np.empty((len(rows), *packed_shape(footage.shape)), np.uint8)
    lost = np.ones(len(rows), np.bool_)
    for at, frame in enumerate(footage.read(np.array(rows), box)):
        if frame is not None:
            pack(frame, frames[at], box)
            lost[at] = False
    return Chunk(frames, lost)


def whole_picture(shape: tuple[int, int]) -> Box:
    return Box(0, 0, shape[1], shape[0])


def pack(frame: Frame, out: NDArray[np.uint8], box: Box | None = None) -> NDArray[np.uint8]:
    """Copy a frame, or one box of it, into the layout of `kernels.layout`."""
    height, width = frame.y.shape
    box = box or whole_picture((height, width))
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
