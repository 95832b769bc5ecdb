"""Lay segments that have no clock end to end, in the order of their names."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from bgdask.io.archive import names
from bgdask.io.archive.placed import (
    NEW,
    PlacedSegment,
    interleaved,
    of_one_recording,
    rest_of,
)
from bgdask.io.archive.series import image_names
from bgdask.io.footage.recording import GAP_SECONDS, NS, Segment


def in_name_order(new: list[Segment], stored: Sequence[PlacedSegment]) -> list[PlacedSegment]:
    return _end_to_end(_by_name(new, stored))


def _by_name(new: list[Segment], stored: Sequence[PlacedSegment]) -> list[PlacedSegment]:
    """In natural order. What has replaced an older file under its name comes after all else."""

    def order(placed: PlacedSegment) -> Any:
        return names.natural(placed.segment.source), placed.segment.first, placed.skip

    by_source = defaultdict(list)
    for placed in stored:
        by_source[placed.segment.source].append(placed)
    among, after = list[PlacedSegment](), list[PlacedSegment]()
    for segment in new:
        earlier = by_source[segment.source]
        replaces = earlier and not any(of_one_recording(p.segment, segment) for p in earlier)
        (after if replaces else among).append(rest_of(segment, earlier))
    merged = [*heapq.merge(stored, sorted(among, key=order), key=order), *sorted(after, key=order)]
    runs = groupby(merged, lambda placed: placed.segment.source)
    return [placed for _, run in runs for placed in _by_image_name(list(run))]


def _by_image_name(run: list[PlacedSegment]) -> list[PlacedSegment]:
    """An image that comes late goes where its number says, unless numbers are used again."""

    def keys(placed: PlacedSegment) -> list[str]:
        own = image_names(placed.segment)[placed.skip : placed.skip + placed.rows]
        return [names.natural(name)[0] for name in own]

    if {placed.row == NEW for placed in run if placed.segment.images} != {True, False}:
        return run
    distinct = {key for placed in run for key in keys(placed)}
    return interleaved(run, keys) if len(distinct) == sum(placed.rows for placed in run) else run


def _end_to_end(placements: list[PlacedSegment]) -> list[PlacedSegment]:
    """Footage without a clock has no times to keep, so what is stored may move along."""
    first = next((n for n, placed in enumerate(placements) if placed.row == NEW), len(placements))
    laid = placements[:first]
    # The end is kept as a start and a sum, so that rounding does not build up along a run.
    anchor, elapsed = laid[-1].end if laid else 0, 0.0
    for placed in placements[first:]:
        segment, away = placed.segment, 0.0
        last = laid[-1].segment if laid else None
        if last and of_one_recording(last, segment) and not (placed.skip or segment.images):
            away = max(segment.start - last.start - last.duration, 0)  # Its size was another.
        begin = anchor + round((elapsed + away) * NS) - int(segment.offsets(placed.skip))
        laid.append(placed._replace(begin=begin, gap=away >= GAP_SECONDS))
        is_whole = placed.rows == segment.rows
        elapsed += away + (segment.duration if is_whole else (placed.end - placed.start) / NS)
    return laid
