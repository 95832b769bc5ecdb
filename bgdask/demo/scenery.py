"""Drawings of an empty street, and of the people and cars that pass through it."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

Colour = tuple[int, int, int]

# Where each strip of ground begins, as a share of the picture's height.
FAR_PAVEMENT, ROAD, NEAR_PAVEMENT = 0.40, 0.50, 0.82
STRIDE_POSES = 12
_WALLS = [(176, 98, 74), (214, 196, 160), (126, 142, 152), (196, 150, 104), (150, 160, 128)]
_AWNINGS = [(164, 48, 52), (38, 98, 86), (44, 72, 124), (208, 150, 48)]
_FINE = 2  # Drawn this many times too large and reduced, for smooth edges.


class _Canvas:
    """Draws in coordinates that run from 0 to 1 across the picture."""

    def __init__(self, width: int, height: int) -> None:
        self.image = Image.new("RGBA", (width * _FINE, height * _FINE))
        self._draw = ImageDraw.Draw(self.image)

    def _pixels(self, points: tuple[float, ...]) -> list[float]:
        return [value * self.image.size[number % 2] for number, value in enumerate(points)]

    def box(self, colour: Colour, *corners: float, radius: float = 0) -> None:
        self._draw.rounded_rectangle(self._pixels(corners), radius * self.image.height, colour)

    def oval(self, colour: Colour, *corners: float) -> None:
        self._draw.ellipse(self._pixels(corners), colour)

    def shape(self, colour: Colour, *points: float) -> None:
        self._draw.polygon(self._pixels(points), colour)

    def line(self, colour: Colour, width: float, *points: float) -> None:
        self._draw.line(self._pixels(points), colour, math.ceil(width * self.image.height), "curve")

    def finished(self) -> Image.Image:
        return self.image.reduce(_FINE)


def _shade(colour: Colour, factor: float) -> Colour:
    red, green, blue = (min(255, int(value * factor)) for value in colour)
    return red, green, blue


def draw_street(width: int, height: int, rng: np.random.Generator) -> NDArray[np.uint8]:
    """The scene with nobody in it, as (y, x, rgb)."""
    canvas, aspect = _Canvas(width, height), height / width
    canvas.box((178, 206, 228), 0, 0, 1, 1)
    left = -rng.uniform(0, 0.1)
    while left < 1:
        right = left + rng.uniform(0.12, 0.26)
        _draw_house(canvas, left, right, rng)
        left = right
    _draw_ground(canvas, rng)
    for x in rng.uniform(0, 1, 3):
        _draw_tree(canvas, x, aspect, rng)
    grain = sum(
        strength * np.asarray(_blotches(cells, width, height, rng))
        for cells, strength in ((7, 0.035), (40, 0.02), (260, 0.025))
    )
    picture = np.asarray(canvas.finished())[..., :3] * (1 + np.asarray(grain))[..., None]
    return picture.clip(0, 255).astype(np.uint8)


def _blotches(cells: int, width: int, height: int, rng: np.random.Generator) -> Image.Image:
    coarse = Image.fromarray(rng.standard_normal((cells, cells), np.float32))
    return coarse.resize((width, height), Image.Resampling.BICUBIC)


def _draw_house(canvas: _Canvas, left: float, right: float, rng: np.random.Generator) -> None:
    wall = _shade(_WALLS[rng.integers(len(_WALLS))], rng.uniform(0.75, 1.1))
    roof = rng.uniform(-0.05, 0.14)
    canvas.box(wall, left, roof, right, FAR_PAVEMENT)
    canvas.box(_shade(wall, 0.6), left, roof, right, roof + 0.015)
    canvas.box(_shade(wall, 0.8), right - 0.004, roof, right, FAR_PAVEMENT)
    bays = np.linspace(left + 0.01, right - 0.012, rng.integers(3, 6))
    bay = bays[1] - bays[0]
    for x in bays[:-1]:
        for y in np.arange(0.19, roof + 0.025, -0.09).tolist():
            canvas.box((232, 228, 216), x + 0.2 * bay, y - 0.004, x + 0.8 * bay, y + 0.062)
            glass = _shade((62, 84, 108), rng.uniform(0.6, 1.6))
            canvas.box(glass, x + 0.25 * bay, y, x + 0.75 * bay, y + 0.055)
        shop = _shade((70, 84, 92), rng.uniform(0.6, 1.5))
        canvas.box(
            shop, x + 0.08 * bay, 0.31, x + 0.92 * bay, float(rng.choice([0.38, FAR_PAVEMENT]))
        )
    awning = _AWNINGS[rng.integers(len(_AWNINGS))]
    canvas.box(awning, left + 0.006, 0.28, right - 0.01, 0.312, radius=0.006)


def _draw_ground(canvas: _Canvas, rng: np.random.Generator) -> None:
    paving = _shade((182, 174, 160), rng.uniform(0.85, 1.1))
    canvas.box(paving, 0, FAR_PAVEMENT, 1, 1)
    centre = rng.uniform(0.2, 0.8)

    def receding(x: float, y: float) -> tuple[float, float]:
        return centre + (x - centre) * (0.6 + y), y

    for x in np.arange(-0.5, 1.5, 0.04):
        canvas.line(_shade(paving, 0.87), 0.002, *receding(x, FAR_PAVEMENT), *receding(x, 1))
    for y in (0.43, 0.465, 0.88, 0.94):
        canvas.line(_shade(paving, 0.87), 0.002, 0, y, 1, y)
    canvas.box(_shade(paving, 1.15), 0, ROAD - 0.012, 1, NEAR_PAVEMENT + 0.016)
    canvas.box(_shade((92, 94, 100), rng.uniform(0.8, 1.2)), 0, ROAD, 1, NEAR_PAVEMENT)
    paint, crossing = (226, 224, 214), rng.uniform(0.2, 0.7)
    for x in np.arange(-rng.uniform(0, 0.1), 1, 0.12):
        if not -0.12 < x - crossing < 0.16:
            canvas.box(paint, x, 0.645, x + 0.06, 0.654)
    for y in np.arange(ROAD + 0.02, NEAR_PAVEMENT - 0.03, 0.05):
        corners = (0, 0), (0.1, 0), (0.1, 0.026), (0, 0.026)
        canvas.shape(paint, *(v for dx, dy in corners for v in receding(crossing + dx, y + dy)))


def _draw_tree(canvas: _Canvas, x: float, aspect: float, rng: np.random.Generator) -> None:
    canvas.line((84, 62, 46), 0.014, x, 0.24, x, FAR_PAVEMENT + 0.015)
    for number, (dx, dy) in enumerate(rng.normal(0, 0.03, (70, 2))):
        leaves = _shade((74, 122, 58), 0.6 + number / 160 - 3 * dy + rng.uniform(0, 0.15))
        cx, cy = x + dx * aspect, 0.21 + dy
        canvas.oval(leaves, cx - 0.022 * aspect, cy - 0.022, cx + 0.022 * aspect, cy + 0.022)


@lru_cache(maxsize=512)
def draw_walker(height: int, coat: Colour, pose: int) -> Image.Image:
    """A person who faces right, at one of `STRIDE_POSES` moments of a stride."""
    canvas = _Canvas(height // 2, height)
    swing = math.sin(2 * math.pi * pose / STRIDE_POSES)
    for side, tone in ((-swing, 0.7), (swing, 1.0)):
        knee, foot = 0.54 + 0.18 * side, 0.48 + 0.34 * side
        canvas.line(_shade((44, 50, 74), tone), 0.1, 0.5, 0.52, knee, 0.75, foot, 0.98)
    canvas.box(coat, 0.29, 0.17, 0.71, 0.58, radius=0.06)
    canvas.line(_shade(coat, 0.72), 0.07, 0.5, 0.22, 0.5 - 0.28 * swing, 0.52)
    canvas.oval((58, 40, 32), 0.34, 0, 0.64, 0.16)
    canvas.oval((214, 164, 132), 0.42, 0.04, 0.67, 0.19)
    return canvas.finished()


@lru_cache(maxsize=64)
def draw_car(height: int, paint: Colour) -> Image.Image:
    """A car that faces right."""
    canvas = _Canvas(round(2.8 * height), height)
    canvas.shape(paint, 0.08, 0.42, 0.22, 0.02, 0.6, 0.02, 0.78, 0.42)
    canvas.shape((150, 190, 214), 0.16, 0.38, 0.25, 0.1, 0.58, 0.1, 0.71, 0.38)
    canvas.box(paint, 0.41, 0.05, 0.44, 0.42)
    canvas.box(paint, 0, 0.38, 1, 0.84, radius=0.14)
    canvas.box(_shade(paint, 0.7), 0.01, 0.7, 0.99, 0.84, radius=0.05)
    canvas.box((255, 240, 190), 0.94, 0.48, 0.995, 0.58)
    canvas.box((200, 30, 30), 0.005, 0.48, 0.04, 0.58)
    for x in (0.21, 0.78):
        canvas.oval((24, 24, 28), x - 0.075, 0.58, x + 0.075, 1)
        canvas.oval((190, 192, 198), x - 0.038, 0.685, x + 0.038, 0.895)
    return canvas.finished()
