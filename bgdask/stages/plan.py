"""Which spans need work. Plans are lazy, and hold one camera in memory at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from bgdask.io.archive.discover import is_present
from bgdask.io.archive.spans import margins
from bgdask.io.archive.timeline import Timeline
from bgdask.io.store import Span, Store, StoredCamera
from bgdask.io.store.records import Mark, Pass
from bgdask.io.store.span import StoredSpan
from bgdask.io.store.state import State

Choice = Callable[[StoredCamera], Iterator[tuple[Span, Pass | None]]]
"""Gives the spans of a camera that need work, each with what a rebuild asks of it."""


class SpanTask(NamedTuple):
    stored: StoredSpan
    timeline: Timeline
    """The span and its margins."""
    start: int
    """The camera's row at which `timeline` starts."""
    rebuild: Pass | None = None
    checked: frozenset[str] = frozenset()
    """The recordings that this run found as they were indexed. One may have grown since."""
    suspect: bool = False
    """Whether it has crashed a worker."""

    @property
    def own(self) -> range:
        """The span's rows of `timeline`."""
        rows = self.stored.span.rows
        return range(rows.start - self.start, rows.stop - self.start)


@dataclass(frozen=True)
class Plan:
    store: Store
    choose: Choice
    checked: frozenset[str] = frozenset()

    def frames(self) -> int:
        cameras = self.store.each_camera()
        return sum(len(span.rows) for camera in cameras for span, _ in self.choose(camera))

    def __iter__(self) -> Iterator[SpanTask]:
        reach = widest_margins(self.store.state)
        for camera in self.store.each_camera():
            for span, rebuild in self.choose(camera):
                rows = camera.timeline.around(span.rows, *reach)
                timeline = camera.timeline.footage(rows).timeline
                checked = self.checked.intersection(camera.timeline.sources(rows))
                yield SpanTask(camera.stored(span), timeline, rows.start, rebuild, checked)


def widest_margins(state: State) -> tuple[float, float]:
    before, after = zip(*(margins(r.settings) for r in state.recipes.values()), strict=True)
    return max(before), max(after)


def unfinished(camera: StoredCamera) -> Iterator[tuple[Span, None]]:
    """Spans that are not done, and those done without a recording that has since come back."""
    for span in camera.spans:
        if not span.done or (
            span.mark is Mark.DONE_WITH_FAULTS and _has_regained_footage(camera, span)
        ):
            yield span, None


def _has_regained_footage(camera: StoredCamera, span: Span) -> bool:
    return any(is_present(*recording) for recording in camera.record(span).absent.items())
