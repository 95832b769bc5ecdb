"""What other files show about a file's clock: that it is a counter, or an hour's second pass."""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, starmap
from operator import attrgetter
from typing import Any

from bgdask.io.archive import names
from bgdask.io.footage.recording import NS, Segment


def stated(segment: Segment) -> int:
    """When its clock says that it starts."""
    return (segment.clock or 0) + round(segment.start * NS)


def without_counters(segments: list[Segment]) -> list[Segment]:
    """Take the clocks from a series whose files last far longer than their clocks lie apart.

    In 20240131_000012 the last digits may be a counter, and metadata may tell when a tool wrote
    the file. Only the other files can show that.
    """
    starts = [
        segment
        for segment in segments
        if segment.clock is not None
        and segment.timed
        and not segment.first
        and segment.origin != "format"
    ]
    distinct = {segment.clock: segment for segment in sorted(starts, key=attrgetter("source"))}
    named = sorted(distinct.values(), key=attrgetter("clock"))
    if not any(starmap(_counts_on, pairwise(named))):
        return segments
    family = {segment.source: names.family(segment.source) for segment in segments}
    series = defaultdict(list)
    for segment in named:
        series[family[segment.source]].append(segment)
    counted = {
        key
        for key, own in series.items()
        if len(own) > 1 and 3 * sum(starmap(_counts_on, pairwise(own))) > 2 * (len(own) - 1)
    }
    unset: dict[str, Any] = {"clock": None, "origin": ""}
    return [
        replace(segment, **unset) if family[segment.source] in counted else segment
        for segment in segments
    ]


def _counts_on(one: Segment, other: Segment) -> bool:
    step = ((other.clock or 0) - (one.clock or 0)) / NS
    may_skip = one.origin == "metadata" or re.search(r"(?<!\d)00\d\d", _name(one))
    reach = max(1, one.duration / 5) if may_skip else 1
    return one.duration >= 1.5 and 0 < step <= reach and not one.repeat


def by_clock(segments: list[Segment]) -> Iterator[tuple[int, Segment]]:
    """By stated start. Of two files that claim one repeated local time, one goes to its return."""
    queue = [
        (
            stated(segment),
            names.natural(segment.source),
            segment.first,
            0,
            segment,
        )
        for segment in segments
    ]
    heapq.heapify(queue)
    end, digest = 0, None
    while queue:
        claim = queue[0][0]
        tied = []
        while queue and queue[0][0] == claim:
            tied.append(heapq.heappop(queue))
        if len(tied) > 1 and not all(in_turn(tied[0][4], each[4]) for each in tied[1:]):
            tied.sort(key=lambda each: (each[4].lost - each[4].rows, len(each[4].source)))
        for _, name, first, moved, segment in tied:
            if segment.repeat and not moved and end - claim > 2 * NS and segment.digest != digest:
                heapq.heappush(queue, (claim + segment.repeat * NS, name, first, 1, segment))
            else:
                end, digest = max(end, claim + round(segment.duration * NS)), segment.digest
                yield claim, segment


def in_turn(one: Segment, other: Segment) -> bool:
    """Whether two segments with one clock are numbered parts of a recording that began then."""
    numbered_alike = len({re.sub(r"\d+", "", _name(segment)) for segment in (one, other)}) == 1
    return one.digest != other.digest and _name(one) != _name(other) and numbered_alike


def _name(segment: Segment) -> str:
    return segment.source.rpartition("/")[2]
