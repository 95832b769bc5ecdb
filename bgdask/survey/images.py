"""Photographs and class maps, as people save them."""

import io
import warnings

import numpy as np
from PIL import Image, ImageOps, PngImagePlugin

from bgdask.errors import BgdaskError, UsageError
from bgdask.io.files.location import Location
from bgdask.survey.classes import COLOURS, NAMES, ROAD, UNLABELLED

FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP")
SUFFIXES = {"jpg", "jpeg", "png", "tif", "tiff", "bmp", "webp"}
MOST_PIXELS = 170_000_000
SIGNATURE = "made by bgdask survey run"
"""Written near the start of each picture that may later be replaced."""
_JPEG_SIDE = 65_500
_WHITES = (1, 255, 1023, 4095, 65535)
"""Cameras put 10 or 12 bits in 16-bit files, and floating-point images end at 1."""
_VALUES = [*NAMES, UNLABELLED]

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # See MOST_PIXELS.


class BadImageError(BgdaskError):
    """An image that cannot be used. The message gives the cause without the name."""


def read_photo(file: Location) -> np.ndarray:
    """An image as a viewer shows it, as (y, x, rgb) bytes."""
    image = _open(file)
    if image.mode.startswith(("I", "F")):
        deep = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(0)
        white = next((white for white in _WHITES if white >= deep.max()), deep.max())
        image = Image.fromarray(np.rint(deep * (255 / white)).astype(np.uint8))
    if not image.has_transparency_data:
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    # What lies under wholly clear pixels is not road, and its edge must not look like a crack.
    rgba = np.array(image.convert("RGBA"))
    rgb, clear = rgba[..., :3], rgba[..., 3] == 0
    if clear.any() and not clear.all():
        rgb[clear] = rgb[~clear].mean(axis=0)
    return rgb


def read_class_map(file: Location, shape: tuple[int, ...]) -> np.ndarray:
    """The class map of an image of `shape`."""
    try:
        labels = _classes_in(_open(file))
    except BadImageError as error:
        raise UsageError(f"class map {file}: {error}") from None
    if labels.shape != shape[:2]:
        hint = " once turned upright" if labels.shape == shape[1::-1] else ""
        sizes = [f"{width}x{height}" for height, width in (labels.shape, shape[:2])]
        raise UsageError(f"class map {file} is {sizes[0]}, but its image is {sizes[1]}{hint}")
    return labels


def _open(file: Location) -> Image.Image:
    too_large = BadImageError(f"it is over the limit of {MOST_PIXELS:,} pixels")
    try:
        with file.open() as stream:
            image = Image.open(stream, formats=FORMATS)
            if image.width * image.height > MOST_PIXELS:
                raise too_large
            image.load()
            _turn_upright(image)
            return image
    except Image.DecompressionBombError:
        raise too_large from None
    except Image.UnidentifiedImageError:
        raise BadImageError("it is not a JPEG, PNG, TIFF, BMP or WebP image") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise BadImageError(getattr(error, "strerror", None) or str(error)) from None


def _turn_upright(image: Image.Image) -> None:
    """Pillow would also rewrite the tags, and fails on any that a camera gave the wrong type."""
    image.getexif()  # It is kept from now on.
    image.info = {key: value for key, value in image.info.items() if key == "transparency"}
    ImageOps.exif_transpose(image, in_place=True)


def _classes_in(image: Image.Image) -> np.ndarray:
    values = np.asarray(image.convert("L") if _has_grey_classes(image) else image)
    if values.ndim == 3:
        rgba = np.asarray(image.convert("RGBA"))
        if (rgba[..., 1:3] != rgba[..., :1]).any() or (rgba[..., 3] != 255).any():
            raise BadImageError("it has colours or clear pixels; save it as grey or with a palette")
        values = rgba[..., 0]
    unknown = np.unique(values[~np.isin(values, _VALUES)])
    if unknown.size:
        raise BadImageError(
            f"it holds {', '.join(map(str, unknown[:5]))}{' and more' * (unknown.size > 5)};"
            " the values are 0 road, 1 marking, 2 defect and 255 unlabelled"
        )
    return (values != 0 if image.mode == "1" else values).astype(np.uint8)


def _has_grey_classes(image: Image.Image) -> bool:
    """Optimisers turn a grey map into a palette of its greys, numbered in an order of their own."""
    if image.mode != "P":
        return False
    used = {colour for _, colour in image.convert("RGB").getcolors(256) or ()}
    return used <= {(v, v, v) for v in _VALUES} and not used <= {(0, 0, 0), (255, 255, 255)}


def as_png(pixels: np.ndarray, signed: bool = False) -> bytes:
    text, out = PngImagePlugin.PngInfo(), io.BytesIO()
    if signed:
        text.add_text("Comment", SIGNATURE)
    Image.fromarray(pixels).save(out, "PNG", compress_level=1, pnginfo=text)
    return out.getvalue()


def as_overlay(rgb: np.ndarray, classes: np.ndarray) -> bytes:
    """A JPEG of the image with the classes tinted, shrunk if it is too long for that format."""
    tinted, found, out = rgb.copy(), np.nonzero(classes != ROAD), io.BytesIO()
    tinted[found] = 0.35 * tinted[found] + 0.65 * COLOURS[classes[found]]
    image = Image.fromarray(tinted).reduce(-(-max(classes.shape) // _JPEG_SIDE))
    image.save(out, "JPEG", quality=90, subsampling=0, comment=SIGNATURE)
    return out.getvalue()
