"""Parts of the picture as people give them: rectangles, polygons and mask images."""

import io
import math
import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from bgdask.errors import UsageError
from bgdask.io.archive import names
from bgdask.io.files.location import locate
from bgdask.io.footage import limits

if TYPE_CHECKING:
    from bgdask.io.footage.frames import Box

MAX_CORNERS = 1000
_EMBEDDED = "data:image/png;base64,"
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)"
_BETWEEN = r"[\s,;:()\[\]]"
_FORMS = "give X0,Y0,X1,Y1, or three or more corners X,Y, or a mask image"


@dataclass(frozen=True)
class Region:
    """A polygon, which holds a pixel if it holds its centre, or else a mask image as PNG."""

    corners: tuple[tuple[float, float], ...] = ()
    image: bytes = b""

    def mask(self, shape: tuple[int, int]) -> NDArray[np.bool_]:
        return _scaled(self.image, shape) if self.image else _filled(self.corners, shape)

    def box(self, shape: tuple[int, int]) -> "Box":
        """The rectangle around its part of the picture."""
        from bgdask.io.footage.frames import Box

        if not (mask := self.mask(shape)).any():
            raise UsageError(f"the region lies outside the picture, which is {shape[1]}x{shape[0]}")
        return Box.around(mask)


def parse_region(text: str) -> Region:
    text = text.strip()
    if text.startswith(_EMBEDDED):
        return Region(image=b64decode(text.removeprefix(_EMBEDDED)))
    words = [word for word in re.split(_BETWEEN, text) if word]
    if not all(re.fullmatch(_NUMBER, word) for word in words):
        return Region(image=_read_mask(text))
    numbers = [float(word) for word in words]
    if len(numbers) < 4 or len(numbers) % 2:
        raise UsageError(f"the region {text!r} has {len(numbers)} numbers; {_FORMS}")
    if len(numbers) > 2 * MAX_CORNERS or max(map(abs, numbers)) > 1e6:
        raise UsageError(f"a region has at most {MAX_CORNERS} corners, within a million pixels")
    if max(numbers) <= 1 and any(number % 1 for number in numbers):
        raise UsageError(f"the region {text!r} must be in pixels, not in shares of the picture")
    if len(numbers) == 4:
        x0, y0, x1, y1 = numbers
        if x1 <= x0 or y1 <= y0:
            raise UsageError(f"the region {text!r} is empty: X0,Y0,X1,Y1 needs X0 < X1 and Y0 < Y1")
        numbers = [x0, y0, x1, y0, x1, y1, x0, y1]
    return Region(tuple(zip(numbers[::2], numbers[1::2], strict=True)))


def _filled(corners: tuple[tuple[float, float], ...], shape: tuple[int, int]) -> NDArray[np.bool_]:
    """A pixel is inside if an odd number of edges cross its row to the left of it."""
    height, width = shape
    crossings = np.zeros((height, width + 1), bool)
    for (xa, ya), (xb, yb) in zip(corners, (*corners[1:], corners[0]), strict=True):
        top, bottom = (min(max(math.ceil(y - 0.5), 0), height) for y in sorted((ya, yb)))
        if top < bottom:
            rows = np.arange(top, bottom)
            xs = xa + (rows + 0.5 - ya) * (xb - xa) / (yb - ya)
            crossings[rows, np.clip(np.ceil(xs - 0.5), 0, width).astype(int)] ^= True
    return np.logical_xor.accumulate(crossings, axis=1)[:, :width]


def _read_mask(path: str) -> bytes:
    """A mask file as a one-bit PNG. Paint on a transparent layer, or else bright, is inside."""
    from PIL import Image, ImageOps

    if not locate(path).is_file():
        raise UsageError(f"the region {path!r} is neither numbers nor a file; {_FORMS}")
    try:
        with locate(path).open() as file:
            image = Image.open(file, formats=("PNG", "JPEG", "BMP", "TIFF", "GIF", "WEBP"))
            if max(image.size) > limits.MAX_SIDE:
                raise UsageError(f"the mask {path} is over {limits.MAX_SIDE} pixels wide or high")
            turned = ImageOps.exif_transpose(image)
            deep = turned.mode.startswith(("I", "F"))
            pixels = np.asarray(turned if deep else turned.convert("RGBA"))
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        if isinstance(error, UsageError):
            raise
        raise UsageError(f"the mask {path} cannot be read as an image") from None
    if not deep:
        alpha = pixels[..., 3]
        pixels = alpha if alpha.min() < alpha.max() / 2 else pixels[..., :3].max(axis=2)
    packed = io.BytesIO()
    Image.fromarray(pixels > pixels.max() / 2).save(packed, "PNG")
    return packed.getvalue()


def _scaled(png: bytes, shape: tuple[int, int]) -> NDArray[np.bool_]:
    from PIL import Image

    image = Image.open(io.BytesIO(png))
    height, width = shape
    if abs(image.width * height / (image.height * width) - 1) > 0.02:
        raise UsageError(
            f"a mask of {image.width}x{image.height} does not fit a picture of {width}x{height}"
        )
    return np.array(image.resize((width, height), Image.Resampling.NEAREST))


def _split(item: str) -> tuple[str | None, str]:
    """An ignored region's camera, if it names one, and the region."""
    named = re.fullmatch(r"\s*([^=/]+?)\s*=(.*)", item, re.S)
    return (named[1], named[2]) if named else (None, item)


def by_group_name(ignore: Iterable[str], titles: Mapping[str, str]) -> tuple[str, ...]:
    """With each camera that is known named as its group in the store is."""
    items = []
    for item in ignore:
        typed, text = _split(item)
        name = names.resolved(typed, titles) if typed else None
        items.append(item if name in (None, typed) else f"{name}={text}")
    return tuple(dict.fromkeys(items))


def embed_masks(ignore: Iterable[str]) -> tuple[str, ...]:
    """Check each item, and put each mask's pixels in the place of its path, for a store to keep."""
    items = []
    for item in ignore:
        camera, text = _split(item)
        if image := parse_region(text).image:
            item = f"{camera + '=' if camera else ''}{_EMBEDDED}{b64encode(image).decode()}"
        items.append(item)
    return tuple(items)


def ignored(ignore: Iterable[str], camera: str, shape: tuple[int, int]) -> NDArray[np.bool_] | None:
    """The pixels of a camera in which nothing counts as moving, or None if there are none."""
    own = None, camera, names.view_of(camera)
    texts = [text for name, text in map(_split, ignore) if name in own]
    return (
        np.logical_or.reduce([parse_region(text).mask(shape) for text in texts]) if texts else None
    )


def check_cameras(ignore: Iterable[str], titles: Mapping[str, str]) -> None:
    for typed, _ in map(_split, ignore):
        if typed is not None:
            names.camera_named(typed, titles, "--ignore: ")
