"""A span's record: what made it, what went wrong in it, its checksums and its summary.

Rows in a record count from the span's first, so it stays true when late footage moves the span.
"""

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import NDArray

from bgdask.io.footage.frames import Box
from bgdask.io.store import paths
from bgdask.io.store.arrays import decode_chunk, encode_chunk

Tables = dict[str, NDArray[Any]]


class Mark(StrEnum):
    """The end of a record's file name. One listing tells how far a camera has got."""

    DONE = "done"
    DONE_WITH_FAULTS = "noted"
    """Done, but some of its footage was damaged or absent."""
    REDO = "redo"
    """Its footage has changed since, or `verify` found its results damaged."""


class Span(NamedTuple):
    number: int
    cell: int
    """Its place on the grid of wall-clock time."""
    rows: range
    mark: Mark | None

    @property
    def done(self) -> bool:
        return self.mark in (Mark.DONE, Mark.DONE_WITH_FAULTS)

    def part(self, dim: str) -> range:
        """Its rows of an array whose first dimension is `time` or `span`."""
        return {"time": self.rows, "span": range(self.number, self.number + 1)}[dim]

    def key(self, camera: str, mark: Mark | None = None) -> str:
        return f"{paths.records(camera)}/{self.cell}.{mark or self.mark}"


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
    made: list[Pass] = field(default_factory=list)
    """In order: each overwrote its part of the results of those before."""
    job: str = ""
    """The rebuild that wrote this, if one did."""
    checksums: dict[str, int] = field(default_factory=dict)
    lost: list[tuple[int, int]] = field(default_factory=list)
    """Runs of rows that read 255."""
    faults: dict[str, Fault] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)
    """Recordings in the span or its margins that were gone, with the fingerprints that they had."""
    frozen: int = 0
    """Rows that could no longer be read, and kept their earlier masks."""

    @property
    def mark(self) -> Mark:
        return Mark.DONE_WITH_FAULTS if self.faults or self.absent else Mark.DONE

    def pack(self, tables: Tables) -> bytes:
        parts = [encode_chunk(table.tobytes()) for table in tables.values()]
        shapes = [
            (name, dtype_to_descr(table.dtype), table.shape) for name, table in tables.items()
        ]
        offsets = list(accumulate(map(len, parts), initial=0))
        head = encode_chunk(json.dumps([vars(self), shapes, offsets]).encode())
        return b"".join([len(head).to_bytes(4, "little"), head, *parts])

    @classmethod
    def unpack(cls, content: bytes) -> "Record":
        record = cls(**_head(content)[0][0])
        record.made = [
            Pass(recipe, region and Box(*region), period and (period[0], period[1]))
            for recipe, region, period in record.made
        ]
        record.faults = {source: Fault(*fault) for source, fault in record.faults.items()}
        return record


def unpack_tables(content: bytes, names: Collection[str] | None = None) -> Tables:
    (_, shapes, offsets), start = _head(content)
    return {
        name: _table(shape, descr_to_dtype(dtype), content[start + a : start + b])
        for (name, dtype, shape), a, b in zip(shapes, offsets, offsets[1:], strict=False)
        if names is None or name in names
    }


def _table(shape: list[int], dtype: np.dtype[Any], sealed: bytes) -> NDArray[Any]:
    return np.ndarray(shape, dtype, decode_chunk(sealed)) if all(shape) else np.empty(shape, dtype)


def _head(content: bytes) -> tuple[Any, int]:
    end = 4 + int.from_bytes(content[:4], "little")
    return json.loads(decode_chunk(content[4:end])), end
