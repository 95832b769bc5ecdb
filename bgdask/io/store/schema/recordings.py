"""What a store keeps of each recording. `bgdask.io.footage.recording` explains the fields."""

from bgdask.io.footage.recording import Content, Recording, Segment
from bgdask.io.store.schema.fields import (
    BYTES,
    FLAG,
    INTEGER,
    NUMBER,
    TEXT,
    list_of,
    optional,
    record,
)

CONTENT = record(Content, packets=INTEGER, first=INTEGER, all_but_last=INTEGER, whole=INTEGER)
SEGMENT = record(
    Segment,
    source=TEXT,
    fingerprint=TEXT,
    first=INTEGER,
    rows=INTEGER,
    lost=INTEGER,
    shape=list_of(INTEGER, tuple),
    start=NUMBER,
    duration=NUMBER,
    steady=FLAG,
    gaps=list_of(INTEGER, tuple),
    digest=INTEGER,
    content=optional(CONTENT),
    view=BYTES,
    table=BYTES,
    orientation=INTEGER,
    matrix=INTEGER,
    timed=FLAG,
    images=BYTES,
    image_fingerprints=BYTES,
    image_digests=BYTES.otherwise(""),
    pages=BYTES.otherwise(""),
    track=INTEGER.otherwise(0),
    header=BYTES.otherwise(""),
    deep=FLAG.otherwise(False),
    clock=optional(INTEGER),
    precision=NUMBER,
    repeat=INTEGER,
    origin=TEXT,
    zone=TEXT.otherwise(""),
    correction=INTEGER.otherwise(0),
    doubt=TEXT.otherwise(""),
    damage=TEXT,
)
"""Segments of format 1 are read with this too, so a key that they lack needs a default."""
RECORDING = record(
    Recording,
    source=TEXT,
    fingerprint=TEXT,
    state=TEXT,
    reason=TEXT,
    segments=list_of(SEGMENT, tuple),
)
