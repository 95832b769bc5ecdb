"""Correct a camera's clock, and say where it came from."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from bgdask.errors import UsageError
from bgdask.io.archive import names
from bgdask.io.archive.clock import EPOCH, YEARS, nanoseconds
from bgdask.io.archive.placed import PlacedSegment
from bgdask.io.footage.recording import NS, Segment
from bgdask.settings import offset_seconds
from bgdask.words import count

_ORIGINS = {"name": "names", "format": "--name-format", "metadata": "metadata", "exif": "Exif"}
_CLOCKS = range(*(nanoseconds(EPOCH.replace(year=year)) for year in (YEARS.start, YEARS.stop)))


def offsets(items: Iterable[str], titles: Mapping[str, str]) -> dict[str, int]:
    """Nanoseconds for each camera, given their names and titles. Its own offset counts first."""
    general, own = 0, {}
    for typed, _, text in (item.rpartition("=") for item in items):
        offset = round(offset_seconds(text) * NS)
        if not typed:
            general = offset
        elif name := names.resolved(typed, titles):
            own[name] = offset
    return {name: own.get(names.view_of(name), general) for name in titles}


def corrected(segment: Segment, offset: int) -> Segment:
    if segment.clock is None or offset == segment.correction:
        return segment
    clock = segment.clock - segment.correction + offset
    if clock not in _CLOCKS:
        raise UsageError(f"--clock-offset puts {segment.source} outside the years 1990 to 2099")
    return replace(segment, clock=clock, correction=offset)


def origin(placed: PlacedSegment) -> str:
    """Where its clock came from, in words."""
    segment = placed.segment
    if not placed.clocked:
        return "no clock"
    zone = f" in {segment.zone}" if segment.zone else ""
    offset = f", corrected by {segment.correction / NS:+.10g} s" if segment.correction else ""
    return f"clock from {_ORIGINS.get(segment.origin, 'names')}{zone}{offset}"


def origins(tally: Mapping[str, int]) -> str:
    """For a camera, given how many of its recordings have each `origin`."""
    each = (f"{text} ({count(n, 'recording')})" for text, n in Counter(tally).most_common())
    return "; ".join(each if len(tally) > 1 else tally)


def doubts(segments: Iterable[Segment]) -> dict[str, list[str]]:
    """For each reason why times may be wrong, the recordings that it holds for."""
    sources: dict[str, dict[str, None]] = defaultdict(dict)
    for segment in segments:
        for doubt in segment.doubt.splitlines():
            sources[doubt][segment.source] = None
    return {doubt: list(own) for doubt, own in sources.items()}


def doubt_lines(found: Mapping[str, list[str]]) -> list[str]:
    return [
        f"{first}{f' and {len(rest):,} more' if rest else ''}: {doubt}"
        for doubt, (first, *rest) in found.items()
    ]
