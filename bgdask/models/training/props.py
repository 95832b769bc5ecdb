"""Labelled objects, cut out of one sequence and pasted over another with shadows of their own."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageChops, ImageFilter, ImageOps
from scipy import ndimage

from bgdask.io.archive.labelled import MOVING, UNKNOWN

Random = np.random.Generator
_LEAST_AREA = 120


class Shot(NamedTuple):
    """An RGB picture with its label. Both may be changed in place."""

    picture: Image.Image
    label: Image.Image


def log_uniform(random: Random, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def colour_matrix(random: Random, strength: float = 1) -> tuple[float, ...]:
    """For `Image.convert`: turns the hues, and changes saturation, contrast and brightness."""
    grey = np.full((3, 3), 1 / 3)
    across = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / np.sqrt(3)
    angle = random.uniform(-np.pi, np.pi)
    hues = np.cos(angle) * (np.eye(3) - grey) + np.sin(angle) * across
    gain = log_uniform(random, 0.5**strength, 1.3**strength)
    matrix = gain * (grey + log_uniform(random, 0.4, 1.4) * hues)
    return tuple(np.column_stack([matrix, [random.uniform(-10, 35) * strength] * 3]).ravel())


def cut_out(shot: Shot) -> Iterator[Image.Image]:
    """Each object of a shot, as RGBA."""
    label = np.asarray(shot.label)
    moving = (label == MOVING) | (label == UNKNOWN) & ndimage.binary_dilation(label == MOVING)
    objects, _ = ndimage.label(moving)
    for number, (rows, columns) in enumerate(ndimage.find_objects(objects), 1):
        inside = objects[rows, columns] == number
        if inside.sum() >= _LEAST_AREA:
            prop = shot.picture.crop((columns.start, rows.start, columns.stop, rows.stop))
            prop.putalpha(Image.fromarray(inside))
            yield prop


def darken(
    picture: Image.Image, corner: tuple[int, int], shape: Image.Image, light: np.ndarray
) -> None:
    """Multiply the picture by an RGB `light` where `shape` covers it."""
    box = (*corner, corner[0] + shape.width, corner[1] + shape.height)
    lit = picture.crop(box).convert(
        "RGB", tuple(np.column_stack([np.diag(light), [0] * 3]).ravel())
    )
    picture.paste(lit, corner, shape)


class Paster:
    """Pastes props in one manner: of one range of sizes, under one sun, on one kind of floor."""

    def __init__(self, props: list[Image.Image], size: float, random: Random):
        self._props, self._random = props, random
        self._size = size * log_uniform(random, 11, 140)
        self._shadow = random.uniform(0.3, 0.85) if random.random() < 0.8 else 1
        self._skylight = (
            max(random.uniform(-0.1, 0.3), 0) * (1 - self._shadow) * np.array([-0.6, 0, 1])
        )
        self._sun = random.uniform(-1.6, 1.6), random.choice([-1, 1]) * random.uniform(0.15, 0.7)
        self._softness = log_uniform(random, 0.003, 0.06)
        self._gloss = random.uniform(0.1, 0.35) if random.random() < 0.25 else 0

    def paste(self, shot: Shot) -> None:
        random, (width, height) = self._random, shot.picture.size
        prop = self._props[random.integers(len(self._props))]
        scale = self._size * log_uniform(random, 0.45, 1.9) / np.sqrt(prop.width * prop.height)
        size = np.maximum(np.array(prop.size) * scale * random.uniform(0.8, 1.25, 2), 4).astype(int)
        prop = prop.resize((size[0], size[1]), Image.Resampling.BILINEAR)
        prop = ImageOps.mirror(prop) if random.random() < 0.5 else prop
        x, y = (random.uniform(0, (width, height)) - size / 2).astype(int).tolist()
        shape, body = prop.getchannel("A"), self._dress(prop.convert("RGB"), shot.picture, x, y)
        if self._shadow < 1:
            self._cast_shadow(shot.picture, shape, x, y)
        if self._gloss:
            fading = ImageOps.flip(Image.linear_gradient("L")).resize(shape.size)
            faint = ImageChops.multiply(ImageOps.flip(shape), fading).point(
                lambda a: a * self._gloss * 1.5
            )
            blur = ImageFilter.BoxBlur(1 + prop.height / 50)
            shot.picture.paste(
                ImageOps.flip(body).filter(blur), (x, y + prop.height), faint.filter(blur)
            )
        shot.picture.paste(body, (x, y), shape)
        shot.label.paste(UNKNOWN, (x, y), shape.point(lambda a: 255 * (a > 40)))
        shot.label.paste(MOVING, (x, y), shape.point(lambda a: 255 * (a > 170)))

    def _dress(self, body: Image.Image, picture: Image.Image, x: int, y: int) -> Image.Image:
        """Recolour a prop. Some become plain, and some take on the colour behind them."""
        random, manner = self._random, self._random.random()
        body = body.convert("RGB", colour_matrix(random)) if random.random() < 0.7 else body
        if manner < 0.3:
            behind = picture.crop(
                (
                    max(x, 0),
                    max(y, 0),
                    min(x + body.width, picture.width),
                    min(y + body.height, picture.height),
                )
            )
            plain = behind.resize((1, 1), Image.Resampling.BOX).resize(body.size)
            return Image.blend(body, plain, random.uniform(0.3, 0.7))
        if manner < 0.55:
            colour = np.clip(
                random.uniform(10, 275) + random.normal(0, random.uniform(0, 30), 3), 0, 255
            ).astype(int)
            plain = Image.new("RGB", body.size, tuple(colour.tolist()))
            return Image.blend(body, plain, random.uniform(0.55, 1))
        return body

    def _cast_shadow(self, picture: Image.Image, shape: Image.Image, x: int, y: int) -> None:
        """Lay a standing shape on the ground from its feet. A wide one shades its own side."""
        lean, length = self._sun
        width, height = shape.size
        pad = int(height * 1.8) + 4
        transform: tuple[float, ...]
        if width > 0.8 * height:
            transform = (1, 0, -pad - lean * width * 0.15, 0, 1, -pad - abs(length) * height * 0.35)
        else:
            feet = pad + height * 0.97
            slope = lean / length
            transform = (1, -slope, slope * feet - pad, 0, -1 / length, height + feet / length)
        canvas = (width + 2 * pad, height + 2 * pad)
        shadow = shape.transform(canvas, Image.Transform.AFFINE, transform)
        if (box := shadow.getbbox()) is None:
            return
        blur = 0.5 + self._softness * height
        rim = int(2 * blur) + 1
        box = (box[0] - rim, box[1] - rim, box[2] + rim, box[3] + rim)
        shadow = shadow.crop(box).filter(ImageFilter.GaussianBlur(blur))
        light = self._shadow * (1 + self._skylight) * self._random.uniform(0.92, 1.08)
        darken(picture, (x - pad + box[0], y - pad + box[1]), shadow, light)
