"""A camera's index. `bgdask.io.store.days` explains the fields."""

import zlib
from functools import partial

import numpy as np

from bgdask.io.archive.placed import NEW, PlacedSegment, Repeat
from bgdask.io.archive.timeline import Stretch
from bgdask.io.store.days import Catalog, Day, File, Head, Page
from bgdask.io.store.schema.fields import (
    BYTES,
    FLAG,
    INTEGER,
    NUMBER,
    TEXT,
    Kind,
    columns,
    list_of,
    map_of,
    record,
)
from bgdask.io.store.schema.recordings import SEGMENT

_SERIES = Kind(
    lambda values: BYTES.dump(zlib.compress(np.diff(values, prepend=0).astype("<i8").tobytes())),
    lambda text: np.frombuffer(zlib.decompress(BYTES.load(text)), "<i8").cumsum(),
)
"""Whole numbers, as their differences, which repeat."""

HEAD = record(
    Head, days=columns(Day, "name", "start", "placements", "rows"), cells=_SERIES, counts=_SERIES
)
PLACED = record(
    partial(PlacedSegment, row=NEW),
    segment=SEGMENT,
    skip=INTEGER,
    rows=INTEGER,
    begin=INTEGER,
    pace=NUMBER,
    gap=FLAG,
    copies=list_of(SEGMENT, tuple),
)
REPEAT = record(Repeat, segment=SEGMENT, note=TEXT, time=INTEGER)
PAGE = record(Page, placements=list_of(PLACED), repeats=list_of(REPEAT))
CATALOG = record(
    Catalog,
    files=columns(File, "source", "fingerprint", "row", "rows", "digest", "clue", "note", "damage"),
    stretches=columns(Stretch, "row", "start", "stop", "clocked"),
    gap=FLAG,
    clocks=map_of(INTEGER),
    doubts=map_of(list_of(TEXT)),
)
