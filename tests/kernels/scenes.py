"""Inputs for the kernels, and their block layouts as plain pictures."""

import numpy as np
from hypothesis import strategies as st

from bgdask.io.footage.chunks import packed
from bgdask.io.footage.frames import Frame
from bgdask.kernels import forms, layout
from bgdask.kernels.forms import FEATURES, LEVEL_STEPS, MODES, POSE, WEIGHT_STEPS
from bgdask.kernels.kda import fit_blocks
from bgdask.kernels.layout import BLOCK
from bgdask.models.background import whole

randoms = st.integers(0, 2**32 - 1).map(np.random.default_rng)
sides = st.sampled_from([1, 2, 3, 15, 16, 17, 33]) | st.integers(1, 50)
shapes = st.tuples(sides, sides)
STEPS = np.array([LEVEL_STEPS, LEVEL_STEPS, WEIGHT_STEPS])


def covered(shape):
    """The size of the blocks that cover a picture."""
    return tuple(count * BLOCK for count in layout.blocks_in(shape))


def noise(random, shape, low=0, high=255):
    half = [(side + 1) // 2 for side in shape]
    return Frame(*(random.integers(low, high + 1, size, np.uint8) for size in (shape, half, half)))


def grey(luma):
    chroma = np.full([(side + 1) // 2 for side in luma.shape], 128, np.uint8)
    return Frame(np.clip(np.rint(luma), 0, 255).astype(np.uint8), chroma, chroma)


def stack(frames):
    return np.stack([packed(frame) for frame in frames])


def poses(count, **fields):
    made = np.zeros(count, POSE)
    for name, value in ({"gain": 1, "slack": 1, "white": 255} | fields).items():
        made[name] = value
    return made


def fit(frames, posed=None, clear=None, step=1):
    shape = frames[0].y.shape
    posed = poses(len(frames)) if posed is None else posed
    clear = np.ones((len(frames), *covered(shape)), np.uint8) if clear is None else clear
    mixtures = layout.empty_mixtures(shape)
    fit_blocks(stack(frames), shape, posed, clear, step, whole(shape), mixtures)
    return mixtures


def picture(blocks):
    """From (block y, block x, row, ..., lane) to (..., y, x)."""
    moved = np.moveaxis(blocks, (0, 2, 1), (-4, -3, -2))
    return moved.reshape(*moved.shape[:-4], len(blocks) * BLOCK, -1)


def blocks(pictures):
    *others, height, width = pictures.shape
    cut = pictures.reshape(*others, height // BLOCK, BLOCK, width // BLOCK, BLOCK)
    return np.ascontiguousarray(np.moveaxis(cut, (-4, -3, -2), (0, 2, 1)))


def parameters(mixtures):
    """Means, widths and weights, each (feature, mode, y, x)."""
    return np.moveaxis(picture(mixtures / STEPS[:, None]), 2, 0)


def mixtures_around(random, features, scatter):
    """Random mixtures of one to three modes, whose means lie about (feature, y, x)."""
    size = (FEATURES, MODES, *features.shape[1:])
    weight = random.random(size) * (random.random(size) < 0.6)
    weight[:, 0] += 0.1
    weight = -np.sort(-weight / weight.sum(axis=1, keepdims=True), axis=1)
    mean, width = features[:, None] + random.normal(0, scatter, size), random.uniform(3, 12, size)
    return blocks(np.rint(np.stack([mean, width, weight], 2) * STEPS[:, None, None])).astype("i2")


def modes(mixture, lane):
    """One lane of a stored (mode, parameter, lane), as the naive twins have it."""
    rows = mixture[:, :, lane] / STEPS
    return rows[rows[:, forms.WEIGHT] > 0]


def stored(each):
    """The inverse of `modes`, from a list with a mixture for each lane."""
    mixture = np.zeros((MODES, 3, len(each)), np.int16)
    mixture[:, forms.WIDTH] = LEVEL_STEPS
    for lane, rows in enumerate(each):
        mixture[: len(rows), :, lane] = np.rint(np.array(rows) * STEPS)
    return mixture
