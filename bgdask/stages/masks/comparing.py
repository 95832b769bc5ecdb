"""Whether a new file shows moments that are stored. Masks can tell when the old pictures are gone.

The file's masks are made, and the two sets are compared by how they change in the cells of a grid.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from bgdask.io.archive.layer import Overlap
from bgdask.io.archive.overlaps import nearest
from bgdask.io.archive.placed import PlacedSegment
from bgdask.io.archive.reader import FrameReader
from bgdask.io.archive.regions import ignored
from bgdask.io.archive.spans import cut_spans
from bgdask.io.archive.timeline import Timeline
from bgdask.io.files.location import Location
from bgdask.io.footage.frames import FOREGROUND, UNPROCESSED
from bgdask.io.footage.recording import NS, Segment
from bgdask.io.store import variables
from bgdask.io.store.array_reader import ArrayReader
from bgdask.io.store.state import Recipe
from bgdask.models.classifier import Classifier
from bgdask.stages.masks.subtract import Subtraction

_CELLS, _SAMPLES = 48, 4
"""Cells along the longer side, and the pixels that are looked at along each side of a cell."""
_CHANGE_SECONDS, _LASTING_SECONDS = 0.25, 1
_LEAST_CHANGE = _SAMPLES**2 // 2
_AGREEMENT, _NAMESAKES_AGREEMENT = 0.5, 0.25
"""The share of all change that must come at the same time and place."""
_ROWS_TO_ALIGN = 1000


class StoredMasks(NamedTuple):
    """Those of one of an overlap's two segments."""

    folder: Location
    placements: list[PlacedSegment]
    recipe: Recipe


class _Grids(NamedTuple):
    seconds: NDArray[np.float64]
    cells: NDArray[np.uint8]
    """How many of each cell's samples are foreground. UNPROCESSED for a frame without a mask."""

    @property
    def known(self) -> NDArray[np.bool_]:
        return self.cells[:, 0, 0] != UNPROCESSED

    def rows_in(self, seconds: float) -> int:
        period = float(np.median(np.diff(self.seconds))) if len(self.seconds) > 1 else 1
        return max(1, round(seconds / period))

    def change(self) -> NDArray[np.uint8]:
        earlier = (np.arange(len(self.cells)) - self.rows_in(_CHANGE_SECONDS)).clip(0)
        now, then = self.cells, self.cells[earlier]
        both = (self.known & self.known[earlier])[:, None, None]
        return (np.maximum(now, then) - np.minimum(now, then)) * both

    def lasts(self, change: NDArray[np.uint8]) -> bool:
        """Whether some of its change is that of a mover, and not a flicker."""
        length, changing = (
            max(2, self.rows_in(_LASTING_SECONDS)),
            change.sum((1, 2)) >= _LEAST_CHANGE,
        )
        return bool(np.convolve(changing, np.ones(length)).max() >= 0.8 * length)


def lag_by_masks(overlap: Overlap, stored: StoredMasks) -> float | None:
    """As `true_lag`. Nothing may move in the new file where the stored masks have nothing."""
    is_first = stored.placements[0].segment.key == overlap.one.key
    new, lead = (overlap.other, overlap.lag) if is_first else (overlap.one, -overlap.lag)
    old = _stored_grids(stored, lead - overlap.slack, lead + new.duration + overlap.slack)
    if not old.known.any():
        return None
    reach = 2 * old.rows_in(overlap.slack) + 1
    allowed = ndimage.maximum_filter(old.cells, (reach, 3, 3)) > 0
    made: list[_Grids] = []
    for grids in _new_grids(new, stored, old.seconds[0] - lead, old.seconds[-1] - lead):
        if grids.lasts(grids.change() * ~allowed[nearest(old.seconds, grids.seconds + lead)]):
            return None
        made.append(grids)
    if not made:
        return None
    lead_found = _aligned(old, _Grids(*map(np.concatenate, zip(*made, strict=True))), lead, overlap)
    return None if lead_found is None else lead_found if is_first else -lead_found


