"""Where a frame lies against the plate, and how a few probes of it compare there.

A probe is PROBE_ROWS runs of 16 pixels. `places` holds the (y, x) of each run in the plate,
`probes` the plate's luma there less 16, and `contrasts` its standard deviation.
"""

from bgdask.kernels.jit import inline, lane_kernel
from bgdask.kernels.lanes import LANES, Array, load, scratch, spread, total
from bgdask.kernels.layout import Shape, place, yuv
from bgdask.kernels.thumbnails import shrink_luma

PROBE_ROWS = 3
SEARCH = 9
"""The farthest shift, in thumbnail pixels."""
_ALIGNED = 0.2
"""A shift that leaves less mismatch than this is not bettered by a wider search."""

Probes = tuple[Array, Array, Array]
Shift = tuple[float, int, int]
"""A cost, dy and dx."""


@inline
def _mismatch(
    frame: Array, shape: Shape, landmarks: Probes, gain: float, dy: int, dx: int
) -> float:
    """The mean error of the probes, between 0 and 1. It is capped, so objects weigh little."""
    places, probes, contrasts = landmarks
    error = spread(0.0)
    for i in range(len(places)):
        scale = spread(1 / contrasts[i])
        for row in range(PROBE_ROWS):
            y, x = place(shape, places[i, row, 0] + dy, places[i, row, 1] + dx)
            error += min(abs((load(frame, y, x) - 16.0) * gain - load(probes, i, row)) * scale, 1.0)
    return total(error) / probes.size


@inline
def _distance(small: Array, plate: Array, gain: float, dy: int, dx: int) -> float:
    error = spread(0.0)
    for y in range(SEARCH, plate.shape[0] - SEARCH, 3):
        for x in range(SEARCH, plate.shape[1] - SEARCH - LANES + 1, LANES):
            seen = (load(small, y + dy, x + dx) - 16.0) * gain
            error += min(abs(seen - load(plate, y, x)), 20.0)
    return total(error) + abs(dy) + abs(dx)


@inline
def _better(best: Shift, other: Shift) -> Shift:
    return other if other[0] < best[0] else best


@inline
def _search(small: Array, plate: Array, gain: float) -> tuple[int, int]:
    """The best shift of a thumbnail over the plate's, trying them all."""
    best = (1e30, 0, 0)
    for dy in range(-SEARCH, SEARCH + 1):
        for dx in range(-SEARCH, SEARCH + 1):
            best = _better(best, (_distance(small, plate, gain, dy, dx), dy, dx))
    return best[1], best[2]


@inline
def _descend(
    frame: Array, shape: Shape, landmarks: Probes, gain: float, dy: int, dx: int, stride: int
) -> Shift:
    best = (_mismatch(frame, shape, landmarks, gain, dy, dx), dy, dx)
    for _ in range(8):
        _, dy, dx = best
        for y in range(dy - stride, dy + stride + 1, stride):
            for x in range(dx - stride, dx + stride + 1, stride):
                if y != dy or x != dx:
                    best = _better(best, (_mismatch(frame, shape, landmarks, gain, y, x), y, x))
        if stride == 1 and best[1:] == (dy, dx):
            break
        stride = max(stride // 2, 1)
    return best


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
                y, x = places[i, row, 0] + poses[t].dy, places[i, row, 1] + poses[t].dx
                values, expected = yuv(frames[t], shape, y, x), load(probes, i, row)
                seen = values[0] - 16.0
                luma, u, v, plate = luma + seen, u + values[1], v + values[2], plate + expected
                square, product = square + seen * seen, product + seen * expected
            mean = total(luma) * share
            out[t, 0, i] = mean
            out[t, 1, i], out[t, 2, i] = total(u) * share - 128, total(v) * share - 128
            out[t, 3, i] = max(total(square) * share - mean * mean, 0.0)
            out[t, 4, i] = (total(product) - mean * total(plate)) * share


@lane_kernel
def find_shifts(
    frames: Array,
    shape: Shape,
    landmarks: Probes,
    plate: Array,
    step: int,
    poses: Array,
) -> None:
    """Set `dy` and `dx` of each pose, given a rough `gain`. `plate` is shrunk by `step`."""
    small, sums = scratch(plate.shape), scratch((plate.shape[1] * step + LANES,))
    for t in range(len(frames)):
        frame, pose = frames[t], poses[t]
        best = _descend(frame, shape, landmarks, pose.gain, 0, 0, 1)
        if best[0] > _ALIGNED:
            shrink_luma(frame, shape, step, sums, small)
            dy, dx = _search(small, plate, pose.gain)
            if abs(dy * step - best[1]) + abs(dx * step - best[2]) > 1:
                far = _descend(
                    frame, shape, landmarks, pose.gain, dy * step, dx * step, step // 3 + 1
                )
                best = _better(best, far)
        pose.dy, pose.dx = best[1:]
