"""Leave out the sub-streams whose moments a main stream holds, be it new or stored."""

import math
from collections.abc import Iterator

from bgdask.api.intake.holdings import Holdings
from bgdask.io.archive.doubts import stated
from bgdask.io.archive.placed import Repeat
from bgdask.io.archive.substreams import covered
from bgdask.io.footage.recording import NS, Segment, SegmentKey
from bgdask.io.store.edit import IndexEdit

Pairs = list[tuple[Segment, Segment]]
"""Sub-streams, each with a segment of its main stream."""


def find(holdings: Holdings, new: list[Segment]) -> Pairs:
    stored = {segment.key: segment for segment in _larger_at_the_time(holdings, new)}
    return list(covered(new, [*new, *stored.values()]))


def _larger_at_the_time(holdings: Holdings, new: list[Segment]) -> Iterator[Segment]:
    clocked = sorted((segment for segment in new if segment.clock is not None), key=stated)
    for camera in holdings.cameras.values():
        timeline, area = camera.timeline, math.prod(camera.shape)
        for small in (segment for segment in clocked if math.prod(segment.shape) < area):
            start = stated(small) - small.correction + timeline.placements[-1].segment.correction
            rows = range(*map(timeline.row_at, (start, start + round(small.duration * NS))))
            yield from (placed.segment for placed in timeline.parts(rows)) if rows else ()


def leave_out(holdings: Holdings, pairs: Pairs) -> None:
    """Note each beside its main stream, which has been placed, so that it is not read again."""
    for camera, day, _ in (e for _, main in pairs for e in holdings.by_source.get(main.source, ())):
        holdings.edit(camera).reach(day, day)
    places: dict[SegmentKey, tuple[IndexEdit, int]] = {}
    for edit in holdings.edits.values() if pairs else ():
        places |= {repeat.segment.key: (edit, repeat.time) for repeat in edit.repeats}
        for placed in edit.placements:
            places |= {each.key: (edit, placed.start) for each in (placed.segment, *placed.copies)}
    for small, main in pairs:
        if main.key in places:
            edit, time = places[main.key]
            edit.repeats.append(Repeat(small, f"a sub-stream of {main.source}", time))
        else:  # Its time has been pruned.
            holdings.pruned.bury(small, clocked=True)
