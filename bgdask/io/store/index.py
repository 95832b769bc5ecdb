"""The recordings that a camera's rows stand for. A day's are read only when they are needed."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from bgdask.io.archive.placed import PlacedSegment, numbered
from bgdask.io.archive.spans import SPARSE_REACH, Margins
from bgdask.io.archive.timeline import Stretch, Timeline, joined
from bgdask.io.store import paths
from bgdask.io.store.bookkeeping import Bookkeeping, Lost
from bgdask.io.store.days import Catalog, Head, Page
from bgdask.io.store.records import Span
from bgdask.io.store.schema.index import CATALOG, HEAD, PAGE
from bgdask.io.store.transaction import requesting

_DAYS_IN_MEMORY = 64
NO_DAYS = Head([], np.zeros(0, np.int64), np.zeros(0, np.int64))


class RecordingIndex:
    def __init__(
        self, books: Bookkeeping, camera: str, head: Head, unsaved: Mapping[str, Page] | None = None
    ) -> None:
        """`unsaved` has those of the head's pages that are not in the store yet."""
        self.books, self.camera, self.head, self.unsaved = books, camera, head, unsaved or {}
        self.first_rows = [0, *accumulate(day.rows for day in head.days)]
        self.page = lru_cache(_DAYS_IN_MEMORY)(self._read_page)

    @classmethod
    def read(cls, books: Bookkeeping, camera: str) -> "RecordingIndex":
        return cls(books, camera, HEAD.load(books.document(paths.index(camera))))

    def keys(self) -> list[str]:
        """Of the days' documents."""
        return [self.key(day.name, kind) for day in self.head.days for kind in ("page", "catalog")]

    def key(self, day: str, kind: str) -> str:
        return f"{paths.days(self.camera)}/{day}.{kind}"

    def check(self) -> None:
        """Raise Lost now if a day's document is missing, and not in the middle of a job."""
        folder = paths.days(self.camera)
        there = {f"{folder}/{name.removesuffix('.spare')}" for name in self.books.names(folder)}
        for key in set(self.keys()) - there:
            raise Lost(f"{self.books.root / key} and its spare are missing")

    def _read_page(self, number: int) -> Page:
        """With the camera's own numbers for its rows."""
        name = self.head.days[number].name
        page = self.unsaved.get(name) or PAGE.load(self.books.document(self.key(name, "page")))
        return page._replace(placements=list(numbered(page.placements, self.first_rows[number])))

    def documents(self) -> Iterator[tuple[str, Any]]:
        """The keys and contents of the days that are not in the store yet."""
        for name, page in self.unsaved.items():
            yield self.key(name, "page"), PAGE.dump(page)
            yield self.key(name, "catalog"), CATALOG.dump(Catalog.of(page))

    @cached_property
    def catalogs(self) -> list[Catalog]:
        def read(name: str) -> Catalog:
            if name in self.unsaved:
                return Catalog.of(self.unsaved[name])
            return CATALOG.load(self.books.document(self.key(name, "catalog")))

        return list(requesting(self.books.root, read, [day.name for day in self.head.days]))

    def day_by(self, time: int) -> int:
        """The last day that has begun by a time, or -1."""
        return bisect_right(self.head.days, time, key=lambda day: day.start) - 1

    @cached_property
    def timeline(self) -> Timeline:
        return _PagedTimeline(self)

    @cached_property
    def spans(self) -> list[Span]:
        edges = [0, *self.head.counts.cumsum().tolist()]
        cells, rows = self.head.cells.tolist(), map(range, edges, edges[1:])
        return list(map(Span, range(len(cells)), cells, rows))

    def spans_in(self, rows: range) -> list[Span]:
        first = bisect_right(self.spans, rows.start, key=lambda span: span.rows.stop)
        last = bisect_left(self.spans, rows.stop, key=lambda span: span.rows.start)
        return self.spans[first:last] if rows else []

    def spans_reaching(self, rows: range, margins: Margins) -> Iterator[Span]:
        """Those that hold some of `rows`, or have them in their margins."""
        near = self.timeline.around(rows, *reversed(margins))
        for span in self.spans_in(range(near.start - SPARSE_REACH, near.stop + SPARSE_REACH)):
            own = self.timeline.around(span.rows, *margins)
            if own.start < rows.stop and rows.start < own.stop:
                yield span


class _Placements(Sequence[PlacedSegment]):
    def __init__(self, index: RecordingIndex) -> None:
        self._index = index
        self.firsts = [0, *accumulate(day.placements for day in index.head.days)]

    def __len__(self) -> int:
        return self.firsts[-1]

    def __getitem__(self, number: Any) -> Any:
        number = range(len(self))[number]
        day = bisect_right(self.firsts, number) - 1
        return self._index.page(day).placements[number - self.firsts[day]]


class _PagedTimeline(Timeline):
    """The head says which day to look in."""

    placements: _Placements

    def __init__(self, index: RecordingIndex) -> None:
        self._index, self.placements = index, _Placements(index)

    def __len__(self) -> int:
        return self._index.first_rows[-1]

    def number_at(self, row: int) -> int:
        day = bisect_right(self._index.first_rows, min(row, len(self) - 1)) - 1
        return self._number_in(day, row, lambda placed: placed.row)

    def number_by(self, time: int) -> int:
        return self._number_in(self._index.day_by(time), time, lambda placed: placed.start)

    def _number_in(self, day: int, value: int, key: Any) -> int:
        if day < 0:
            return -1
        own = self._index.page(day).placements
        return self.placements.firsts[day] + bisect_right(own, value, key=key) - 1

    def stretches(self) -> list[Stretch]:
        def parts() -> Iterator[tuple[bool, Stretch]]:
            for first, catalog in zip(self._index.first_rows, self._index.catalogs, strict=False):
                for part in catalog.stretches:
                    yield catalog.gap or part.row > 0, part._replace(row=first + part.row)

        return joined(parts())
