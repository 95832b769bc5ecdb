"""How frames and mixtures lie in memory.

A packed frame is one uint8 plane: the luma rows, then the chroma rows with U beside V. Every row
is framed by copies of its end pixels, so a kernel may read past the edges of the picture.

The model is cut into blocks of 16x16 pixels. One row of a block is one set of lanes.
"""

from typing import Any

import numpy as np

from bgdask.kernels.jit import inline, lane_kernel
from bgdask.kernels.lanes import (
    LANES,
    Array,
    Lanes,
    clip,
    doubled,
    doubled_end,
    load,
    nearest,
    store,
)

BLOCK = LANES
RIM = 32
"""Copied pixels on each side of a luma row. A chroma row has half as many."""
FEATURES = 11
MODES = 3
MEAN, WIDTH, WEIGHT = 0, 1, 2
LEVEL_STEPS = 64
"""Means and widths are int16, in these steps to a grey level."""
WEIGHT_STEPS = 16384

POSE = np.dtype(
    [
        ("dy", "i2"),
        ("dx", "i2"),
        ("gain", "f4"),
        ("offset", "f4"),
        ("du", "f4"),
        ("dv", "f4"),
        ("slack", "f4"),
        ("cut", "?"),
    ]
)
"""What is found once for a whole frame.

Pixel (y, x) of the model lies at (y + dy, x + dx) in the frame. `gain` and the three offsets bring
the frame into the model's light. `slack` widens every mode for a frame that is noisier than usual,
and is 0 for a lost frame. At a `cut` a new model starts.
"""

Shape = tuple[int, int]


def blocks_in(shape: Shape) -> Shape:
    return -(-shape[0] // BLOCK), -(-shape[1] // BLOCK)


def packed_shape(shape: Shape) -> Shape:
    return shape[0] + (shape[0] + 1) // 2, blocks_in(shape)[1] * BLOCK + 2 * RIM


def empty_mixtures(shape: Shape) -> Array:
    """(block y, block x, row, feature, mode, parameter, lane), the heaviest mode first."""
    return np.zeros((*blocks_in(shape), BLOCK, FEATURES, MODES, 3, LANES), np.int16)


@lane_kernel
def fill_rims(frame: Array, shape: Shape) -> None:
    """Frame the rows of a packed frame whose pixels are in place."""
    height, width = shape
    half = frame.shape[1] // 2
    for y in range(height):
        _fill_rim(frame[y], RIM, width)
    for y in range(height, frame.shape[0]):
        _fill_rim(frame[y, :half], RIM // 2, (width + 1) // 2)
        _fill_rim(frame[y, half:], RIM // 2, (width + 1) // 2)


@inline
def _fill_rim(row: Array, rim: int, width: int) -> None:
    row[:rim] = row[rim]
    row[rim + width :] = row[rim + width - 1]


@inline
def place(shape: Shape, y: int, x: int) -> tuple[int, int]:
    """Row and column at which to read a packed frame for the 16 pixels from (y, x) on."""
    return min(max(y, 0), shape[0] - 1), min(max(x, -24), shape[1] + 8) + RIM


@inline
def yuv(frame: Array, shape: Shape, y: int, x: int) -> tuple[Lanes, Lanes, Lanes]:
    row, column = place(shape, y, x)
    chroma = shape[0] + (row >> 1)
    # V is taken from the last eight lanes, so that the read stays inside the row.
    u = doubled(load(frame, chroma, column >> 1))
    v = doubled_end(load(frame, chroma, (frame.shape[1] >> 1) + (column >> 1) - LANES // 2))
    return load(frame, row, column), u, v


@inline
def colour(frame: Array, shape: Shape, pose: Any, y: int, x: int) -> tuple[Lanes, Lanes, Lanes]:
    """Red, green and blue of the model's 16 pixels from (y, x) on, in the model's light."""
    luma, u, v = yuv(frame, shape, y + pose.dy, x + pose.dx)
    luma = ((luma - 16.0) * pose.gain + pose.offset) * 1.164
    u = (u - 128.0) * pose.gain + pose.du
    v = (v - 128.0) * pose.gain + pose.dv
    return (
        clip(luma + 1.596 * v, 0.0, 255.0),
        clip(luma - 0.392 * u - 0.813 * v, 0.0, 255.0),
        clip(luma + 2.017 * u, 0.0, 255.0),
    )


Mode = tuple[Lanes, Lanes, Lanes]


@inline
def load_mode(mixture: Array, mode: int) -> Mode:
    """Mean, width and weight, from the mixtures of one feature in one row of a block."""
    return (
        load(mixture, mode, MEAN) * (1 / LEVEL_STEPS),
        load(mixture, mode, WIDTH) * (1 / LEVEL_STEPS),
        load(mixture, mode, WEIGHT) * (1 / WEIGHT_STEPS),
    )


@inline
def store_modes(mixture: Array, modes: tuple[Mode, Mode, Mode]) -> None:
    """Store three modes, the heaviest first, with weights that sum to one."""
    scale = WEIGHT_STEPS / (modes[0][WEIGHT] + modes[1][WEIGHT] + modes[2][WEIGHT])
    for number in range(MODES):
        mean, width, weight = modes[number]
        store(mixture, nearest(clip(mean, -500.0, 500.0) * LEVEL_STEPS), number, MEAN)
        store(mixture, nearest(min(width, 250.0) * LEVEL_STEPS), number, WIDTH)
        store(mixture, nearest(weight * scale), number, WEIGHT)
