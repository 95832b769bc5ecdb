"""Blobs of foreground in each mask, and their linking through time into objects."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic
from numpy.typing import NDArray

from bgdask.kernels.jit import inline, kernel

# The columns of a table of blobs. OUTLINE has a bit for each cell of an 8x8 grid over the box.
X0, Y0, X1, Y1, AREA, OUTLINE, SUM_X, SUM_Y = range(8)
ROW, OBJECT, TRAVEL_X, TRAVEL_Y, MOVED, SMOOTH = range(8, 14)
COLUMNS = 14
MOST_BLOBS = 256

# The columns of a table of tracks. Each starts with its last box; ANCHOR starts another box.
_ID, _BORN, _SEEN, _SPEED, _TRAVEL, _ANCHOR, _REST, _SURE = 4, 5, 6, 7, 9, 11, 15, 18
_UNSEEN, TRACK_COLUMNS = 19, 20
COAST = 1.0
"""A lost object is expected back for this many seconds after it was last just where expected."""
_REACH = 4.0  # In its own sizes a second: how far from its expected place an object may be found.
_LEAP = 1.5  # And how many sizes further, while its speed is unknown.
_SPEED_SECONDS = 0.25
_SMOOTH_MISMATCH = 0.2
_SLACK = 0.15  # In its own sizes: how far a resting object may wander, grow or shrink.

Table = NDArray[np.int64]
Tracks = NDArray[np.float64]


def _compare_64(_context: Any, line: Any, _start: Any) -> Any:
    """A bit for each of 64 bytes, set where the byte is 1: one vector comparison."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), 64)
        data = context.make_array(line)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
        equal = builder.icmp_unsigned("==", builder.load(address, align=1), vector([1] * 64))
        return builder.bitcast(equal, ir.IntType(64))

    return types.int64(line, types.intp), generate


_ones: Any = intrinsic(_compare_64)
_trailing_zeros: Any = numbers.trailing_zeros


@inline
def _foreground_bits(line: NDArray[np.uint8], x: int) -> int:
    """Which of the 64 pixels from `x` on are foreground. Those past the end are not."""
    left = len(line) - x
    if left >= 64:
        return _ones(line, x)
    if len(line) >= 64 and left > 0:
        return _ones(line, len(line) - 64) >> (64 - left) & ~(-1 << left)
    bits = 0
    for bit in range(left):
        bits |= int(line[x + bit] == 1) << bit
    return bits


@kernel
def _find_runs(mask: NDArray[np.uint8], runs: NDArray[np.int32]) -> int:
    """Fill `runs` with the (y, x0, x1) of each run of foreground. Returns how many there are."""
    count = 0
    for y in range(len(mask)):
        line, inside = mask[y], 0
        for x in range(0, len(line) + 1, 64):
            bits = _foreground_bits(line, x)
            edges = bits ^ (bits << 1 | inside)
            while edges:
                runs[count, 0], runs[count, 1 + inside] = y, x + _trailing_zeros(edges)
                count += inside
                inside ^= 1
                edges &= edges - 1
    return count


@inline
def _root(runs: NDArray[np.int32], run: int) -> int:
    while runs[run, 3] != run:
        runs[run, 3] = runs[runs[run, 3], 3]
        run = runs[run, 3]
    return run


@kernel
def _label_runs(runs: NDArray[np.int32], count: int) -> int:
    """Put the number of each run's 8-connected blob in its last column. Returns how many blobs."""
    above = 0
    for run in range(count):
        y, x0, x1, runs[run, 3] = runs[run, 0], runs[run, 1], runs[run, 2], run
        while runs[above, 0] < y - 1 or (runs[above, 0] < y and runs[above, 2] < x0):
            above += 1
        other = above
        while runs[other, 0] < y and runs[other, 1] <= x1:
            ours, theirs = _root(runs, run), _root(runs, other)
            runs[max(ours, theirs), 3] = min(ours, theirs)
            other += 1
    blobs = 0
    for run in range(count):  # A run's parent comes before it, and so is already numbered.
        is_root = runs[run, 3] == run
        runs[run, 3] = blobs if is_root else runs[runs[run, 3], 3]
        blobs += is_root
    return blobs


