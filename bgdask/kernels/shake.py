"""Where a frame lies against the plate, and how a few probes of it compare there.

A probe is a patch of PROBE_ROWS rows by 16 pixels. `places` holds the (y, x) of each in the plate,
`probes` the plate's luma there less 16, and `tolerances` how far that luma usually strays.
"""

from bgdask.kernels.jit import inline, lane_kernel
from bgdask.kernels.lanes import LANES, Array, load, scratch, spread, total
from bgdask.kernels.layout import Shape, place, yuv
from bgdask.kernels.thumbnails import shrink_luma

PROBE_ROWS, ROW_GAP = 3, 2
SEARCH = 8
"""The farthest shift, in thumbnail pixels."""
_STEADY = 0.2
"""A frame whose mismatch is below this is not searched."""
_BETTER = 0.88
"""A shift is believed if it leaves less than this share of the mismatch."""


@inline
def _mismatch(
    frame: Array, shape: Shape, guide: tuple[Array, Array, Array], gain: float, dy: int, dx: int
) -> float:
    """The mean error of the probes, between 0 and 1. It is capped, so objects weigh little."""
    places, probes, tolerances = guide
    error = spread(0.0)
    for i in range(len(places)):
        scale = spread(0.2 / tolerances[i])
        for row in range(PROBE_ROWS):
            y, x = place(shape, places[i, 0] + row * ROW_GAP + dy, places[i, 1] + dx)
            error += min(abs((load(frame, y, x) - 16.0) * gain - load(probes, i, row)) * scale, 1.0)
    return total(error) / probes.size


@inline
def _search(small: Array, plate: Array, gain: float) -> tuple[int, int]:
    """The best shift of a thumbnail over the plate's, trying them all."""
    best, found = 1e30, (0, 0)
    for dy in range(-SEARCH, SEARCH + 1):
        for dx in range(-SEARCH, SEARCH + 1):
            error = spread(0.0)
            for y in range(SEARCH, plate.shape[0] - SEARCH, 3):
                for x in range(SEARCH, plate.shape[1] - SEARCH - LANES + 1, LANES):
                    seen = (load(small, y + dy, x + dx) - 16.0) * gain
                    error += min(abs(seen - load(plate, y, x)), 12.0)
            cost = total(error) + abs(dy) + abs(dx)
            if cost < best:
                best, found = cost, (dy, dx)
    return found


@inline
def _descend(
    frame: Array,
    shape: Shape,
    guide: tuple[Array, Array, Array],
    gain: float,
    dy: int,
    dx: int,
    stride: int,
) -> tuple[float, int, int]:
    best = _mismatch(frame, shape, guide, gain, dy, dx)
    for _ in range(12):
        from_y, from_x = dy, dx
        for way in range(4):
            sign = stride if way & 1 else -stride
            y, x = (from_y + sign, from_x) if way & 2 else (from_y, from_x + sign)
            cost = _mismatch(frame, shape, guide, gain, y, x)
            if cost < best:
                best, dy, dx = cost, y, x
        if dy == from_y and dx == from_x:
            if stride == 1:
                break
            stride //= 2
    return best, dy, dx


@lane_kernel
def measure_probes(
    frames: Array, shape: Shape, places: Array, probes: Array, poses: Array, out: Array
) -> None:
    """Write (frame, measure, probe): mean Y - 16, U - 128, V - 128; variance, covariance of Y."""
    share = 1 / (PROBE_ROWS * LANES)
    for t in range(len(frames)):
        for i in range(len(places)):
            luma = u = v = square = product = plate = spread(0.0)
            for row in range(PROBE_ROWS):
                y, x = places[i, 0] + row * ROW_GAP + poses[t].dy, places[i, 1] + poses[t].dx
                values, expected = yuv(frames[t], shape, y, x), load(probes, i, row)
                seen = values[0] - 16.0
                luma, u, v, plate = luma + seen, u + values[1], v + values[2], plate + expected
                square, product = square + seen * seen, product + seen * expected
            mean = total(luma) * share
            out[t, 0, i], out[t, 1, i], out[t, 2, i] = (
                mean,
                total(u) * share - 128,
                total(v) * share - 128,
            )
            out[t, 3, i] = max(total(square) * share - mean * mean, 0.0)
            out[t, 4, i] = (total(product) - mean * total(plate)) * share


@lane_kernel
def find_shifts(
    frames: Array,
    shape: Shape,
    guide: tuple[Array, Array, Array],
    plate: Array,
    step: int,
    poses: Array,
) -> None:
    """Set `dy` and `dx` of each pose, given a rough `gain`. `plate` is shrunk by `step`."""
    small, sums = scratch(plate.shape), scratch((plate.shape[1] * step + LANES,))
    for t in range(len(frames)):
        frame, pose = frames[t], poses[t]
        unmoved = _mismatch(frame, shape, guide, pose.gain, 0, 0)
        if unmoved < _STEADY:
            continue
        shrink_luma(frame, shape, step, sums, small)
        dy, dx = _search(small, plate, pose.gain)
        best, dy, dx = _descend(
            frame, shape, guide, pose.gain, dy * step, dx * step, max(step // 3, 1)
        )
        if best < _BETTER * unmoved:
            pose.dy, pose.dx = dy, dx
