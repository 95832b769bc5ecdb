"""From scores to a mask: a small convolutional network over the cells around the flagged blocks.

Lanes are its sixteen channels. Each layer filters every channel with nine taps, mixes the channels
and adds the result to its input. Only listed cells are computed; all others hold zero. The output
gives each cell a bias and a gain, and a pixel is foreground where bias + gain * score is positive.

Cells lie in one flat array, row after row, with PAD empty cells around every row and column.
"""

from typing import Any

import numpy as np

from bgdask.kernels.jit import inline, lane_kernel
from bgdask.kernels.lanes import LANES, Array, lane_numbers, load, scratch, spread, store
from bgdask.kernels.layout import BLOCK, Shape
from bgdask.kernels.scoring import CHANNELS, SCORE_STEPS

DILATIONS = np.array([1, 1, 2, 3, 2, 1, 0])
LAYERS = len(DILATIONS)
PAD = int(DILATIONS.max())
TAPS = 9
MIX, BIAS = TAPS, TAPS + CHANNELS
WEIGHTS = (LAYERS, BIAS + 1, CHANNELS)
"""For each layer: nine rows of taps, sixteen of the mixing matrix, and the bias."""
RESTING_BIAS = -4.0
"""The bias of a cell whose output is zero, such as one that is not listed."""
UNSCORED = -1.5
"""The score of a block that the gate passed over."""
GROUP = 4
"""Cells are mixed four at a time, which hides the latency of the multiply-adds."""


def flat_size(grid: Shape) -> int:
    return (grid[0] + 2 * PAD + 1) * (grid[1] + PAD)


@inline
def flat(y: int, x: int, columns: int) -> int:
    return (y + PAD) * (columns + PAD) + x + PAD


