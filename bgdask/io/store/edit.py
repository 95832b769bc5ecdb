"""A change to a camera's index, made in memory. Only the days that it touches are read."""

import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from bgdask.io.archive.placed import NEW, PlacedSegment, Repeat
from bgdask.io.archive.spans import cut_spans
from bgdask.io.footage.recording import NS
from bgdask.io.store.bookkeeping import encode_document
from bgdask.io.store.days import DAY, Day, Head, Page
from bgdask.io.store.index import RecordingIndex
from bgdask.io.store.schema.index import PAGE


class Move(NamedTuple):
    """Rows of a new layout, which were `shift` rows earlier in the old."""

    rows: range
    shift: int


@dataclass(frozen=True)
class Edited:
    index: RecordingIndex
    moves: list[Move]
    changed: list[range]
    """Rows that are new, or whose frames or times are."""
    renamed: list[range]
    """Rows that are now read from another file."""


class IndexEdit:
    """Holds the placements of some consecutive days. Each keeps its old row, or is NEW."""

    def __init__(self, index: RecordingIndex) -> None:
        self.index, self._days = index, range(0)
        self.placements: list[PlacedSegment] = []
        self.repeats: list[Repeat] = []
        self.stale: list[int] = []
        """Old rows whose frames have been replaced by better ones."""

    def reach(self, first: int, last: int) -> None:
        """Take in the days of these numbers, and one more on each side."""
        first, stop = max(first - 1, 0), min(last + 2, len(self.index.head.days))
        held = self._days or range(first, first)
        if held.start <= first and stop <= held.stop:
            return
        self._days = range(min(first, held.start), max(stop, held.stop))
        before = [self.index.page(day) for day in range(self._days.start, held.start)]
        after = [self.index.page(day) for day in range(held.stop, self._days.stop)]
        pages = [*before, Page(self.placements, self.repeats), *after]
        self.placements = [placed for page in pages for placed in page.placements]
        self.repeats = [repeat for page in pages for repeat in page.repeats]

    def reach_all(self) -> None:
        self.reach(0, len(self.index.head.days))

    def at(self, row: int) -> PlacedSegment:
        """The placement that starts at an old row. This and `update` come before any is added."""
        return self.placements[self._place_of(row)]

    def update(self, row: int, change: Callable[[PlacedSegment], PlacedSegment]) -> None:
        """Change that placement, and the others of its segment."""
        segment, at = self.at(row).segment, self._place_of(row)
        near = range(len(self.placements)) if segment.rows != self.at(row).rows else [at]
        for place in near:
            if self.placements[place].segment.key == segment.key:
                self.placements[place] = change(self.placements[place])

    def _place_of(self, row: int) -> int:
        return bisect_right(self.placements, row, key=lambda placed: placed.row) - 1

    def finish(self, span_seconds: float) -> Edited:
        old, days = self.index, self.index.head.days
        row = first = old.first_rows[self._days.start]
        moves, changed, renamed = [Move(range(first), 0)], [], []
        for placed in self.placements:
            rows, row = range(row, row + placed.rows), row + placed.rows
            if placed.row == NEW:
                changed.append(rows)
                continue
            was, shift = old.timeline.placed_at(placed.row), rows.start - placed.row
            moves.append(Move(rows, shift))
            changed += [rows] if _is_retimed(placed, was) else []
            changed += [
                range(at + shift, at + shift + 1) for at in self.stale if at + shift in rows
            ]
            renamed += [rows] if placed.segment.key != was.segment.key else []
        rest = range(old.first_rows[self._days.stop], old.first_rows[-1])
        moves.append(Move(range(row, row + len(rest)), row - rest.start))

        pages = dict(self._pages())
        kept = {day.name for day in days}
        head = old.head._replace(days=[*days[: self._days.start], *pages, *days[self._days.stop :]])
        unsaved = {day.name: page for day, page in pages.items() if day.name not in kept}
        new = RecordingIndex(old.books, old.camera, head, unsaved)
        new.head = self._with_spans(new, range(first, row), span_seconds)
        return Edited(new, joined_moves(moves), changed, renamed)

    def _pages(self) -> Iterator[tuple[Day, Page]]:
        runs = groupby(_merged(self.placements), lambda placed: placed.start // DAY)
        pages = [Page(list(run), []) for _, run in runs]
        starts = [page.placements[0].start for page in pages]
        for repeat in self.repeats if pages else ():
            pages[max(bisect_right(starts, repeat.time) - 1, 0)].repeats.append(repeat)
        for start, page in zip(starts, pages, strict=True):
            name = f"{start // DAY}-{zlib.crc32(encode_document(PAGE.dump(page))):08x}"
            rows = sum(placed.rows for placed in page.placements)
            yield Day(name, start, len(page.placements), rows), page

    def _with_spans(self, new: RecordingIndex, rows: range, seconds: float) -> Head:
        """Count the rows again in each cell of the grid that the held days touch."""
        timeline, size, (_, cells, counts) = new.timeline, round(seconds * NS), new.head
        before, after = np.zeros((2, len(cells)), bool)
        if rows.start:
            before = cells < timeline.time_of(rows.start) // size
        if rows.stop < len(timeline):
            after = cells > timeline.time_of(rows.stop) // size
        bounds = range(int(counts[before].sum()), len(timeline) - int(counts[after].sum()))
        cut = [(cell, len(own)) for cell, own in cut_spans(timeline, bounds, seconds)]
        own_cells, own_counts = np.array(cut, np.int64).reshape(-1, 2).T
        return new.head._replace(
            cells=np.concatenate([cells[before], own_cells, cells[after]]),
            counts=np.concatenate([counts[before], own_counts, counts[after]]),
        )


def _is_retimed(placed: PlacedSegment, was: PlacedSegment) -> bool:
    """Footage without a clock is, by whatever goes before it. So may a file be that has grown."""
    if placed.segment.table == was.segment.table and placed.begin == was.begin:
        return False
    rows = np.arange(placed.row, placed.row + placed.rows)
    return not np.array_equal(placed.times(rows), was.times(rows))


def _merged(placements: list[PlacedSegment]) -> list[PlacedSegment]:
    """A file that has grown is one placement again."""
    merged: list[PlacedSegment] = []
    for placed in placements:
        last = merged[-1] if merged else None
        same = last and last.segment.key == placed.segment.key and last.begin == placed.begin
        if last and same and (last.skip + last.rows, last.pace) == (placed.skip, placed.pace):
            placed = merged.pop()._replace(rows=last.rows + placed.rows)
        merged.append(placed)
    return merged


def joined_moves(moves: list[Move]) -> list[Move]:
    joined: list[Move] = []
    for rows, shift in (move for move in moves if move.rows):
        if joined and joined[-1].shift == shift and joined[-1].rows.stop == rows.start:
            rows = range(joined.pop().rows.start, rows.stop)
        joined.append(Move(rows, shift))
    return joined