def _aligned(old: _Grids, new: _Grids, lead: float, overlap: Overlap) -> float | None:
    """The lead at which they agree best, if they agree well."""
    theirs, ours = old.change(), new.change()
    if not (old.lasts(theirs) or new.lasts(ours)):
        return lead if overlap.is_namesake and new.known.any() else None
    # A change of rate may also delay the frames a little, so they can come before the old ones.
    near = old.seconds - new.seconds[0]
    near = np.append(near, 2 * near[0] - near)
    leads = sorted(
        {lead, *near[abs(near - lead) <= overlap.slack].tolist()}, key=lambda x: abs(x - lead)
    )
    busy = (
        ours.sum((1, 2), np.int64)
        + theirs.sum((1, 2), np.int64)[nearest(old.seconds, new.seconds + lead)]
    )
    rows = np.flatnonzero((busy > 0) & new.known)
    rows = rows[:: len(rows) // _ROWS_TO_ALIGN + 1]

    def agreement(lead: float) -> float:
        twins = nearest(old.seconds, new.seconds[rows] + lead)
        one, other = ours[rows][old.known[twins]], theirs[twins][old.known[twins]]
        return float(2 * np.minimum(one, other).sum() / max(one.sum() + other.sum(), 1))

    best = max(leads, key=agreement)
    return (
        best
        if agreement(best) >= (_NAMESAKES_AGREEMENT if overlap.is_namesake else _AGREEMENT)
        else None
    )


def _grid(mask: NDArray[np.uint8]) -> NDArray[np.uint8]:
    step = max(1, max(mask.shape) // (_CELLS * _SAMPLES))
    samples = mask[::step, ::step] == FOREGROUND
    down, across = (np.arange(0, side, _SAMPLES) for side in samples.shape)
    cells = np.add.reduceat(np.add.reduceat(samples, down, 0, np.uint8), across, 1, np.uint8)
    return np.full_like(cells, UNPROCESSED) if mask[0, 0] == UNPROCESSED else cells


def _stored_grids(stored: StoredMasks, start: float, end: float) -> _Grids:
    """Between two times in the stored segment."""
    array = variables.mask(stored.placements[0].segment.shape)
    seconds, cells = [], []
    for placed in stored.placements:
        own = placed.segment.offsets(placed.skip + np.arange(placed.rows)) / NS
        first, stop = own.searchsorted([start, end]).tolist()
        seconds += own[first:stop].tolist()
        for block in ArrayReader(stored.folder, array).blocks(
            range(placed.row + first, placed.row + stop)
        ):
            cells += [_grid(array.decode(chunks)) for chunks in array.without_damage(block)]
    return _Grids(np.array(seconds), np.array(cells) if cells else np.zeros((0, 1, 1), np.uint8))


def _new_grids(segment: Segment, stored: StoredMasks, start: float, end: float) -> Iterator[_Grids]:
    """Between two times in a new segment, a span at a time."""
    timeline, settings = Timeline([PlacedSegment.whole(segment)]), stored.recipe.settings
    footage, classifier = FrameReader(timeline), Classifier.from_json(stored.recipe.classifier)
    left_out = ignored(settings.ignore, stored.folder.name, segment.shape)
    wanted = np.uint8(255) if left_out is None else np.where(left_out, 0, 255).astype(np.uint8)
    half = segment.period / 2
    bounds = range(*(timeline.row_at(round(second * NS)) for second in (start - half, end + half)))
    for _, rows in cut_spans(timeline, bounds):
        batches = Subtraction(footage, rows, settings, classifier)
        cells = [
            _grid(mask if mask[0, 0] == UNPROCESSED else mask & wanted)
            for _, masks in batches
            for mask in masks
        ]
        yield _Grids(footage.seconds[rows.start : rows.stop], np.array(cells))