@inline
def tap_offset(tap: int, dilation: int, columns: int) -> int:
    return ((tap // 3 - 1) * (columns + PAD) + tap % 3 - 1) * dilation


@lane_kernel
def list_cells(flagged: Array, cells: Array, near: Array, listed: Array, values: Array) -> int:
    """List the cells of the flagged blocks and of their neighbours, with their summaries."""
    across, count = cells.shape[0] // flagged.shape[0], 0
    near[:] = False
    for by in range(flagged.shape[0]):
        for bx in range(flagged.shape[1]):
            if flagged[by, bx]:
                near[max(by - 1, 0) : by + 2, max(bx - 1, 0) : bx + 2] = True
    for by in range(flagged.shape[0]):
        for bx in range(flagged.shape[1]):
            if not near[by, bx]:
                continue
            for y in range(by * across, (by + 1) * across):
                for x in range(bx * across, (bx + 1) * across):
                    listed[count] = flat(y, x, cells.shape[1])
                    store(values, load(cells, y, x) if flagged[by, bx] else spread(0.0), count)
                    count += 1
    return count


@inline
def mix(matrix: Array, start: Any, values: Array, at: int) -> None:
    """Replace GROUP rows of `values` by `start` plus their product with `matrix`."""
    a = b = c = d = start
    for channel in range(CHANNELS):
        column = load(matrix, channel)
        a += column * values[at, channel]
        b += column * values[at + 1, channel]
        c += column * values[at + 2, channel]
        d += column * values[at + 3, channel]
    store(values, a, at)
    store(values, b, at + 1)
    store(values, c, at + 2)
    store(values, d, at + 3)


@inline
def filtered(weights: Array, source: Array, at: int, dilation: int, columns: int) -> Any:
    value = spread(0.0)
    for tap in range(TAPS):
        value += load(weights, tap) * load(source, at + tap_offset(tap, dilation, columns))
    return value


@lane_kernel
def forward(weights: Array, listed: Array, values: Array, columns: int, states: Array) -> None:
    """Run the network. Layer n reads `states[n]` and writes the next, going round if need be."""
    batch = scratch((8 * GROUP, CHANNELS))
    batch[:] = 0
    for i in range(len(listed)):
        store(states, load(values, i) * (1 / SCORE_STEPS), 0, listed[i])
    for layer in range(LAYERS):
        own, dilation = weights[layer], DILATIONS[layer]
        source, target = states[layer % len(states)], states[(layer + 1) % len(states)]
        for first in range(0, len(listed), len(batch)):
            count = min(len(batch), len(listed) - first)
            for i in range(count):
                store(batch, filtered(own, source, listed[first + i], dilation, columns), i)
            for i in range(0, count, GROUP):
                mix(own[MIX:], load(own, BIAS), batch, i)
            for i in range(count):
                at, value = listed[first + i], load(batch, i)
                store(target, max(value + load(source, at), 0.0) if dilation else value, at)


@lane_kernel
def clear(listed: Array, states: Array) -> None:
    for state in states:
        for at in listed:
            store(state, spread(0.0), at)


@inline
def _interpolate(output: Array, grid: Shape, cell: int, by: int, bx: int, lines: Array) -> float:
    """Bias and gain across a block, for each row of cells that it touches. Returns a bound."""
    across, highest = BLOCK // cell, -1e9
    position = (lane_numbers() + 0.5) * (1 / cell) + 0.5
    for row in range(across + 2):
        y = min(max(by * across + row - 1, 0), grid[0] - 1)
        bias = gain = spread(0.0)
        for column in range(across + 2):
            at = flat(y, min(max(bx * across + column - 1, 0), grid[1] - 1), grid[1])
            share = max(1.0 - abs(position - column), 0.0)
            bias += share * output[at, 0]
            gain += share * output[at, 1]
            highest = max(highest, output[at, 0] + 2 * abs(output[at, 1]))
        store(lines, bias, row, 0)
        store(lines, gain, row, 1)
    return highest


@inline
def _extend_edges(pose: Any, mask: Array) -> None:
    """Shake shows strips that the model does not cover. They follow their nearest pixels."""
    height, width = mask.shape
    if pose.dx:
        edge = min(pose.dx, width - 1) if pose.dx > 0 else max(width - 1 + pose.dx, 0)
        for y in range(height):
            strip = mask[y, :edge] if pose.dx > 0 else mask[y, edge:]
            strip[:] = mask[y, edge]
    edge = min(pose.dy, height - 1) if pose.dy > 0 else max(height - 1 + pose.dy, 0)
    for y in range(edge) if pose.dy > 0 else range(edge + 1, height):
        for x in range(width):
            mask[y, x] = mask[edge, x]


@lane_kernel
def paint(
    output: Array,
    grid: Shape,
    flagged: Array,
    near: Array,
    scores: Array,
    threshold: float,
    pose: Any,
    mask: Array,
) -> None:
    """Decide each pixel near a flagged block, and mark it at its place in the cleared `mask`."""
    cell = BLOCK * flagged.shape[0] // grid[0]
    lines, found = scratch((BLOCK + 2, 2, LANES)), scratch((LANES,))
    threshold -= RESTING_BIAS
    for by in range(flagged.shape[0]):
        for bx in range(flagged.shape[1]):
            if not near[by, bx] or _interpolate(output, grid, cell, by, bx, lines) <= threshold:
                continue
            top, left = by * BLOCK + pose.dy, bx * BLOCK + pose.dx
            for row in range(max(-top, 0), min(mask.shape[0] - top, BLOCK)):
                position = (row + 0.5) / cell + 0.5
                line = int(position)
                share = spread(position - line)
                bias = load(lines, line, 0) * (1.0 - share) + load(lines, line + 1, 0) * share
                gain = load(lines, line, 1) * (1.0 - share) + load(lines, line + 1, 1) * share
                score = spread(UNSCORED)
                if flagged[by, bx]:
                    score = load(scores, by, bx, row) * (1 / SCORE_STEPS)
                moving = bias + gain * score > threshold
                if 0 <= left <= mask.shape[1] - BLOCK:
                    store(mask, moving, top + row, left)
                    continue
                store(found, moving)
                for x in range(max(-left, 0), min(mask.shape[1] - left, BLOCK)):
                    mask[top + row, left + x] = found[x]
    _extend_edges(pose, mask)


@lane_kernel
def decide_frames(
    weights: Array,
    threshold: float,
    poses: Array,
    evidence: tuple[Array, Array, Array],
    workspace: tuple[Array, Array, Array, Array],
    masks: Array,
) -> None:
    """Turn (flagged, scores, cells) into masks, which must come cleared."""
    flagged, scores, cells = evidence
    near, listed, values, states = workspace
    grid = (cells.shape[1], cells.shape[2])
    for t in range(len(masks)):
        count = list_cells(flagged[t], cells[t], near, listed, values)
        forward(weights, listed[:count], values, grid[1], states)
        output = states[LAYERS % len(states)]
        paint(output, grid, flagged[t], near, scores[t], threshold, poses[t], masks[t])
        clear(listed[:count], states)
