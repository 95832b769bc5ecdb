"""Back-propagation through the network of `context`, for training."""

import math

from bgdask.kernels.context import (
    BIAS,
    DILATIONS,
    GROUP,
    LAYERS,
    MIX,
    PAD,
    RESTING_BIAS,
    TAPS,
    clear,
    filtered,
    flat,
    forward,
    mix,
    tap_offset,
)
from bgdask.kernels.jit import lane_kernel
from bgdask.kernels.lanes import Array, add_to, load, scratch, spread, store, where
from bgdask.kernels.layout import Shape
from bgdask.kernels.scoring import CHANNELS, SCORE_STEPS


@lane_kernel
def pixel_loss(
    output: Array,
    grid: Shape,
    listed: Array,
    offsets: Array,
    scores: Array,
    labels: Array,
    weight: float,
    slopes: Array,
) -> float:
    """The logistic loss of one pixel in each listed cell, with its slope added to `slopes`.

    `offsets` is the pixel's (y, x) from the cell's centre, in 32nds of a cell. `labels` is 1 for
    foreground, -1 for background and 0 for unknown.
    """
    loss = 0.0
    for i in range(len(listed)):
        if labels[i] == 0:
            continue
        row, column = divmod(listed[i] - PAD, grid[1] + PAD)
        y = min(max(row - PAD + offsets[i, 0] / 32, 0.0), grid[0] - 1.0)
        x = min(max(column + offsets[i, 1] / 32, 0.0), grid[1] - 1.0)
        corner, score = flat(int(y), int(x), grid[1]), scores[i] / SCORE_STEPS
        down, across, below = y - int(y), x - int(x), corner + grid[1] + PAD
        corners = (corner, corner + 1, below, below + 1)
        shares = (
            (1 - down) * (1 - across),
            (1 - down) * across,
            down * (1 - across),
            down * across,
        )
        logit = RESTING_BIAS
        for k in range(4):
            logit += shares[k] * (output[corners[k], 0] + output[corners[k], 1] * score)
        margin = labels[i] * logit
        if margin > 9:
            continue
        wrong = 1 / (1 + math.exp(margin))
        loss += weight * (math.log(1 / wrong) - margin)
        for k in range(4):
            slope = -weight * labels[i] * wrong * shares[k]
            slopes[corners[k], 0] += slope
            slopes[corners[k], 1] += slope * score
    return loss


@lane_kernel
def backward(
    weights: Array, listed: Array, columns: int, states: Array, slopes: Array, gradient: Array
) -> None:
    """Add the gradient of the weights to `gradient`, given that of the output in `slopes[0]`.

    `states` holds every layer's input. `slopes[1]` must be zero outside the listed cells.
    """
    batch, inputs = scratch((8 * GROUP, CHANNELS)), scratch((8 * GROUP, CHANNELS))
    turned, sums = scratch((CHANNELS, CHANNELS)), scratch((BIAS + 1, CHANNELS))
    batch[:] = 0
    of_output, of_filtered = slopes[0], slopes[1]
    for layer in range(LAYERS - 1, -1, -1):
        own, dilation, source = weights[layer], DILATIONS[layer], states[layer]
        sums[:] = 0
        for i in range(CHANNELS):
            for j in range(CHANNELS):
                turned[i, j] = own[MIX + j, i]
        for first in range(0, len(listed), len(batch)):
            count = min(len(batch), len(listed) - first)
            for i in range(count):
                at = listed[first + i]
                slope = load(of_output, at)
                if dilation:
                    slope = where(load(states, layer + 1, at), slope, 0.0)
                store(of_output, slope if dilation else spread(0.0), at)
                store(batch, slope, i)
                store(inputs, filtered(own, source, at, dilation, columns), i)
            for i in range(count):
                slope = load(batch, i)
                add_to(sums, BIAS, slope)
                for channel in range(CHANNELS):
                    add_to(sums, MIX + channel, slope * inputs[i, channel])
            for i in range(0, count, GROUP):
                mix(turned, spread(0.0), batch, i)
            for i in range(count):
                store(of_filtered, load(batch, i), listed[first + i])
        for at in listed:
            value, slope = load(source, at), load(of_output, at)
            for tap in range(TAPS):
                reader = load(of_filtered, at - tap_offset(tap, dilation, columns))
                slope += reader * load(own, tap)
                add_to(sums, tap, reader * value)
            store(of_output, slope, at)
        for row in range(BIAS + 1):
            add_to(gradient[layer], row, load(sums, row))


@lane_kernel
def add_gradient(
    weights: Array,
    grid: Shape,
    listed: Array,
    values: Array,
    pixels: tuple[Array, Array, Array],
    weight: float,
    states: Array,
    slopes: Array,
    gradient: Array,
) -> float:
    """Add one frame's gradient to `gradient`, and return its loss. The buffers are left clear."""
    forward(weights, listed, values, grid[1], states)
    clear(listed, slopes[:1])
    loss = pixel_loss(states[LAYERS], grid, listed, *pixels, weight, slopes[0])
    backward(weights, listed, grid[1], states, slopes, gradient)
    clear(listed, states)
    clear(listed, slopes[1:])
    return loss
