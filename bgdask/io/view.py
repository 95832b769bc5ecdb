"""A small signature of what a camera shows, alike by day and by infrared.

It holds the direction of the edges in each cell of a grid. Directions survive a change of light,
even one that swaps dark and bright, and a person covers only a few cells.
"""

import threading
from collections.abc import Sequence

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from bgdask.io.pictures import shown_shape, upright

CELLS = (18, 24)
_CELL = 4
_NOISE = 12.0
"""The squared gradient, in grey levels of the thumbnail, at which an edge counts half."""
_LEAST_EDGES = 0.02
_local = threading.local()


def _thumbnail(picture: av.VideoFrame, orientation: int) -> NDArray[np.uint8]:
    height, width = shown_shape(CELLS[0] * _CELL + 2, CELLS[1] * _CELL + 2, orientation)
    scaler = vars(_local).setdefault("scaler", VideoReformatter())
    small = scaler.reformat(picture, width, height, "gray", interpolation="AREA", threads=1)
    return upright(small.to_ndarray(), orientation)


def signature(picture: av.VideoFrame, orientation: int = 1) -> bytes:
    """One byte a cell. Empty for a picture with too little in it to know the view by."""
    pixels = _thumbnail(picture, orientation).astype(np.float32)
    gradient = (pixels[1:-1, 2:] - pixels[1:-1, :-2]) + 1j * (pixels[2:, 1:-1] - pixels[:-2, 1:-1])
    squared = gradient * gradient  # Doubles the angle, so an edge and its negative agree.
    # A dim picture has weaker edges, and as a rule no less to show.
    noise = _NOISE * np.clip(pixels.var() / 1000, 0.3, 1)
    votes = squared / (abs(squared) + noise)
    cells = votes.reshape(CELLS[0], _CELL, CELLS[1], _CELL).mean(axis=(1, 3))
    if np.mean(abs(cells) > 0.4) < _LEAST_EDGES:
        return b""
    real, imaginary = (np.rint(7 * part + 7).astype(np.uint8) for part in (cells.real, cells.imag))
    return (real << 4 | imaginary).tobytes()


def vectors(signatures: Sequence[bytes]) -> NDArray[np.float32]:
    """Unit vectors whose product says how alike two views are: 1 the same, near 0 unrelated."""
    packed = np.frombuffer(b"".join(signatures), np.uint8).reshape(-1, 1, *CELLS)
    cells = np.concatenate([packed >> 4, packed & 15], axis=1).astype(np.float32) - 7
    # Horizons, kerbs and black borders run right across the pictures of unrelated cameras.
    cells -= 0.9 * cells.mean(axis=3, keepdims=True)
    cells -= 0.9 * cells.mean(axis=2, keepdims=True)
    flat = cells.reshape(len(cells), -1)
    return flat / np.maximum(np.linalg.norm(flat, axis=1, keepdims=True), 1e-6)
