"""What every stage is given and gives back. A stage works on one span, and knows no Dask."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from bgdask.io.archive.spans import Margins
from bgdask.io.archive.timeline import Timeline
from bgdask.io.store.arrays import StoredArray
from bgdask.io.store.records import Pass
from bgdask.io.store.span import StoredSpan
from bgdask.io.store.staged import StagedSpan
from bgdask.io.store.state import Recipe, State
from bgdask.settings import Settings
from bgdask.tasks import Parallel, serial


@dataclass(frozen=True)
class Stage:
    name: str
    version: int
    """Of its method. Raise it when the same input would give other results."""
    process: Callable[["SpanJob", "Broadcast"], "Processed"]
    reads: str | None = None
    """The stage whose results are its input, or None for the footage."""
    margins: Callable[[State], Margins] = lambda _: (0, 0)
    """How far beyond its span it reads that input."""
    variables: Callable[[tuple[int, int], Settings], list[StoredArray]] = lambda *_: []
    """The arrays that it writes, for a camera of some frame size."""
    working_bytes: Callable[[tuple[int, int]], int] = lambda _: 0


class SpanJob(NamedTuple):
    """One stage's work on one span."""

    stage: Stage
    stored: StoredSpan
    timeline: Timeline
    """The span and its margins."""
    start: int
    """The camera's row at which `timeline` starts."""
    inputs: tuple[StoredSpan, ...] = ()
    """Those spans of `timeline` that the stage before has done."""
    rebuild: Pass | None = None
    barred: Mapping[str, str] = {}
    """The recordings that crash the decoder, each with how."""

    @property
    def own(self) -> range:
        """The span's rows of `timeline`."""
        rows = self.stored.span.rows
        return range(rows.start - self.start, rows.stop - self.start)

    def staging(self) -> StagedSpan:
        return StagedSpan(self.stored.root, self.stored.camera, self.stored.span, self.stage.name)


@dataclass(frozen=True)
class Broadcast:
    """What is broadcast to all the spans of a command, and what their node adds to it."""

    recipes: dict[str, Recipe]
    current: str
    tile: int | None = None
    rebuild: str = ""
    """Names the rebuild, so that one that is interrupted can go on where it stopped."""
    parallel: Parallel = serial
    advance: Callable[[float], None] = lambda _: None


@dataclass(frozen=True)
class Processed:
    staged: StagedSpan | None
    """None if the span is best left as it is."""
    frozen: Counter[str] = field(default_factory=Counter)
    """For each recording that can no longer be read, the rows that kept their masks."""
