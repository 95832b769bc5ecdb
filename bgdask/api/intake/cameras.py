"""Give each new segment a camera, and a place in it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import count

from bgdask.api.intake.comparer import Comparer
from bgdask.api.intake.holdings import Holdings
from bgdask.io.archive import names
from bgdask.io.archive.cameras import group, title
from bgdask.io.archive.doubts import stated, without_counters
from bgdask.io.archive.placed import NEW, PlacedSegment, is_there
from bgdask.io.archive.placing import place
from bgdask.io.footage.recording import NS, Segment, SegmentKey
from bgdask.io.store.edit import IndexEdit
from bgdask.io.store.index import RecordingIndex
from bgdask.settings import Settings

_LOOKS_A_DAY, _NEIGHBOURS, _MOST_DAYS = 32, 8, 4


def by_view(
    holdings: Holdings, new: list[Segment], homes: Mapping[SegmentKey, str], settings: Settings
) -> dict[str, list[Segment]]:
    """New segments by the name of their view. Those in `homes` have a camera already."""
    stored = [(horizon.sample, name) for name, horizon in holdings.pruned.cameras.items()]
    if any(segment.key not in homes for segment in new):
        times = sorted(stated(segment) for segment in new if segment.clock is not None)
        stored += [
            (s, name)
            for name, camera in holdings.cameras.items()
            for s in _sample(camera.index, times)
        ]
    known = {
        key: names.view_of(name) for key, name in [*((s.key, n) for s, n in stored), *homes.items()]
    }
    everyone = {segment.key: segment for segment in [*(s for s, _ in stored), *new]}
    found, views = group(everyone.values(), settings, known), defaultdict(list)
    for segment in new:
        views[found[segment.key]].append(segment)
    return views


def titles_of(
    holdings: Holdings, new: Mapping[str, list[Segment]], settings: Settings
) -> dict[str, str]:
    """How each stored camera is shown, and each `new` one, given its segments."""
    titles = holdings.store.titles if holdings.store else {}
    for name in sorted(new.keys() - titles.keys()):
        view = names.view_of(name)
        typed = (
            titles[view] + name[len(view) :] if view in titles else title(name, new[name], settings)
        )
        titles[name] = name if typed in (*titles.values(), *titles, *new) else typed
    return titles


def _sample(index: RecordingIndex, times: list[int]) -> Iterator[Segment]:
    """A camera's looks through a few days, and what it was recording at `times`."""
    last = len(index.head.days) - 1
    some = times[:: len(times) // _MOST_DAYS + 1]
    for day in sorted({0, last // 2, last, *(max(index.day_by(time), 0) for time in some)}):
        placements = index.page(day).placements
        yield from (
            placed.segment for placed in placements[:: -(len(placements) // _LOOKS_A_DAY + 1)]
        )
    for time in some:
        number = max(index.timeline.number_by(time), 0)
        near = range(number, min(number + _NEIGHBOURS, len(index.timeline.placements)))
        yield from (index.timeline.placements[each].segment for each in near)


def add_to_view(
    holdings: Holdings,
    comparer: Comparer,
    view: str,
    new: list[Segment],
    homes: Mapping[SegmentKey, str],
) -> int:
    """What finds its time taken in one camera tries the next.

    Returns how many were too old to add.
    """
    too_old, waiting = 0, list[Segment]()
    for name in (names.overlap_camera(view, number) for number in count(1)):
        waiting += [s for s in new if homes.get(s.key, view) == name]
        new = [s for s in new if homes.get(s.key, view) != name]
        if not (waiting or new) or (holdings.store and name in holdings.store.broken):
            break
        pruned = holdings.pruned.period(name)
        old = {segment.key for segment in waiting if _ends_in(segment, pruned)}
        for segment in (each for each in waiting if each.key in old):
            holdings.pruned.bury(segment, clocked=True)
        too_old += len(old)
        waiting = [segment for segment in waiting if segment.key not in old]
        if waiting:
            waiting = _add(holdings.edit(name), comparer, waiting, pruned)
    return too_old


def _ends_in(segment: Segment, period: range) -> bool:
    last = stated(segment) + round((segment.duration - segment.period) * NS)
    return segment.clock is not None and last in period


def _add(edit: IndexEdit, comparer: Comparer, new: list[Segment], pruned: range) -> list[Segment]:
    """Returns those that are refused."""
    timeline = edit.index.timeline
    latest = [
        timeline.placements[n].segment for n in range(len(timeline.placements))[-_NEIGHBOURS:]
    ]
    as_indexed = {segment.key: segment for segment in new}
    new = without_counters([*latest, *new])[len(latest) :]
    if len(timeline) and not timeline.placements[-1].clocked:
        edit.reach_all()
    elif clocked := [segment for segment in new if segment.clock is not None]:
        start = min(map(stated, clocked))
        end = max(stated(s) + round((s.duration + s.repeat) * NS) for s in clocked)
        edit.reach(max(edit.index.day_by(start), 0), max(edit.index.day_by(end), 0))
    else:
        edit.reach(len(edit.index.head.days), len(edit.index.head.days))
    placing = comparer.settle(partial(place, new, comparer.judge(edit), edit.placements))
    kept = (_as_stored(placed, as_indexed, pruned) for placed in placing.placements)
    edit.placements = [placed for placed in kept if placed.rows]
    # A repeat that has been moved is found again, and its old path is of no more use.
    again = {repeat.segment.digest for repeat in placing.repeats}
    edit.repeats = [r for r in edit.repeats if r.segment.digest not in again or is_there(r.segment)]
    edit.repeats += placing.repeats
    return [as_indexed[segment.key] for segment in placing.refused]


def _as_stored(
    placed: PlacedSegment, as_indexed: Mapping[SegmentKey, Segment], pruned: range
) -> PlacedSegment:
    """Less any rows of a pruned time.

    A counter stays in its clock, to show later files for what they are.
    """
    if placed.row != NEW:
        return placed
    if not placed.clocked:
        return placed._replace(segment=as_indexed.get(placed.segment.key, placed.segment))
    return placed.part(placed.rows_before(pruned.stop) * (placed.last >= pruned.start), placed.rows)
