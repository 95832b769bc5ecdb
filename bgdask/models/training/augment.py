"""Other scenes made from a labelled one: reframed, recoloured, windy, relit, shaken, compressed."""

from collections.abc import Iterator
from fractions import Fraction

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from bgdask.io.archive.labelled import UNKNOWN
from bgdask.io.footage.frames import Frame
from bgdask.models.training.props import Paster, Random, Shot, colour_matrix, darken, log_uniform

_BILINEAR, _NEAREST = Image.Resampling.BILINEAR, Image.Resampling.NEAREST
_CELLS = (88, 64)
"""The largest augmentation, in cells, across and down."""


def augment(
    shots: list[Shot],
    samples: int,
    props: list[Image.Image],
    zoom: float,
    cell: int,
    random: Random,
) -> tuple[list[Frame], list[Image.Image]]:
    """Frames and labels of a new scene. The first `samples` shots are those that a model sees."""
    shots = _reframe(shots, zoom * log_uniform(random, 0.6, 1.5), cell, random)
    if random.random() < 0.6:
        matrix = colour_matrix(random, 0.6)
        shots = [Shot(shot.picture.convert("RGB", matrix), shot.label) for shot in shots]
    if random.random() < 0.4:
        _add_wind(shots, samples, cell / 4, random)
    if random.random() < 0.4:
        _add_patches_of_light(shots[samples:], random)
    if props and random.random() < 0.8:
        paster = Paster(props, cell / 4, random)
        for number, shot in enumerate(shots):
            for _ in range(random.poisson(0.7 if number < samples else 2.5)):
                paster.paste(shot)
    if random.random() < 0.2:
        _switch_lights(shots[samples + 1 :: 4], random)
    if random.random() < 0.06:
        _add_rain(shots, cell / 4, random)
    if random.random() < 0.25:
        shots = list(_shake(shots, cell / 4, random))
    frames = _film([shot.picture for shot in shots], random)
    return _compress(frames, random) if random.random() < 0.5 else frames, [s.label for s in shots]


