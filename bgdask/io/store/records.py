"""A span's record for one stage: what made it, from what, and what went wrong.

Rows in a record count from the span's first, so it stays true when other rows come or go.
"""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache
from typing import Any, NamedTuple

from numpy.typing import NDArray

from bgdask.io.footage.frames import Box
from bgdask.io.store import paths

MASKS, OBJECTS = "masks", "objects"
"""The names of the stages that every store has."""

Tables = dict[str, NDArray[Any]]


class Span(NamedTuple):
    number: int
    cell: int
    """Its place on the grid of wall-clock time."""
    rows: range

    def part(self, dim: str) -> range:
        """Its rows of an array whose first dimension is `time` or `span`."""
        return {"time": self.rows, "span": range(self.number, self.number + 1)}[dim]


class Mark(StrEnum):
    DONE = "done"
    DONE_WITH_FAULTS = "faults"
    """Some of its footage was damaged or absent, or some of its results are destroyed."""
    REDO = "redo"
    """Its input has changed since, or its results were found damaged."""


class Progress(NamedTuple):
    """What a record's file name says, so that one listing tells how far a stage has got."""

    version: int
    """Of the stage's method."""
    mark: Mark

    @property
    def done(self) -> bool:
        return self.mark is not Mark.REDO

    def key(self, camera: str, stage: str, cell: int) -> str:
        return f"{paths.records(camera, stage)}/{cell}.v{self.version}.{self.mark}"

    @staticmethod
    @cache
    def parse(ending: str) -> "Progress | None":
        version, _, mark = ending.removeprefix("v").partition(".")
        return Progress(int(version), Mark(mark)) if version.isdigit() and mark in [*Mark] else None


class Pass(NamedTuple):
    """One application of a recipe, to all of a span or to a part."""

    recipe: str
    region: Box | None = None
    period: tuple[int, int] | None = None
    """Nanoseconds on the camera's timeline."""

    @property
    def is_whole(self) -> bool:
        return self.region is None and self.period is None


class Fault(NamedTuple):
    """What is wrong with one recording's frames in one span."""

    lost: int
    concealed: int
    reason: str


@dataclass
class Record:
    version: int
    """Of the stage's method."""
    input: int | None = None
    """A checksum of what the stage read. Format 1 kept none."""
    made: list[Pass] = field(default_factory=list)
    """In order: each overwrote its part of the results of those before."""
    job: str = ""
    """The rebuild that wrote this, if one did."""
    checksums: dict[str, int] = field(default_factory=dict)
    """Of its part of each variable and table."""
    lost: list[tuple[int, int]] = field(default_factory=list)
    """Runs of rows that read 255."""
    faults: dict[str, Fault] = field(default_factory=dict)
    absent: list[str] = field(default_factory=list)
    """Recordings in the span or its margins that were gone."""
    frozen: int = 0
    """Rows that could no longer be read, and kept their earlier masks."""
    damaged: list[str] = field(default_factory=list)
    """Variables that were damaged in the store, and have not been made again."""
    tables: Tables = field(default_factory=dict)
    """Measures that are for bgdask's own use."""

    @property
    def progress(self) -> Progress:
        has_faults = self.faults or self.absent or self.damaged
        return Progress(self.version, Mark.DONE_WITH_FAULTS if has_faults else Mark.DONE)
