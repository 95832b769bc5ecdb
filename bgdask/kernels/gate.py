"""The cheap first test, which passes over the blocks that plainly match the background.

It works on luma and chroma as they are stored: every second row of each.
"""

from bgdask.kernels.jit import inline, lane_kernel
from bgdask.kernels.lanes import (
    LANES,
    Array,
    even_lanes,
    is_odd_lane,
    load,
    scratch,
    spread,
    store,
    total,
    where,
)
from bgdask.kernels.layout import BLOCK, BLUE_U, RED_V, Shape, lit_luma, load_mode, place

WIDTHS = 2.6
PIXELS = 5
_RUN = 128
_LUMA_ROWS, _CHROMA_ROWS = BLOCK // 2, BLOCK // 4


@inline
def _expect(block: Array, limits: Array) -> None:
    """For each tested row of a block: what the heaviest colour modes expect, and how closely."""
    is_v = is_odd_lane()
    for row in range(_LUMA_ROWS):
        red, red_width, _ = load_mode(block[2 * row, 0], 0)
        green, green_width, _ = load_mode(block[2 * row, 1], 0)
        blue, blue_width, _ = load_mode(block[2 * row, 2], 0)
        luma = 0.299 * red + 0.587 * green + 0.114 * blue
        store(limits, luma, row, 0)
        store(limits, green_width * WIDTHS, row, 1)
        if row % 2 == 0:
            u, v = (blue - luma) * (1 / BLUE_U), even_lanes(red - luma) * (1 / RED_V)
            width = where(is_v, even_lanes(red_width) * (1 / RED_V), blue_width * (1 / BLUE_U))
            store(limits, where(is_v, v, u), _LUMA_ROWS + row // 2, 0)
            store(limits, width * WIDTHS, _LUMA_ROWS + row // 2, 1)


@lane_kernel
def flag_blocks(
    frames: Array, shape: Shape, poses: Array, box: Array, mixtures: Array, flagged: Array
) -> None:
    """Flag each block in `box` in which PIXELS of the tested values lie over WIDTHS away.

    Frames are read along a run of blocks, which is the order that memory delivers fastest.
    """
    limits, counts = scratch((_LUMA_ROWS + _CHROMA_ROWS, _RUN, 2, LANES)), scratch((_RUN, LANES))
    own = scratch((_LUMA_ROWS + _CHROMA_ROWS, 2, LANES))
    is_v = is_odd_lane()
    for by in range(box[1], box[3]):
        for start in range(box[0], box[2], _RUN):
            run = min(_RUN, box[2] - start)
            for i in range(run):
                _expect(mixtures[by, start + i], own)
                for row in range(len(own)):
                    store(limits, load(own, row, 0), row, i, 0)
                    store(limits, load(own, row, 1), row, i, 1)
            for t in range(len(frames)):
                pose = poses[t]
                top, left = by * BLOCK + pose.dy, start * BLOCK + pose.dx
                gain, slack = spread(pose.gain), spread(pose.slack)
                tint = where(is_v, pose.dv, pose.du) - 128.0 * gain
                for row in range(_CHROMA_ROWS):
                    for i in range(run):
                        y, x = place(shape, top + 4 * row, left + i * BLOCK)
                        lower = place(shape, top + 4 * row + 2, 0)[0]
                        seen = (
                            lit_luma(load(frames, t, y, x), pose),
                            lit_luma(load(frames, t, lower, x), pose),
                            load(frames, t, shape[0] + (y >> 1), x & ~1) * gain + tint,
                        )
                        count = load(counts, i) if row else spread(0.0)
                        for k, at in enumerate((2 * row, 2 * row + 1, _LUMA_ROWS + row)):
                            count += (
                                abs(seen[k] - load(limits, at, i, 0))
                                > load(limits, at, i, 1) * slack
                            )
                        store(counts, count, i)
                for i in range(run):
                    flagged[t, by, start + i] = not pose.lost and total(load(counts, i)) >= PIXELS