def _reframe(shots: list[Shot], zoom: float, cell: int, random: Random) -> list[Shot]:
    whole = np.array(shots[0].picture.size)
    size = np.maximum(np.minimum(whole * zoom, np.array(_CELLS) * cell).astype(int) // 2 * 2, 16)
    part = np.minimum(size / zoom, whole)
    corner = random.uniform(0, whole - part)
    box, mirrored = (*corner, *np.minimum(corner + part, whole)), random.random() < 0.5

    def reframed(picture: Image.Image, resampling: Image.Resampling) -> Image.Image:
        picture = picture.resize((size[0], size[1]), resampling, box)
        return ImageOps.mirror(picture) if mirrored else picture

    return [Shot(reframed(s.picture, _BILINEAR), reframed(s.label, _NEAREST)) for s in shots]


def _clouds(size: tuple[int, int], grain: float, random: Random, stretch: float = 1) -> np.ndarray:
    """Smooth noise of about unit size, whose features are `grain` pixels tall."""
    coarse = (int(size[1] / grain) + 2, int(size[0] / grain / stretch) + 2)
    noise = Image.fromarray(random.standard_normal(coarse, np.float32))
    return np.asarray(noise.resize(size, _BILINEAR)) * 1.4


def _add_wind(shots: list[Shot], samples: int, scale: float, random: Random) -> None:
    """Stir a part of the scene, in gusts. It may first be covered with leaves or with waves."""
    size = shots[0].picture.size
    part = np.clip(_clouds(size, 90 * scale, random) * 3 - random.uniform(0, 2), 0, 1)
    cover, waves = random.random() < 0.6, random.random() < 0.3
    grain, reach = log_uniform(random, 1.5, 6) * scale, log_uniform(random, 1, 5) * scale
    tones = (
        random.uniform(0, 130) + random.normal(0, 15, 3),
        random.uniform(90, 255) + random.normal(0, 20, 3),
    )
    dark, light = (tuple(np.clip(tone, 0, 255).astype(int).tolist()) for tone in tones)
    clumps = _clouds(size, 5 * grain, random)

    def foliage() -> Image.Image:
        pattern = _clouds(size, grain, random, 4 if waves else 1) + 0.6 * clumps
        return ImageOps.colorize(_grey(128 + 90 * pattern), dark, light)

    leaves, covered = foliage(), _grey(255 * np.clip(part * 4 - 2 + clumps, 0, 1) * (part > 0))
    rows, columns = np.indices(part.shape, np.float32) + 0.5
    calm = random.uniform(0.25, 1)
    for number, shot in enumerate(shots):
        if cover:
            shot.picture.paste(foliage() if waves else leaves, mask=covered)
            shot.label.paste(0, mask=covered.point(lambda a: 255 * (a > 128)))
        gust = part * (reach * random.exponential() * (calm if number < samples else 1))
        ys = np.clip(rows + gust * _clouds(size, 16 * scale, random) * 0.6, 0, size[1] - 1)
        xs = np.clip(columns + gust * _clouds(size, 16 * scale, random), 0, size[0] - 1)
        source = ys.astype(np.intp) * size[0] + xs.astype(np.intp)
        for layer in shot:
            pixels = np.asarray(layer)
            layer.paste(Image.fromarray(pixels.reshape(-1, *pixels.shape[2:]).take(source, axis=0)))


def _grey(values: np.ndarray) -> Image.Image:
    return Image.fromarray(np.clip(values, 0, 255).astype(np.uint8))


def _add_patches_of_light(shots: list[Shot], random: Random) -> None:
    """Clouds, lamps and the shadows of things out of view."""
    for shot in shots[::2]:
        size = shot.picture.size
        pattern = _clouds(size, size[1] * random.uniform(0.25, 0.8), random) - random.uniform(0, 1)
        light = log_uniform(random, 0.5, 1.4) * random.normal(1, 0.025, 3)
        darken(shot.picture, (0, 0), _grey(255 * pattern * log_uniform(random, 0.6, 8)), light)


def _switch_lights(shots: list[Shot], random: Random) -> None:
    """Frames caught in a change of light: uneven, tinted, and perhaps black or burnt out."""
    for shot in shots:
        size = shot.picture.size
        uneven = random.uniform(0, 0.45) * _clouds(size, size[1] * 0.8, random)[..., None]
        light = np.exp(
            uneven + random.normal(-0.3, 0.9) + random.normal(0, 0.08, 3), dtype=np.float32
        )
        shot.picture.paste(_grey(np.asarray(shot.picture) * light + random.uniform(-8, 4)))


def _add_rain(shots: list[Shot], scale: float, random: Random) -> None:
    streak = random.normal(0, 2) * scale, random.uniform(2, 16) * scale
    for shot in shots:
        pen = ImageDraw.Draw(shot.picture, "RGBA")
        for x, y in random.uniform(0, shot.picture.size, (random.integers(10, 150), 2)):
            white = (235, 235, 240, int(random.integers(30, 170)))
            pen.line(
                (x, y, x + streak[0], y + streak[1]), white, round(scale * random.uniform(1, 2))
            )


def _shake(shots: list[Shot], scale: float, random: Random) -> Iterator[Shot]:
    reach, (width, height) = log_uniform(random, 0.3, 5) * scale, shots[0].picture.size
    for shot in shots:
        angle, shift = random.normal(0, 0.15 * reach / scale), tuple(random.normal(0, reach, 2))
        rim = int(min(4 * reach, min(width, height) // 8))
        box = (rim, rim, width - rim, height - rim)
        picture = shot.picture.rotate(angle, _BILINEAR, translate=shift).crop(box)
        label = shot.label.rotate(angle, _NEAREST, translate=shift, fillcolor=UNKNOWN).crop(box)
        yield Shot(
            picture.filter(ImageFilter.BoxBlur(tuple(random.exponential(0.25 * reach, 2)))), label
        )


def _film(pictures: list[Image.Image], random: Random) -> list[Frame]:
    """As a camera would: perhaps grey, with its own tone curve, wandering exposure and noise."""
    grey, gamma = random.random() < 0.15, log_uniform(random, 0.75, 1.35)
    wander, noise = random.choice([0, 0, 0.04, 0.12]), random.choice([0, 0, 1.5, 3, 6])
    exposure = log_uniform(random, 0.2, 0.6) if random.random() < 0.1 else 1
    width, height = pictures[0].size
    grain = (
        (random.standard_normal((2 * height, 2 * width), np.float32) * noise)
        .round()
        .astype(np.int16)
    )
    frames = []
    for picture in pictures:
        curve = 255 * exposure * (np.arange(256) / 255) ** gamma * np.exp(random.normal(0, wander))
        picture = picture.convert("L").convert("RGB") if grey else picture
        frame = Frame.from_rgb(
            np.asarray(picture.point(np.minimum(curve, 255).round().tolist() * 3))
        )
        y, x = random.integers((height, width))
        luma = np.clip(frame.y + grain[y : y + height, x : x + width], 0, 255).astype(np.uint8)
        frames.append(frame._replace(y=luma))
    return frames


def _compress(frames: list[Frame], random: Random) -> list[Frame]:
    height, width = frames[0].y.shape
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    encoder.width, encoder.height, encoder.pix_fmt = width, height, "yuv420p"
    encoder.time_base, encoder.thread_count, decoder.thread_count = Fraction(1, 25), 1, 1
    encoder.options = {"preset": "superfast", "qp": str(random.integers(24, 37)), "g": "6"}
    packets = []
    for frame in frames:
        packets += encoder.encode(frame.to_av())
    packets += encoder.encode(None)
    return [
        Frame.from_av(picture) for packet in [*packets, None] for picture in decoder.decode(packet)
    ]
