"""A span's record, as it is stored. `bgdask.io.store.records` explains the fields."""

import json

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from bgdask.io.footage.frames import Box
from bgdask.io.store.chunks import decode_chunk, encode_chunk
from bgdask.io.store.records import Fault, Pass, Record
from bgdask.io.store.schema.fields import INTEGER, TEXT, list_of, map_of, optional, record

PAIR = list_of(INTEGER, tuple)
BOX = record(Box, x0=INTEGER, y0=INTEGER, x1=INTEGER, y1=INTEGER)
PASS = record(Pass, recipe=TEXT, region=optional(BOX), period=optional(PAIR))
FAULT = record(Fault, lost=INTEGER, concealed=INTEGER, reason=TEXT)
RECORD = record(
    Record,
    version=INTEGER,
    input=optional(INTEGER),
    made=list_of(PASS),
    job=TEXT,
    checksums=map_of(INTEGER),
    lost=list_of(PAIR),
    faults=map_of(FAULT),
    absent=list_of(TEXT),
    frozen=INTEGER,
    damaged=list_of(TEXT),
)


def pack_record(found: Record) -> bytes:
    """One chunk: a line of JSON, and then the tables that it lists.

    A table lies as the first byte of every value, then the second, and so on, to compress well.
    """
    tables = found.tables.items()
    listed = [{"name": n, "dtype": dtype_to_descr(t.dtype), "shape": t.shape} for n, t in tables]
    head = json.dumps(RECORD.dump(found) | {"tables": listed}).encode()
    planes = (np.frombuffer(t.tobytes(), np.uint8).reshape(-1, t.itemsize).T for _, t in tables)
    return encode_chunk(b"".join([head, b"\n", *(each.tobytes() for each in planes)]))


def unpack_record(content: bytes) -> Record:
    line, _, rest = decode_chunk(content).partition(b"\n")
    head, planes = json.loads(line), np.frombuffer(rest, np.uint8)
    found: Record = RECORD.load(head)
    for listed in head["tables"]:
        table = found.tables[listed["name"]] = np.empty(
            listed["shape"], descr_to_dtype(listed["dtype"])
        )
        own, planes = planes[: table.nbytes], planes[table.nbytes :]
        table.ravel().view(np.uint8).reshape(-1, table.itemsize)[:] = own.reshape(
            table.itemsize, -1
        ).T
    return found
