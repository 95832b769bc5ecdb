"""Find the small second streams in which cameras record the same moments again."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from bgdask.io.archive import names
from bgdask.io.footage import view
from bgdask.io.footage.recording import NS, Segment

_STREAM = re.compile(
    r"(?<![a-z])(main|sub|extra|primary|secondary|second|hi|high|lo|low|[hsl]d|[hl]q|fluent|clear|"
    r"small|large|mobile)?(stream|res)?(?![a-z])|(?<=\*)p(?![a-z])|(?<=\*)x(?=\*)",
    re.I,
)
_ALIKE = 0.5
_SLACK = 2
"""Seconds by which two streams' files may start or end apart, as each waits for a keyframe."""


def covered(new: Iterable[Segment], others: Iterable[Segment]) -> Iterator[tuple[Segment, Segment]]:
    """Each new segment whose moments are all in sound, larger ones, and the first of those.

    They are named alike, but for words such as `main` and `sub`, and show the same view.
    """
    new, others = list(new), list(others)
    if len({segment.shape for segment in (*new, *others)}) < 2:
        return
    series = defaultdict(list)
    for segment in others:
        if not (segment.lost or segment.damage):
            series[_series(segment)].append(segment)
    streams = {key: _Streams(segments) for key, segments in series.items()}
    for segment in new:
        larger = streams.get(_series(segment))
        if larger and (main := larger.covering(segment)):
            yield segment, main


def _series(segment: Segment) -> tuple[object, ...]:
    """Without a clock, only the tracks of one file are known to be of one time."""
    if segment.clock is None:
        return (segment.source,)
    camera = names.identity(segment)
    if isinstance(camera, str):
        camera = _STREAM.sub("", camera).strip("_- ")
    elif camera and camera > 100:  # Hikvision's 101 and 102 are the streams of channel 1.
        camera //= 100
    return camera, *re.findall(r"[^\W_]+", _STREAM.sub("", names.family(segment.source)))


class _Streams:
    """Some segments by their time."""

    def __init__(self, segments: list[Segment]) -> None:
        self._segments = sorted(segments, key=_start)
        self._starts = np.array(list(map(_start, self._segments)))
        self._ends = np.maximum.accumulate(self._starts + [s.duration for s in self._segments])

    def covering(self, small: Segment) -> Segment | None:
        start, end = _start(small), _start(small) + small.duration
        slack, reached, first = min(_SLACK, small.duration / 4), start, None
        during = slice(self._ends.searchsorted(start, "right"), self._starts.searchsorted(end))
        for main in self._segments[during]:
            if _is_larger_twin(main, small) and _start(main) <= reached + slack:
                reached, first = max(reached, _start(main) + main.duration), first or main
        return first if reached >= end - slack else None


def _start(segment: Segment) -> float:
    """By the recorder's own clock, which its streams share."""
    return ((segment.clock or 0) - segment.correction) / NS + segment.start


def _is_larger_twin(main: Segment, small: Segment) -> bool:
    if np.prod(main.shape) <= np.prod(small.shape) or main.gaps:
        return False
    if not (main.view and small.view):
        return view.is_night(main.view) and view.is_night(small.view)
    if view.is_bare(main.view) and view.is_bare(small.view):
        return view.same_colours(main.view, small.view)
    one, other = view.vectors([main.view, small.view])
    return bool(one @ other > _ALIKE)
