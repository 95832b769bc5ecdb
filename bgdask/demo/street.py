"""A rendered street whose true masks are known. The same arguments give the same pixels."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Literal, NamedTuple

import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from bgdask.demo.scenery import STRIDE_POSES, Colour, draw_car, draw_street, draw_walker

_COLOURS = [(200, 44, 48), (30, 90, 190), (240, 190, 40), (20, 140, 110), (236, 238, 242)]
# For each kind: the seconds that it takes to cross, and (ground line, height) of its two lanes.
_HABITS = {
    "walker": ((8, 13), ((0.47, 0.15), (0.95, 0.23))),
    "car": ((3, 5), ((0.62, 0.14), (0.79, 0.18))),
}
_DIMMED = 0.6


class Mover(NamedTuple):
    """Something that goes from `x0` to `x1` between `start` and `end` seconds.

    Places and sizes are shares of the picture. `y` is the ground under it.
    """

    kind: Literal["walker", "car"]
    start: float
    end: float
    x0: float = -0.1
    x1: float = 1.1
    y: float = 0.95
    height: float = 0.23
    colour: Colour = _COLOURS[0]

    def sprite(self, second: float, picture_height: int) -> Image.Image:
        height = max(4, round(self.height * picture_height))
        pose = int(second * STRIDE_POSES) % STRIDE_POSES if self.x0 != self.x1 else 1
        walks = self.kind == "walker"
        image = draw_walker(height, self.colour, pose) if walks else draw_car(height, self.colour)
        return ImageOps.mirror(image) if self.x1 < self.x0 else image


@dataclass(frozen=True)
class Street:
    """A fixed camera's view of a street. Each seed is another street."""

    width: int = 320
    height: int = 240
    fps: float = 25
    seconds: float = 10
    seed: int = 0
    walkers: float = 2
    """How many are in view on average. Likewise `cars`."""
    cars: float = 0.5
    movers: Sequence[Mover] | None = None
    """Exactly these, in place of the random walkers and cars."""
    shadows: bool = True
    noise: float = 2
    """The sensor's standard deviation, in grey levels."""
    light_change: float | None = None
    """The second at which the light suddenly dims."""
    dim_seconds: float = math.inf
    """How long it stays dim."""

    def __len__(self) -> int:
        return round(self.seconds * self.fps)

    @cached_property
    def plate(self) -> NDArray[np.uint8]:
        """The empty scene, as (y, x, rgb)."""
        return draw_street(self.width, self.height, np.random.default_rng(self.seed))

    @cached_property
    def cast(self) -> list[Mover]:
        """Everything that passes, from the back of the scene to the front."""
        traffic = chain(self._traffic("walker", self.walkers), self._traffic("car", self.cars))
        return sorted(traffic if self.movers is None else self.movers, key=lambda mover: mover.y)

    def frame(self, number: int) -> NDArray[np.uint8]:
        """One picture, as (y, x, rgb)."""
        picture = Image.fromarray(self.plate)
        for sprite, left, top in self._sprites(number):
            if self.shadows:
                shadow = _shadow(sprite)
                picture.paste((0, 0, 0), (left, top + sprite.height - shadow.height), shadow)
            picture.paste(sprite, (left, top), sprite)
        if (
            self.light_change is not None
            and 0 <= number / self.fps - self.light_change < self.dim_seconds
        ):
            picture = picture.point([round(level * _DIMMED) for level in range(256)] * 3)
        return self._with_noise(np.array(picture), number)

    def mask(self, number: int) -> NDArray[np.uint8]:
        """1 where something that moves is in the picture. Shadows are 0."""
        cover = Image.new("L", (self.width, self.height))
        for sprite, left, top in self._sprites(number):
            cover.paste(255, (left, top), sprite)
        return np.asarray(cover) >> 7

    def frames(self, start: int = 0, stop: int | None = None) -> Iterator[NDArray[np.uint8]]:
        return map(self.frame, range(len(self))[start:stop])

    def masks(self, start: int = 0, stop: int | None = None) -> NDArray[np.uint8]:
        return np.stack([self.mask(number) for number in range(len(self))[start:stop]])

    def save(self, path: Path, start: int = 0, stop: int | None = None, **options: Any) -> Path:
        """Write frames `start` to `stop` as a video. The options are those of `encode`."""
        return encode(path, self.frames(start, stop), self.fps, **options)

    def _traffic(self, kind: Literal["walker", "car"], in_view: float) -> Iterator[Mover]:
        if not in_view:
            return
        rng = np.random.default_rng([self.seed, len(kind)])
        crossing, lanes = _HABITS[kind]
        pause = sum(crossing) / 2 / in_view
        start = -crossing[0] * rng.uniform(0.2, 0.6)
        while start < self.seconds:
            lane = rng.integers(2)
            y, height = lanes[lane]
            beyond = height * self.height / self.width * (1.5 if kind == "car" else 0.5)
            rightwards = lane if kind == "car" else rng.integers(2)
            x0, x1 = (-beyond, 1 + beyond) if rightwards else (1 + beyond, -beyond)
            colour = _COLOURS[rng.integers(len(_COLOURS))]
            yield Mover(kind, start, start + rng.uniform(*crossing), x0, x1, y, height, colour)
            start += pause * rng.uniform(0.4, 1.6)

    def _sprites(self, number: int) -> Iterator[tuple[Image.Image, int, int]]:
        second = number / self.fps
        for mover in self.cast:
            if mover.start <= second < mover.end:
                sprite = mover.sprite(second, self.height)
                gone = (second - mover.start) / (mover.end - mover.start)
                x = (mover.x0 + (mover.x1 - mover.x0) * gone) * self.width
                top = round(mover.y * self.height) - sprite.height
                yield sprite, round(x - sprite.width / 2), top

    @cached_property
    def _grain(self) -> NDArray[np.int16]:
        normal = np.random.default_rng(self.seed).standard_normal(2 * self.plate.size, np.float32)
        return np.rint(normal * self.noise).astype(np.int16)

    def _with_noise(self, picture: NDArray[np.uint8], number: int) -> NDArray[np.uint8]:
        """Each frame takes its own stretch of one long run of noise, which is quick."""
        if not self.noise:
            return picture
        start = np.random.default_rng([self.seed, number]).integers(picture.size)
        noisy = self._grain[start : start + picture.size].reshape(picture.shape) + picture
        return noisy.clip(0, 255, out=noisy).astype(np.uint8)


