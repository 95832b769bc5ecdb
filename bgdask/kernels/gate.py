"""The cheap first test, which passes over the blocks that plainly match the background."""

from bgdask.kernels.jit import lane_kernel
from bgdask.kernels.lanes import LANES, Array, load, scratch, spread, store, total
from bgdask.kernels.layout import BLOCK, Shape, colour, load_mode

WIDTHS = 2.8
PIXELS = 5
_RUN = 32


@lane_kernel
def flag_blocks(
    frames: Array, shape: Shape, poses: Array, box: Array, mixtures: Array, flagged: Array
) -> None:
    """Flag a block if PIXELS in its even rows lie over WIDTHS from the heaviest mode of a colour.

    Frames are read along a run of blocks, which is the order that memory delivers fastest.
    """
    modes = scratch((_RUN, BLOCK // 2, 3, 2, LANES))
    for by in range(box[1], box[3]):
        for start in range(box[0], box[2], _RUN):
            run = min(_RUN, box[2] - start)
            for i in range(run):
                for row in range(BLOCK // 2):
                    for channel in range(3):
                        mean, width, _ = load_mode(mixtures[by, start + i, 2 * row, channel], 0)
                        store(modes, mean, i, row, channel, 0)
                        store(modes, 1.0 / width, i, row, channel, 1)
            for t in range(len(frames)):
                frame, pose = frames[t], poses[t]
                for i in range(run):
                    count = spread(0.0)
                    for row in range(BLOCK // 2):
                        values = colour(
                            frame, shape, pose, by * BLOCK + 2 * row, (start + i) * BLOCK
                        )
                        far = spread(0.0)
                        for channel in range(3):
                            distance = values[channel] - load(modes, i, row, channel, 0)
                            far = max(far, abs(distance) * load(modes, i, row, channel, 1))
                        count += far > WIDTHS * pose.slack
                    flagged[t, by, start + i] = pose.slack > 0 and total(count) >= PIXELS
