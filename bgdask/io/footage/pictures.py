"""Decoded pictures as a player shows them."""

from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from bgdask.io.footage.deep import Picture, Scale, is_deep, scaled
from bgdask.io.footage.frames import Frame

# For each Exif orientation: whether to transpose, and then the steps down and across.
_TURNS = {
    1: (False, 1, 1), 2: (False, 1, -1), 3: (False, -1, -1), 4: (False, -1, 1),
    5: (True, 1, 1), 6: (True, 1, -1), 7: (True, -1, -1), 8: (True, -1, 1),
}  # fmt: skip


def orientation_of(picture: av.VideoFrame) -> int:
    """The Exif code nearest to a picture's display matrix."""
    data: Any = picture.side_data.get("DISPLAYMATRIX")
    if data is None:
        return 1
    a, b, _, c, d = np.frombuffer(data, np.int32, 5).tolist()
    transposed = abs(b) > abs(a)
    down, across = (b, c) if transposed else (d, a)
    turn = (transposed, -1 if down < 0 else 1, -1 if across < 0 else 1)
    return next(code for code, each in _TURNS.items() if each == turn)


def shown_shape(height: int, width: int, orientation: int) -> tuple[int, int]:
    return (width, height) if _TURNS[orientation][0] else (height, width)


def upright(plane: NDArray[np.uint8], orientation: int) -> NDArray[np.uint8]:
    transposed, down, across = _TURNS[orientation]
    return np.ascontiguousarray((plane.T if transposed else plane)[::down, ::across])


def shown(picture: Picture, orientation: int, scale: Scale | None = None) -> Frame:
    """Without a `scale`, a video's deep pixels are shown over their format's whole range."""
    if scale and is_deep(picture):
        frame = scaled(picture, scale)
    elif isinstance(picture, np.ndarray):
        frame = Frame.from_rgb(picture)
    else:
        frame = Frame.from_av(picture)
    if orientation == 1:
        return frame
    return Frame(*(upright(plane, orientation) for plane in frame))


def shape_of(picture: Picture, orientation: int) -> tuple[int, int]:
    """Its height and width when it is shown."""
    if isinstance(picture, np.ndarray):
        return shown_shape(picture.shape[0], picture.shape[1], orientation)
    return shown_shape(picture.height, picture.width, orientation)
