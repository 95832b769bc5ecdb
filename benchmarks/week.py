"""A store of many spans, made in seconds: one span's recording and objects, over and over."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from bgdask.demo.street import Street
from bgdask.io.archive.discover import discover
from bgdask.io.archive.index import index_recording
from bgdask.io.archive.placed import PlacedSegment
from bgdask.io.archive.spans import SPAN_SECONDS
from bgdask.io.files.location import locate
from bgdask.io.footage.recording import NS
from bgdask.io.store import StoredCamera, tables, variables
from bgdask.io.store.edit import IndexEdit
from bgdask.io.store.index import NO_DAYS, RecordingIndex
from bgdask.io.store.layout import Layout
from bgdask.io.store.records import MASKS, OBJECTS, Record
from bgdask.io.store.schema.records import pack_record
from bgdask.io.store.state import Recipe, State
from bgdask.io.store.writer import writing
from bgdask.kernels.objects import MOST_BLOBS
from bgdask.models.classifier import Classifier
from bgdask.settings import Settings
from bgdask.stages.masks.blobs import BlobFinder
from bgdask.stages.objects.span import find_objects
from bgdask.stages.pipeline import STAGES, arrays_of
from bgdask.stages.plan import job_for

WEEK = 7 * 86400 // SPAN_SECONDS
START = datetime(2024, 1, 1, tzinfo=UTC)


def repeat(street: Street, spans: int, folder: Path) -> Path:
    """The street lasts one span. The store has its true masks' objects, but not the masks."""
    street = replace(street, seconds=SPAN_SECONDS, noise=0)
    recipe, root = Recipe(Settings.of(), Classifier.load().to_json()), locate(folder / "store")
    with writing(root, "run", State.new(recipe, SPAN_SECONDS)) as store:
        edit = IndexEdit(RecordingIndex(store.books, "street", NO_DAYS))
        edit.placements = _placements(street, spans, folder)
        layout = Layout(edit.finish(SPAN_SECONDS), None, (0, 0))
        store.lay_out([layout], partial(arrays_of, recipe.settings), {})
        _fill(store.camera("street"), street)
    return folder / "store"


def _placements(street: Street, spans: int, folder: Path) -> list[PlacedSegment]:
    original = street.save(folder / "street.mp4", preset="ultrafast")
    (segment,) = index_recording(discover([original]).sources[0], Settings.of()).segments
    placements = []
    for number in range(spans):
        start = START + timedelta(seconds=number * SPAN_SECONDS)
        link = folder.resolve() / f"street_{start:%Y%m%d_%H%M%S}.mp4"
        link.hardlink_to(original)
        clock = round(start.timestamp()) * NS
        linked = replace(segment, source=str(link), clock=clock, precision=1, origin="name")
        placements.append(PlacedSegment.whole(linked, clock))
    return placements


def _fill(camera: StoredCamera, street: Street) -> None:
    job, finder = job_for(camera, STAGES[OBJECTS], camera.spans[0]), BlobFinder(camera.shape)
    rows, plate = job.timeline.rows(range(len(job.timeline))), variables.plate(camera.shape)
    for row in job.own:
        finder.add(street.mask(row), rows.time[row])
    _write(camera, f"street/{plate.key(0)}", plate.pack(plate.encode(street.plate[None])))
    for table, first in find_objects(job, rows, finder.table()).items():
        for key, spans in groupby(camera.spans, partial(camera.table_key, table)):
            later = [_later(first, span.number) for span in spans]
            _write(camera, key, table.pack(tables.concatenate(later)))
    for stage, own in (MASKS, {"activity": finder.activity.astype(np.float32)}), (OBJECTS, {}):
        record = Record(STAGES[stage].version, tables=own)
        content = pack_record(record)
        for span in camera.spans:
            _write(camera, record.progress.key("street", stage, span.cell), content)


def _later(first: tables.Rows, spans: int) -> tables.Rows:
    rows = first.copy()
    rows["span"] += spans
    rows["part"] += spans * SPAN_SECONDS * 1000 * MOST_BLOBS
    for name in {"time", "start", "end"}.intersection(rows.dtype.names):
        rows[name] += spans * SPAN_SECONDS * NS
    return rows


def _write(camera: StoredCamera, key: str, content: bytes) -> None:
    """Without waiting for the disk."""
    path = (camera.root / key).path
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
