"""The parts of a camera's index: a small head, and two documents for each day."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bgdask.io.archive import corrections
from bgdask.io.archive.placed import PlacedSegment, Repeat
from bgdask.io.archive.series import images_of
from bgdask.io.archive.timeline import Stretch, Timeline
from bgdask.io.footage.recording import NS, Segment

DAY = 86400 * NS


class Day(NamedTuple):
    """What the head says of the segments that start on one day."""

    name: str
    """Of its documents. It changes with their content, so the head alone commits a change."""
    start: int
    """The time of its first row."""
    placements: int
    rows: int


class Head(NamedTuple):
    days: list[Day]
    cells: NDArray[np.int64]
    """Of each span, its place on the grid of time."""
    counts: NDArray[np.int64]
    """Of each span, its number of rows."""


class Page(NamedTuple):
    """All that is known of a day's segments."""

    placements: list[PlacedSegment]
    repeats: list[Repeat]


class File(NamedTuple):
    """What a run and `status` need to know of one segment of one file."""

    source: str
    fingerprint: str
    row: int
    """The first that it holds, counted from the day's first. -1 for a repeat."""
    rows: int
    digest: int
    clue: int
    """A checksum that survives its being remuxed, added to, or deleted from."""
    note: str
    """Why some or all of its frames are left out."""
    damage: str


class Catalog(NamedTuple):
    """The part of a page that is read for every day."""

    files: list[File]
    stretches: list[Stretch]
    gap: bool
    """Whether footage is missing before the first."""
    clocks: dict[str, int]
    """How many of the recordings have their clock from each origin."""
    doubts: dict[str, list[str]]
    """For each reason why times may be wrong, the recordings."""

    @classmethod
    def of(cls, page: Page) -> "Catalog":
        timeline, files = Timeline(page.placements), []
        for placed in timeline.placements:
            note = f"a copy of {placed.segment.source}"
            files.append(_file(placed.segment, placed.row, placed.rows, ""))
            files += [_file(copy, placed.row, 0, note) for copy in placed.copies]
        files += [_file(segment, -1, 0, note) for segment, note, _ in page.repeats]
        origins = {p.segment.source: corrections.origin(p) for p in page.placements}
        doubts = corrections.doubts(placed.segment for placed in page.placements)
        clocks = dict(Counter(origins.values()))
        return cls(files, timeline.stretches(), page.placements[0].gap, clocks, doubts)


def clock_of(catalogs: list[Catalog]) -> str:
    """Where a camera's clock came from, in words."""
    return corrections.origins(sum((Counter(each.clocks) for each in catalogs), Counter()))


def doubts_of(catalogs: list[Catalog]) -> list[str]:
    """A line for each reason why some of a camera's times may be wrong."""
    sources: dict[str, list[str]] = {}
    for doubt, own in (pair for each in catalogs for pair in each.doubts.items()):
        sources.setdefault(doubt, []).extend(own)
    return corrections.doubt_lines(sources)


def _file(segment: Segment, row: int, rows: int, note: str) -> File:
    clue = segment.content.first if segment.content else 0
    if segment.images:
        last = images_of(segment)[-1]
        clue = last.fingerprint if last.digest is None else last.digest
    return File(
        segment.source, segment.fingerprint, row, rows, segment.digest, clue, note, segment.damage
    )
