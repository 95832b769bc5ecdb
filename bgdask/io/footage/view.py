"""A small signature of what a camera shows, alike by day and by infrared.

It holds the direction of the edges in each cell of a grid. Directions survive a change of light,
even one that swaps dark and bright, and a person covers only a few cells. For a view so bare that
its only edges may be a person's, it holds coarse colours too.
"""

import threading
from collections.abc import Sequence

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from bgdask.io.footage.deep import Picture, is_deep, sample, scale_of
from bgdask.io.footage.pictures import shown, shown_shape, upright

CELLS = (18, 24)
LENGTH = 2 * CELLS[0] * CELLS[1]
_CELL = 4
_NOISE = 12.0
"""The squared gradient, in grey levels of a glimpse, at which an edge counts half."""
_BARE = 0.15
"""A view is bare if a smaller share of its cells have edges of their own."""
_DARK, _DIM = 32, 80
_local = threading.local()


def glimpse(picture: Picture, orientation: int = 1) -> NDArray[np.uint8]:
    """A small upright copy, as planes of Y, U and V."""
    if not isinstance(picture, av.VideoFrame) or is_deep(picture):
        picture = shown(picture, 1, scale_of([sample(picture)])).to_av()
    height, width = shown_shape(CELLS[0] * _CELL + 2, CELLS[1] * _CELL + 2, orientation)
    scaler = vars(_local).setdefault("scaler", VideoReformatter())
    small = scaler.reformat(
        picture, width, height, "yuv444p", interpolation="AREA", dst_color_range="MPEG", threads=1
    )
    return np.stack([upright(plane, orientation) for plane in small.to_ndarray()])


def signature(glimpses: Sequence[NDArray[np.uint8]]) -> bytes:
    """A byte a cell, one that says if it is grey, and any colours. Empty if all is dark."""
    if not glimpses:
        return b""
    planes = np.sort(glimpses, axis=0)[len(glimpses) // 2] if len(glimpses) > 2 else glimpses[0]
    cells = _edges(planes[0].astype(np.float32))
    real, imaginary = (np.rint(7 * part + 7).astype(np.uint8) for part in (cells.real, cells.imag))
    grey = np.mean(abs(planes[1:].astype(np.int16) - 128) <= 2) > 0.98
    packed = (real << 4 | imaginary).tobytes() + bytes([bool(grey)])
    if np.mean(abs(_centred(cells)) > 0.3) >= _BARE:
        return packed
    colours = planes[:, 1:-1, 1:-1].reshape(3, CELLS[0] // 2, 2 * _CELL, -1, 2 * _CELL)
    coarse = colours.mean(axis=(2, 4)).round().astype(np.uint8)
    return packed + coarse.tobytes() if np.quantile(coarse[0], 0.8) > _DARK else b""


def _edges(pixels: NDArray[np.float32]) -> NDArray[np.complex64]:
    gradient = (pixels[1:-1, 2:] - pixels[1:-1, :-2]) + 1j * (pixels[2:, 1:-1] - pixels[:-2, 1:-1])
    squared = gradient * gradient  # Doubles the angle, so an edge and its negative agree.
    # A dim picture has weaker edges, and as a rule no less to show.
    noise = _NOISE * min(max(float(pixels.var()) / 1000, 0.3), 1)
    votes = squared / (abs(squared) + noise)
    return votes.reshape(CELLS[0], _CELL, CELLS[1], _CELL).sum(axis=1).sum(axis=2) / _CELL**2


def _centred(cells: np.ndarray) -> np.ndarray:
    """Horizons, kerbs and black borders run right across the pictures of unrelated cameras."""
    cells = cells - cells.mean(axis=-1, keepdims=True)
    return cells - cells.mean(axis=-2, keepdims=True)


def vectors(signatures: Sequence[bytes]) -> NDArray[np.float32]:
    """Unit vectors whose product says how alike two views are: 1 the same, near 0 unrelated."""
    edges = b"".join(each[: LENGTH // 2] for each in signatures)
    packed = np.frombuffer(edges, np.uint8).reshape(-1, 1, *CELLS)
    cells = _centred(np.concatenate([packed >> 4, packed & 15], axis=1).astype(np.float32))
    return _unit(cells.reshape(len(cells), -1))


def shaken(vector: NDArray[np.float32]) -> NDArray[np.float32]:
    """A view's vector for each small shift of the camera, in steps of half a cell."""
    cells = vector.reshape(2, *CELLS)
    for axis in (-1, -2):
        back, on = np.roll(cells, -1, axis), np.roll(cells, 1, axis)
        cells = np.stack([back, back + cells, cells, cells + on, on])
    return _unit(cells.reshape(-1, LENGTH))


def _unit(flat: np.ndarray) -> NDArray[np.float32]:
    lengths = np.maximum(np.linalg.norm(flat, axis=1, keepdims=True), 1e-6)
    return np.asarray(flat / lengths, np.float32)


def is_grey(signature: bytes) -> bool:
    return not signature or bool(signature[LENGTH // 2])


def is_bare(signature: bytes) -> bool:
    return len(signature) > LENGTH // 2 + 1


def is_night(signature: bytes) -> bool:
    """Whether it is too dim to show which view it is."""
    return not signature or (
        is_bare(signature) and is_grey(signature) and bool(np.median(_colours(signature)[0]) < _DIM)
    )


def same_colours(one: bytes, other: bytes) -> bool:
    """Whether two bare views agree but for what moves, or but for a switch to infrared."""
    a, b = _colours(one), _colours(other)
    if is_grey(one) == is_grey(other):
        return bool(np.mean(abs(a - b).max(axis=0) <= 5) >= 0.7)
    return bool(np.mean(np.sign(a[0] - np.median(a[0])) == np.sign(b[0] - np.median(b[0]))) >= 0.75)


def _colours(signature: bytes) -> NDArray[np.int16]:
    return np.frombuffer(signature, np.uint8)[LENGTH // 2 + 1 :].reshape(3, -1).astype(np.int16)
