"""Lay new segments on a camera's timeline, so that each moment is there once.

What is stored keeps its times. New footage goes before, between and after it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bgdask.io.archive.clockless import in_name_order
from bgdask.io.archive.doubts import by_clock, stated
from bgdask.io.archive.layer import Judge, Layer
from bgdask.io.archive.names import series_of
from bgdask.io.archive.placed import NEW, PlacedSegment, Repeat, interleaved
from bgdask.io.footage.recording import GAP_SECONDS, NS, Segment, SegmentKey


class Placing(NamedTuple):
    placements: list[PlacedSegment]
    """In order. Those that were stored have their old rows, and the others NEW."""
    repeats: list[Repeat]
    refused: list[Segment]
    """They find their time taken by other footage, and need another camera."""


def place(new: Iterable[Segment], judge: Judge, stored: Sequence[PlacedSegment] = ()) -> Placing:
    """Footage with a clock and footage without one never share a camera."""
    new, copies = _without_copies(list(new), {placed.segment.key for placed in stored})
    clocked = stored[-1].clocked if stored else any(each.clock is not None for each in new)
    ours = [each for each in new if (each.clock is not None) == clocked]
    if clocked:
        placing = _by_time(ours, judge, stored)
    else:
        placing = Placing(in_name_order(ours, stored), [], [])
    placing.refused.extend(each for each in new if (each.clock is not None) != clocked)
    for number, placed in enumerate(placing.placements):
        if same := copies.get(placed.segment.key):
            for copy in same:
                placed = placed.with_copy(copy)
            placing.placements[number] = placed
    placing.refused.extend(copy for each in [*placing.refused] for copy in copies.get(each.key, ()))
    for segment, note, time in [*placing.repeats]:
        placing.repeats.extend(Repeat(copy, note, time) for copy in copies.get(segment.key, ()))
    return placing


def _without_copies(
    segments: list[Segment], grown: set[SegmentKey]
) -> tuple[list[Segment], dict[SegmentKey, list[Segment]]]:
    """Set aside the copies of each, unless they have another clock.

    Equal files of one series without a clock are a still scene, and all stay.
    """
    same, copies = defaultdict(list), defaultdict(list)
    for segment in segments:
        same[segment.content or segment.digest, segment.first, segment.rows].append(segment)
    doubles = [group for group in same.values() if len(group) > 1]
    family = {segment.source: series_of(segment.source) for segment in segments if doubles}
    sizes = Counter(family.values())
    for group in doubles:
        group.sort(
            key=lambda s: (s.clock is None, -sizes[family[s.source]], len(s.source), s.source)
        )
        group.sort(key=lambda segment: segment.key not in grown)
        originals = {group[0].clock: group[0]}
        for each in group[1:]:
            if each.clock is None and family[each.source] != family[group[0].source]:
                copies[group[0].key].append(each)
            elif each.clock is not None and originals.setdefault(each.clock, each) is not each:
                copies[originals[each.clock].key].append(each)
    aside = {copy.key for group in copies.values() for copy in group}
    return [segment for segment in segments if segment.key not in aside], copies


def _by_time(new: list[Segment], judge: Judge, stored: Sequence[PlacedSegment]) -> Placing:
    folders = {placed.segment.source for placed in stored if placed.segment.images}
    layer, stills = Layer(judge, stored), []
    for claim, segment in by_clock(new):
        if segment.timed and segment.source in folders:
            stills.append(segment)
        else:
            layer.put(segment, claim)
    placements = [*layer.placements, *layer.waiting]
    for segment in stills:
        placements = _with_stills(placements, segment)
    for number, (before, placed) in enumerate(pairwise(placements), 1):
        if before.row == NEW and placed.row != NEW:
            placements[number] = placed._replace(gap=_is_gap(before, placed))
    return Placing(placements, layer.repeats, layer.refused)


def _with_stills(placements: list[PlacedSegment], segment: Segment) -> list[PlacedSegment]:
    """More images of a folder, each of which has its own time. They may fall among the others."""
    sibling = next(p for p in reversed(placements) if p.segment.source == segment.source)
    begin = sibling.begin + stated(segment) - stated(sibling.segment)
    if 0 <= sibling.last - begin < segment.precision * NS:  # Their names give the same time.
        begin = max(min(sibling.end, begin + round(segment.precision * NS)), sibling.last + 1000)
    new = PlacedSegment.whole(segment, begin)
    before = [placed for placed in placements if placed.last < new.start]
    after = [placed for placed in placements if placed.start > new.last]
    among = [*placements[len(before) : len(placements) - len(after)], new]
    parts = interleaved(among, lambda placed: placed.times(placed.row + np.arange(placed.rows)))
    if before and parts[0].row == NEW:
        parts[0] = parts[0]._replace(gap=_is_gap(before[-1], parts[0]))
    return [*before, *parts, *after]


def _is_gap(before: PlacedSegment, placed: PlacedSegment) -> bool:
    return placed.start - before.end >= max(GAP_SECONDS, placed.segment.period) * NS