@kernel
def find_blobs(
    mask: NDArray[np.uint8], runs: NDArray[np.int32], activity: Table, cell: int
) -> Table:
    """Measure each blob, and count its pixels into the `cell`-wide squares of `activity`.

    `runs` is scratch, with four columns and a row for every second pixel. `mask` is contiguous.
    """
    count = _find_runs(mask, runs)
    blobs = np.zeros((_label_runs(runs, count), COLUMNS), np.int64)
    for run in range(count):
        y, x0, x1, blob = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
        if blobs[blob, AREA] == 0:
            blobs[blob, X0], blobs[blob, Y0] = x0, y
        blobs[blob, X0], blobs[blob, X1] = min(blobs[blob, X0], x0), max(blobs[blob, X1], x1)
        blobs[blob, Y1] = y + 1
        blobs[blob, AREA] += x1 - x0
        blobs[blob, SUM_X] += (x1 - x0) * (x0 + x1 - 1) // 2
        blobs[blob, SUM_Y] += (x1 - x0) * y
        for x in range(x0 // cell, (x1 - 1) // cell + 1):
            activity[y // cell, x] += min(x1, (x + 1) * cell) - max(x0, x * cell)
    for run in range(count):
        y, x0, x1, blob = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
        blobs[blob, OUTLINE] |= _cells(x0, y, x1, y + 1, blobs[blob])
    return blobs


@kernel
def outlines_within(blobs: Table, boxes: NDArray[np.int16]) -> Table:
    """Each blob's outline, drawn again on the grid of a box that holds it."""
    outlines = np.zeros(len(blobs), np.int64)
    for number in range(len(blobs)):
        blob = blobs[number]
        for bit in range(64):
            if blob[OUTLINE] >> bit & 1:
                x0, x1 = _pixels(bit % 8, blob[X0], blob[X1])
                y0, y1 = _pixels(bit // 8, blob[Y0], blob[Y1])
                outlines[number] |= _cells(x0, y0, x1, y1, boxes[number])
    return outlines


@inline
def _cells(x0: int, y0: int, x1: int, y1: int, box: NDArray[np.integer]) -> int:
    """The bits of the cells of `box` that a rectangle within it touches."""
    left, right = _eighths(x0, x1, box[X0], box[X1])
    top, bottom = _eighths(y0, y1, box[Y0], box[Y1])
    bits = 0
    for band in range(top, bottom):
        bits |= ((1 << right) - (1 << left)) << (8 * band)
    return bits


@inline
def _pixels(eighth: int, low: int, high: int) -> tuple[int, int]:
    """The range of pixels that one eighth of `low` to `high` touches."""
    return low + eighth * (high - low) // 8, low + ((eighth + 1) * (high - low) + 7) // 8


@inline
def _eighths(start: int, stop: int, low: int, high: int) -> tuple[int, int]:
    """The range of eighths of `low` to `high` that `start` to `stop` touches."""
    return 8 * (start - low) // (high - low), (8 * (stop - low) - 1) // (high - low) + 1


@inline
def _alike(box: Tracks, blob: Table) -> bool:
    for axis in range(2):
        ours, theirs = box[axis + 2] - box[axis], blob[axis + 2] - blob[axis]
        if max(ours, theirs) > 1.8 * min(ours, theirs):
            return False
    return True


@inline
def _apart(box: Tracks, blob: Table) -> bool:
    return max(box[X0] - blob[X1], blob[X0] - box[X1], box[Y0] - blob[Y1], blob[Y0] - box[Y1]) > 0


@inline
def _mismatch(track: Tracks, blob: Table, second: float) -> float:
    """How far the blob's edges are from where the track's should be; negative if out of reach."""
    wait = min(second - track[_SEEN], 2.0)
    distance = extent = gap = 0.0
    for axis in range(2):
        shift = track[_SPEED + axis] * wait
        low, high = track[axis] + shift, track[axis + 2] + shift
        gap = max(gap, low - blob[axis + 2], blob[axis] - high)
        distance += abs(low - blob[axis]) + abs(high - blob[axis + 2])
        extent += high - low + blob[axis + 2] - blob[axis]
    reach = _REACH * wait + (_LEAP if track[_SEEN] == track[_BORN] else 0.0)
    if gap > 0 and (gap > reach * extent / 4 or not _alike(track, blob)):
        return -1.0
    return distance / extent


@kernel
def match(tracks: Tracks, blobs: Table, second: float) -> Table:
    """For each blob its track, or -1. The closest pairs are taken first."""
    costs = np.empty((len(blobs), len(tracks)))
    for blob in range(len(blobs)):
        for track in range(len(tracks)):
            costs[blob, track] = _mismatch(tracks[track], blobs[blob], second)
    track_of, taken = np.full(len(blobs), -1), np.zeros(len(tracks), np.bool_)
    settled = False
    while not settled:
        settled = True
        for blob in range(len(blobs)):
            best = -1
            for track in range(len(tracks) if track_of[blob] < 0 else 0):
                free = costs[blob, track] >= 0 and not taken[track]
                if free and (best < 0 or costs[blob, track] < costs[blob, best]):
                    best = track
            if best >= 0 and not _has_closer_rival(costs, track_of, blob, best):
                track_of[blob], taken[best], settled = best, True, False
    return track_of


@inline
def _has_closer_rival(costs: Tracks, track_of: Table, blob: int, track: int) -> bool:
    for rival in range(len(costs)):
        if track_of[rival] < 0 and 0 <= costs[rival, track] < costs[blob, track]:
            return True
    return False


@inline
def _shared_shift(box: Tracks, blob: Table, axis: int) -> float:
    """How far both of two opposite edges went the same way. Growing or shrinking gives 0."""
    low, high = blob[axis] - box[axis], blob[axis + 2] - box[axis + 2]
    return max(0.0, min(low, high)) + min(0.0, max(low, high))


@inline
def _advance(track: Tracks, blob: Table, second: float) -> None:
    """Move a track on to its blob.

    Travel is how far the blob drags an anchor box, so slow movement adds up. A jump or a sudden
    change of size resets the anchor and counts for nothing, so a clock's digits go nowhere.
    Nor does turning up somewhere else after being out of sight.
    """
    wait, anchor = second - track[_SEEN], track[_ANCHOR:]
    steady = _alike(track, blob)
    followed = steady and blob[SMOOTH] and not (track[_UNSEEN] and _apart(track, blob))
    for axis in range(2):
        if steady and wait > 0:
            speed = _shared_shift(track, blob, axis) / wait
            weight = wait / min(second - track[_BORN], max(wait, _SPEED_SECONDS))
            track[_SPEED + axis] += weight * (speed - track[_SPEED + axis])
        if not followed:
            anchor[axis], anchor[axis + 2] = blob[axis], blob[axis + 2]
        shift = _shared_shift(anchor, blob, axis)
        track[_TRAVEL + axis] += shift
        anchor[axis] += shift
        anchor[axis + 2] += shift
    for edge in range(4):
        track[edge] = blob[edge]
    track[_SEEN], track[_UNSEEN] = second, 0


@inline
def _moved(rest: Tracks, blob: Table) -> bool:
    """Whether the blob's centre of mass and size have left `rest`. If so, they become it."""
    x, y, size = blob[SUM_X] / blob[AREA], blob[SUM_Y] / blob[AREA], np.sqrt(blob[AREA])
    moved = max(abs(x - rest[0]), abs(y - rest[1]), abs(size - rest[2]))
    if moved <= max(1.5, _SLACK * size):
        return False
    rest[0], rest[1], rest[2] = x, y, size
    return True


@kernel
def link(tracks: Tracks, blobs: Table, second: float, objects: int) -> tuple[Tracks, int]:
    """Fill in the columns from OBJECT on. Returns the live tracks and the count of objects."""
    track_of = match(tracks, blobs, second)
    after = np.zeros((len(tracks) + len(blobs), TRACK_COLUMNS))
    for number in range(len(blobs)):
        blob, track = blobs[number], after[number]
        if track_of[number] >= 0:
            _copy(tracks[track_of[number]], track)
            blob[SMOOTH] = _mismatch(track, blob, second) < _SMOOTH_MISMATCH
        else:
            for edge in range(4):
                track[edge] = track[_ANCHOR + edge] = blob[edge]
            track[_ID], track[_BORN], track[_SEEN] = objects, second, second
            objects += 1
        if blob[SMOOTH] or track_of[number] < 0:
            track[_SURE] = second
        _advance(track, blob, second)
        blob[MOVED] = _moved(track[_REST:], blob)
        blob[OBJECT] = track[_ID]
        blob[TRAVEL_X], blob[TRAVEL_Y] = track[_TRAVEL], track[_TRAVEL + 1]
    live = len(blobs)
    for number in range(len(tracks)):
        track = tracks[number]
        patience = min(COAST, track[_SURE] - track[_BORN])
        if second - track[_SURE] < patience and number not in track_of and live < 2 * MOST_BLOBS:
            _copy(track, after[live])
            after[live, _UNSEEN] = 1
            live += 1
    return after[:live], objects


@kernel
def follow(blobs: Table, starts: Table, seconds: Tracks, gaps: NDArray[np.bool_]) -> None:
    """Link each frame's blobs, which begin at its entry in `starts`. No track crosses a gap."""
    tracks, objects = np.zeros((0, TRACK_COLUMNS)), len(blobs[:0])
    for row in range(len(seconds)):
        if gaps[row]:
            tracks = tracks[:0]
        tracks, objects = link(tracks, blobs[starts[row] : starts[row + 1]], seconds[row], objects)


@inline
def _copy(source: Tracks, target: Tracks) -> None:
    """A slice assignment would take seconds to compile."""
    for column in range(TRACK_COLUMNS):
        target[column] = source[column]
