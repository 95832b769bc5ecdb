"""The context network as dense convolutions. Pictures of cells are (y, x, channel)."""

import numpy as np
from scipy import ndimage

from bgdask.kernels.context import BIAS, DILATIONS, MIX, RESTING_BIAS, TAPS


def near(flagged):
    return ndimage.binary_dilation(flagged, np.ones((3, 3)))


def enlarge(blocks, times):
    return blocks.repeat(times, 0).repeat(times, 1)


def forward(weights, cells, listed):
    """The output of every cell. Those that are not `listed` hold zero in every layer."""
    (rows, columns), state = listed.shape, cells * listed[..., None]
    for layer, gap in zip(weights, DILATIONS, strict=True):
        framed = np.pad(state, [(gap, gap), (gap, gap), (0, 0)])
        filtered = sum(
            taps * framed[y * gap :, x * gap :][:rows, :columns]
            for (y, x), taps in zip(np.ndindex(3, 3), layer[:TAPS], strict=True)
        )
        mixed = filtered @ layer[MIX:BIAS] + layer[BIAS]
        state = (np.maximum(state + mixed, 0) if gap else mixed) * listed[..., None]
    return state


def logits(output, y, x, scores):
    """For pixels at (y, x), counted in cells from the centre of the first."""
    bias, gain = (
        ndimage.map_coordinates(output[..., channel], [y, x], order=1, mode="nearest")
        for channel in (0, 1)
    )
    return RESTING_BIAS + bias + gain * scores


def pixel_logits(output, scores):
    cell = len(scores) / len(output)
    return logits(output, *((np.indices(scores.shape) + 0.5) / cell - 0.5), scores)


def loss(logits, labels):
    return np.logaddexp(0, -labels * logits)[labels != 0].sum()
