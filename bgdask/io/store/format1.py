"""Store format 1, as today's bookkeeping. Readers use it as it is, and the first writer saves it.

The Zarr arrays of the two formats are alike, so none of them is rewritten.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype

from bgdask.io.archive.placed import NEW, PlacedSegment, Repeat
from bgdask.io.files.location import Location
from bgdask.io.footage.frames import Box
from bgdask.io.footage.recording import Recording, Segment
from bgdask.io.store import coordinates, paths
from bgdask.io.store.array_reader import read_block
from bgdask.io.store.bookkeeping import Bookkeeping, Lost, encode_document
from bgdask.io.store.camera import StoredCamera, moving_error
from bgdask.io.store.chunks import Corrupt, decode_chunk, is_sound
from bgdask.io.store.edit import IndexEdit, Move
from bgdask.io.store.index import NO_DAYS, RecordingIndex
from bgdask.io.store.moving import MOVING, Relocation
from bgdask.io.store.pruned import PRUNED, Pruned
from bgdask.io.store.records import MASKS, OBJECTS, Fault, Mark, Pass, Progress, Record
from bgdask.io.store.schema.index import HEAD
from bgdask.io.store.schema.recordings import RECORDING, SEGMENT
from bgdask.io.store.schema.records import pack_record
from bgdask.io.store.schema.state import ARRAY, STATE
from bgdask.io.store.state import FORMAT_VERSION, State
from bgdask.io.store.transaction import Transaction, read_journal, requesting

_UNUSABLE = f"{paths.OWN}/unusable"
_MARKS = {"done": Mark.DONE, "noted": Mark.DONE_WITH_FAULTS, "redo": Mark.REDO}
_TABLES = {MASKS: ["activity"], OBJECTS: ["objects", "steps"]}


class Format1(Bookkeeping):
    def __init__(self, root: Location, state: State) -> None:
        super().__init__(root)
        self._state, self._old = state, Bookkeeping(root)
        self._indexes: dict[str, dict[str, Any]] = {}

    def document(self, key: str) -> Any:
        if key == paths.UNUSABLE:
            unusable = self._old.document(_UNUSABLE)
            found = (Recording(r["source"], r["stamp"], r["state"], r["reason"]) for r in unusable)
            return list(map(RECORDING.dump, found))
        if key == paths.MOVING:
            self._check_at_rest()
        empty = {paths.PRUNED: PRUNED.dump(Pruned()), paths.REPORTED: [], paths.MOVING: []}
        return empty[key] if key in empty else self._index(key.split("/")[2])[key]

    def _check_at_rest(self) -> None:
        if self._is_moving:
            raise moving_error(self.root)

    @cached_property
    def _is_moving(self) -> bool:
        return bool((read_journal(self.root) or {}).get("moves_rows"))

    def names(self, folder: str) -> list[str]:
        *_, camera, kind = folder.split("/")
        if folder == paths.days(camera):
            return [key.rpartition("/")[2] for key in self._index(camera)]
        names = (name.partition(".") for name in self._old.names(_spans(camera)) if kind in _TABLES)
        return [f"{cell}.v1.{_MARKS[mark]}" for cell, _, mark in names if mark in _MARKS]

    def read(self, key: str) -> bytes:
        """A span had one record, for what are now two stages."""
        *_, camera, stage, name = key.split("/")
        cell, _, mark = name.split(".")
        if stage == OBJECTS:
            self._check_at_rest()
        old = next(old for old, new in _MARKS.items() if new == mark)
        return pack_record(_record(self._old.read(f"{_spans(camera)}/{cell}.{old}"), stage))

    def _index(self, camera: str) -> dict[str, Any]:
        if camera not in self._indexes:
            edit = IndexEdit(RecordingIndex(self, camera, NO_DAYS))
            edit.placements, edit.repeats = _ledger(self._old.document(_ledger_key(camera)))
            index = edit.finish(self._state.span_seconds).index
            self._indexes[camera] = {
                paths.index(camera): HEAD.dump(index.head),
                **dict(index.documents()),
            }
        return self._indexes[camera]

    def unsound(self) -> Iterator[str]:
        """Its own files that are missing or fail their checksums. Migration replaces them all."""
        documents = [paths.STATE, _UNUSABLE]
        for camera in self._state.groups:
            documents += [_ledger_key(camera), f"{paths.camera(camera)}/grid"]
            for key in (f"{_spans(camera)}/{name}" for name in self._old.names(_spans(camera))):
                try:
                    if not all(map(is_sound, _chunks(self._old.read(key))[1])):
                        yield key
                except Corrupt:
                    yield key
        for key in (copy for document in documents for copy in paths.copies(document)):
            if not ((self.root / key).is_file() and is_sound(self._old.read(key))):
                yield key

    def migrate(self) -> None:
        """New files go beside the old, where nothing reads them until the state says so."""
        transaction, moving = Transaction(self.root), []
        state = replace(self._state, format_version=FORMAT_VERSION)
        transaction.write("zarr.json", state.metadata([])["zarr.json"])
        transaction.then()
        for camera in state.groups:
            try:
                moving.append(self._save_camera(camera, self.root / transaction.folder))
            except Lost:
                continue  # It is reported as lost in the new format too.
        for key in paths.UNUSABLE, paths.PRUNED, paths.REPORTED:
            transaction.write_document(key, self.document(key))
        transaction.write_document(paths.MOVING, MOVING.dump(moving))
        transaction.then()
        transaction.write_document(paths.STATE, STATE.dump(state))
        transaction.then()
        transaction.delete(*paths.copies(_UNUSABLE))
        for camera in (each.camera for each in moving):
            grid = f"{paths.camera(camera)}/grid"
            transaction.delete(
                f"{_spans(camera)}/", *paths.copies(_ledger_key(camera)), *paths.copies(grid)
            )
        transaction.commit()

    def _save_camera(self, name: str, scratch: Location) -> Relocation:
        """What remains is to write the coordinates of rows that are still to do."""
        camera = StoredCamera(self, self._state, name)
        for folder in paths.days(name), *(paths.records(name, stage) for stage in _TABLES):
            (self.root / folder).delete_tree()  # An earlier try may be out of date.
        for key, document in self._index(name).items():
            content = encode_document(document)
            for copy in paths.copies(key):
                (self.root / copy).write_bytes(content, scratch=scratch)
        spans = [camera.stored(span, stage) for stage in _TABLES for span in camera.spans]
        list(requesting(self.root, partial(_save_record, self.root, scratch), spans))
        lengths = {dim: camera.group.lengths[dim] for dim in ("time", "span")}
        moves = {dim: [Move(range(length), 0)] for dim, length in lengths.items()}
        dirty = {dim: [span.part(dim) for span in camera.pending()] for dim in lengths}
        return Relocation(name, moves, lengths, dirty)


def _save_record(root: Location, scratch: Location, stored: Any) -> None:
    """A span whose record is damaged is left to do."""
    if record := stored.record():
        progress = record.progress if stored.done else Progress(1, Mark.REDO)
        key = stored._replace(progress=progress).key
        (root / key).write_bytes(pack_record(record), scratch=scratch)


def _spans(camera: str) -> str:
    return f"{paths.camera(camera)}/spans"


def _ledger_key(camera: str) -> str:
    return f"{paths.camera(camera)}/ledger"


def _ledger(ledger: dict[str, Any]) -> tuple[list[PlacedSegment], list[Repeat]]:
    by_key: dict[tuple[str, int], Segment] = {}
    for recording in ledger["recordings"]:
        for clip in recording["clips"]:
            by_key[recording["source"], clip["first"]] = SEGMENT.load(
                clip
                | {
                    "source": recording["source"],
                    "fingerprint": clip.get("stamp", recording["stamp"]),
                    "image_fingerprints": clip["image_stamps"],
                    "damage": recording["reason"] if recording["state"] == "partial" else "",
                }
            )
    segments = [by_key[source, first] for source, first in ledger["clips"]]
    placements = {
        (segments[number].source, segments[number].first): PlacedSegment(
            segments[number], skip, rows, NEW, *rest
        )
        for number, skip, rows, _, *rest in ledger["pieces"]
    }
    repeats = []
    for number, note in ledger["repeats"]:
        segment = segments[number]
        if original := placements.get(key := (note.removeprefix("a copy of "), segment.first)):
            placements[key] = original._replace(copies=(*original.copies, segment))
        else:
            repeats.append(Repeat(segment, note, segment.clock or 0))
    return list(placements.values()), repeats


def _chunks(content: bytes) -> tuple[Any, list[bytes]]:
    """A record was the length of its head, the head, and a chunk for each table that it lists."""
    end = 4 + int.from_bytes(content[:4], "little")
    head = json.loads(decode_chunk(content[4:end]))
    tables = (content[end + a : end + b] for a, b in zip(head[2], head[2][1:], strict=False))
    return head, [content[4:end], *tables]


def _record(content: bytes, stage: str) -> Record:
    (old, listed, _), (_, *chunks) = _chunks(content)
    tables = {
        name: np.ndarray(shape, descr_to_dtype(dtype), decode_chunk(chunk) if all(shape) else None)
        for (name, dtype, shape), chunk in zip(listed, chunks, strict=True)
        if name in _TABLES[stage]
    }
    if stage == OBJECTS:
        return Record(1, tables=tables)
    return Record(
        1,
        made=[
            Pass(name, box and Box(*box), period and tuple(period))
            for name, box, period in old["made"]
        ],
        job=old["job"],
        checksums={k: v for k, v in old["checksums"].items() if k not in coordinates.NAMES},
        lost=old["lost"],
        faults={source: Fault(*fault) for source, fault in old["faults"].items()},
        absent=list(old["absent"]),
        frozen=old["frozen"],
        tables=tables,
    )


def finish_journal(root: Location, journal: dict[str, Any]) -> None:
    """Its steps were pairs. The second part named the rows to take, of a file that spans share."""
    for phase in journal["phases"]:
        for key, (source, join) in phase.items():
            target, staged = root / key, root / (source or key)
            if source is None:
                target.delete()
            elif staged.is_file() and join and target.is_file():
                array, rows = ARRAY.load(join[0]), slice(*join[1:])
                block = read_block(target, array)
                block[rows] = array.unpack(staged.read_bytes())[rows]
                target.write_bytes(array.pack(block), scratch=staged.parent)
            elif staged.is_file():
                staged.move_to(target)
    (root / paths.JOURNAL).delete()
