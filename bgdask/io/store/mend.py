"""Check a store's files, and mend what needs no footage to mend."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from bgdask.io.files.location import Location
from bgdask.io.store import coordinates, paths, tables
from bgdask.io.store.array_reader import ArrayReader
from bgdask.io.store.arrays import StoredArray
from bgdask.io.store.bookkeeping import Lost, encode_document
from bgdask.io.store.camera import StoredCamera
from bgdask.io.store.chunks import Corrupt, is_sound, mended
from bgdask.io.store.format1 import Format1
from bgdask.io.store.moving import overlap
from bgdask.io.store.reader import Store
from bgdask.io.store.records import Record, Span
from bgdask.io.store.schema.objects import TABLES
from bgdask.io.store.span import StoredSpan
from bgdask.io.store.transaction import requesting
from bgdask.io.store.writer import EMPTY_DOCUMENTS

Write = Callable[[str, bytes], None]
"""Takes the key of a damaged file, and what it should hold."""


def check_bookkeeping(store: Store, write: Write) -> list[str]:
    """Returns what is damaged and cannot be mended here."""
    for key, content in store.state.metadata(store.state.groups).items():
        if _content(store.root / key) != content:
            write(key, content)
    if isinstance(store.books, Format1):
        for key in store.books.unsound():
            write(key, b"")  # Only a writer writes, and by then migration has replaced the file.
        return []
    keys, lost = [paths.STATE, *EMPTY_DOCUMENTS], []
    for name, camera in store.cameras.items():
        keys += [paths.index(name), *camera.index.keys()]

    def unsound(key: str) -> list[str]:
        return [copy for copy in paths.copies(key) if not is_sound(_content(store.root / copy))]

    for key, copies in zip(keys, requesting(store.root, unsound, keys), strict=True):
        for copy in copies:
            try:
                write(copy, encode_document(store.books.document(key)))
            except Lost as error:
                if key not in EMPTY_DOCUMENTS:
                    lost.append(f"{error}; restore one from a backup")
                    break
                write(copy, encode_document(EMPTY_DOCUMENTS[key]))
    return lost


@dataclass
class Findings:
    altered: list[tuple[StoredSpan, list[str]]] = field(default_factory=list)
    """Spans that must be done again, each with what is wrong in it."""
    destroyed: list[tuple[StoredSpan, list[str]]] = field(default_factory=list)
    """Those that have been, but without the footage to make these variables from."""


def check_camera(camera: StoredCamera, write: Write, advance: Callable[[float], None]) -> Findings:
    """Reads each file once, in order, with the spans that lie in it."""
    findings, done = Findings(), list[tuple[StoredSpan, Record]]()
    wrong: dict[tuple[Span, str], list[str]] = defaultdict(list)
    spans = [camera.stored(span, stage) for stage in camera.state.stages for span in camera.spans]
    spans = [stored for stored in spans if stored.done]
    for stored, record in zip(
        spans, requesting(camera.root, lambda s: _record(s, write), spans), strict=True
    ):
        if record is None:
            wrong[stored.span, stored.stage].append("record")
        else:
            done.append((stored, record))
            findings.destroyed += [(stored, record.damaged)] if record.damaged else []
    arrays = camera.group.arrays
    total = sum(array.weight for array in arrays.values())
    for name, array in arrays.items():
        if name not in coordinates.NAMES:
            owners = [
                (s, r.checksums[name]) for s, r in done if name in r.checksums and s.part(array)
            ]
            share = len(camera) * array.weight / total
            for stored in _check_array(camera, array, owners, write, advance, share):
                wrong[stored.span, stored.stage].append(name)
    _check_coordinates(camera, write)
    for name, table in TABLES.items():
        for stored in _check_table(
            camera, table, [(s, r.checksums[name]) for s, r in done if name in r.checksums]
        ):
            wrong[stored.span, stored.stage].append(name)
    findings.altered = [
        (camera.stored(*key), names)
        for key, names in sorted(wrong.items(), key=lambda item: item[0][0].number)
    ]
    return findings


def _record(stored: StoredSpan, write: Write) -> Record | None:
    """Without its tables, so that all of a camera's fit in memory."""
    with suppress(FileNotFoundError, Corrupt):
        if not is_sound(content := stored.books.read(stored.key)) and (better := mended(content)):
            write(stored.key, better)
    if record := stored.record():
        record.tables = {}
    return record


def _check_array(
    camera: StoredCamera,
    array: StoredArray,
    owners: list[tuple[StoredSpan, int]],
    write: Write,
    advance: Callable[[float], None],
    share: float,
) -> Iterator[StoredSpan]:
    """Yields the spans whose part does not have its checksum, even with lone bits mended."""
    reader = ArrayReader(camera.folder, array)
    numbers = [number for number, _ in array.files(range(camera.group.lengths[array.dims[0]]))]
    parts = defaultdict(list)
    for place, (stored, _) in enumerate(owners):
        for number, part in array.files(stored.part(array)):
            parts[number].append((place, part))

    def read(number: int) -> Any:
        """The file's rows, less any that are beyond mending."""
        content = _content(reader.file(number))
        try:
            block = array.unpack(content)
        except Corrupt:
            if content:  # So that Zarr readers can read the rest.
                write(f"{camera.name}/{array.key(number)}", array.pack(array.empty()))
            return array.empty()
        if not array.is_intact(content, block):
            block = array.without_damage(block)
            write(f"{camera.name}/{array.key(number)}", array.pack(block))
        return block

    sums = [0] * len(owners)
    for number, block in zip(numbers, requesting(camera.root, read, numbers), strict=True):
        for place, part in parts[number]:
            sums[place] = array.checksum(block[part], sums[place])
        advance(share / len(numbers))
    return (stored for (stored, wanted), found in zip(owners, sums, strict=True) if found != wanted)


def _check_coordinates(camera: StoredCamera, write: Write) -> None:
    """Format 1 had none for rows that were still to do."""
    values = lru_cache(1)(lambda dim, rows: coordinates.coordinates(camera.index, dim, rows))
    arrays = [camera.group.arrays[name] for name in sorted(coordinates.NAMES)]
    files = [
        (array, n)
        for array in arrays
        for n, _ in array.files(range(camera.group.lengths[array.dims[0]]))
    ]
    if isinstance(camera.books, Format1) and camera.pending():
        return
    for array, number in sorted(files, key=lambda file: (file[0].dims, file[1])):
        dim, size = array.dims[0], array.rows_per_file
        rows = overlap(range(number * size, (number + 1) * size), range(camera.group.lengths[dim]))
        wanted, key = array.empty(), f"{camera.name}/{array.key(number)}"
        wanted[: len(rows)] = values(dim, rows)[array.name]
        if not (
            is_sound(content := _content(camera.root / key))
            and np.array_equal(array.unpack(content), wanted)
        ):
            write(key, array.pack(wanted))


def _check_table(
    camera: StoredCamera, table: tables.Table, owners: list[tuple[StoredSpan, int]]
) -> Iterator[StoredSpan]:
    @lru_cache(1)
    def read(key: str) -> tables.Rows | None:
        with suppress(Corrupt):
            return table.unpack(_content(camera.root / key))
        return None

    for stored, wanted in owners:
        rows = read(camera.table_key(table, stored.span))
        if rows is None or tables.checksum(tables.of_span(rows, stored.span.cell)) != wanted:
            yield stored


def _content(file: Location) -> bytes:
    try:
        return file.read_bytes()
    except FileNotFoundError:
        return b""
