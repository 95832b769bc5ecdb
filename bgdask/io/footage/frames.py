"""What the stages see of a camera: frames by row, wherever they come from."""

import threading
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter
from numpy.typing import NDArray

from bgdask.io.footage.recording import BT601

BACKGROUND, FOREGROUND, UNPROCESSED = 0, 1, 255
_local = threading.local()


def converter() -> VideoReformatter:
    """Setting one up costs more than using it, so each thread keeps its own."""
    return vars(_local).setdefault("converter", VideoReformatter())


class Box(NamedTuple):
    """A rectangle of pixels. `x1` and `y1` lie just outside it."""

    x0: int
    y0: int
    x1: int
    y1: int

    @classmethod
    def around(cls, mask: NDArray[np.bool_]) -> "Box":
        ys, xs = (np.flatnonzero(mask.any(axis)).tolist() for axis in (1, 0))
        return cls(xs[0], ys[0], xs[-1] + 1, ys[-1] + 1)

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y0, self.y1), slice(self.x0, self.x1)


class Frame(NamedTuple):
    """A picture as a player shows it, in limited-range YUV 4:2:0. Chroma sizes round up."""

    y: NDArray[np.uint8]
    u: NDArray[np.uint8]
    v: NDArray[np.uint8]

    @classmethod
    def from_av(cls, picture: av.VideoFrame) -> "Frame":
        """Views of the decoder's own planes, unless they need converting."""
        kind = picture.format.name
        full_range = kind == "yuvj420p" or picture.color_range == ColorRange.JPEG
        if kind not in ("yuv420p", "yuvj420p"):
            picture = converter().reformat(
                picture, format="yuv420p", dst_color_range="MPEG", threads=1
            )
            full_range = False
        planes: tuple[Any, ...] = picture.planes
        data = [np.frombuffer(plane, np.uint8) for plane in planes]
        if full_range:
            from bgdask.kernels.levels import CHROMA, LUMA, limited  # Numba is slow to import.

            data = [limited(data[0], *LUMA), *(limited(each, *CHROMA) for each in data[1:])]
        pairs = zip(data, planes, strict=True)
        return cls(*[each.reshape(plane.height, -1)[:, : plane.width] for each, plane in pairs])

    @classmethod
    def from_rgb(cls, rgb: NDArray[np.uint8]) -> "Frame":
        """A picture of (y, x, 3), or a grey one of (y, x)."""
        rgb = rgb if rgb.ndim == 3 else np.dstack([rgb] * 3)
        return cls.from_av(av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), format="rgb24"))

    def to_av(self) -> av.VideoFrame:
        """A copy. Odd sides grow by a pixel, as encoders demand."""
        odd = [(0, side % 2) for side in self.y.shape]
        luma = np.pad(self.y, odd, "edge") if np.any(odd) else self.y
        planes = np.concatenate([luma, self.u, self.v], axis=None).reshape(-1, luma.shape[1])
        return av.VideoFrame.from_numpy_buffer(planes, format="yuv420p")

    def to_rgb(self, matrix: int = BT601) -> NDArray[np.uint8]:
        picture = self.to_av()
        picture.colorspace = matrix
        rgb = picture.to_ndarray(format="rgb24", threads=1)
        return np.asarray(rgb[tuple(map(slice, self.y.shape))], np.uint8)


class Footage(Protocol):
    """Consecutive rows of one camera, counted from 0."""

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width."""

    @property
    def seconds(self) -> NDArray[np.float64]:
        """Each row's time, never decreasing. Only differences matter."""

    @property
    def keyframes(self) -> NDArray[np.bool_]:
        """The rows that can be read without decoding any other."""

    @property
    def is_separable(self) -> bool:
        """Whether several readers can share the rows out, and none repeats another's work."""

    def read(self, rows: NDArray[np.int64], box: Box | None = None) -> Iterator[Frame | None]:
        """One whole-size frame for each of the ascending `rows`, or None where it is lost.

        Given a `box`, only the pixels in it need be right. Several reads may be open at once.
        """