def _shadow(sprite: Image.Image) -> Image.Image:
    """The sprite's outline, laid on the ground to its right, as an opacity."""
    flat = sprite.getchannel("A").resize((sprite.width, max(1, sprite.height // 4)))
    lean = 2.5
    size = flat.width + round(lean * flat.height), flat.height
    slanted = flat.transform(size, Image.Transform.AFFINE, (1, lean, -lean * flat.height, 0, 1, 0))
    return slanted.point([level // 3 for level in range(256)])


def encode(
    path: Path,
    frames: Iterable[NDArray[np.uint8]],
    fps: float = 25,
    *,
    codec: str = "libx264",
    pix_fmt: str = "yuv420p",
    container: str | None = None,
    metadata: dict[str, str] | None = None,
    **options: object,
) -> Path:
    """Write RGB `frames` as a video. The options go to the encoder: `crf=0`, `g=25`, `bf=2`."""
    if codec == "libx264":
        options = {"preset": "veryfast", "crf": 20, "g": 50} | options
    path.parent.mkdir(parents=True, exist_ok=True)
    pictures = (av.VideoFrame.from_ndarray(frame, format="rgb24") for frame in frames)
    first = next(pictures)
    with av.open(str(path), "w", format=container) as output:
        output.metadata.update(metadata or {})
        rate = Fraction(fps).limit_denominator(1001)
        stream: Any = output.add_stream(codec, rate, {k: str(v) for k, v in options.items()})
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = first.width, first.height, pix_fmt
        encoder.thread_count = 1  # With more, the bytes would depend on the machine.
        for picture in chain([first], pictures, [None]):
            output.mux(stream.encode(picture))
    return path
