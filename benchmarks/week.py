"""A store of many spans, made in seconds: one span's recording and objects, over and over."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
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
from bgdask.io.footage.recording import NS, Segment
from bgdask.io.store import StoredCamera, tables, variables
from bgdask.io.store.edit import IndexEdit
from bgdask.io.store.index import NO_DAYS, RecordingIndex
from bgdask.io.store.layout import Layout
from bgdask.io.store.records import MASKS, OBJECTS, Record
from bgdask.io.store.schema.records import pack_record
from bgdask.io.store.state import Recipe, State
from bgdask.io.store.writer import Writer, writing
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
    original = street.save(folder / "street.mp4", preset="ultrafast")
    segment, segments = segment_of(original), []
    for start in map(start_of, range(spans)):
        link = folder.resolve() / f"street_{start:%Y%m%d_%H%M%S}.mp4"
        link.hardlink_to(original)
        clock = round(start.timestamp()) * NS
        segments.append(replace(segment, source=str(link), clock=clock, precision=1, origin="name"))
    with new_store(folder / "store") as store:
        _fill(add_camera(store, "street", segments), street)
    return folder / "store"


def start_of(span: int) -> datetime:
    return START + timedelta(seconds=span * SPAN_SECONDS)


def segment_of(video: Path) -> Segment:
    (segment,) = index_recording(discover([video]).sources[0], Settings.of()).segments
    return segment


@contextmanager
def new_store(path: Path) -> Iterator[Writer]:
    """With the default settings. A store that is there already is opened."""
    recipe = Recipe(Settings.of(), Classifier.load().to_json())
    with writing(locate(path), "run", State.new(recipe, SPAN_SECONDS)) as store:
        yield store


def add_camera(store: Writer, name: str, segments: list[Segment]) -> StoredCamera:
    """With each segment at its clock, and every span still to do."""
    edit = IndexEdit(RecordingIndex(store.books, name, NO_DAYS))
    edit.placements = [PlacedSegment.whole(segment, segment.clock) for segment in segments]
    layout = Layout(edit.finish(SPAN_SECONDS), None, (0, 0))
    store.lay_out([layout], partial(arrays_of, store.settings), {})
    return store.camera(name)


def _fill(camera: StoredCamera, street: Street) -> None:
    job, finder = job_for(camera, STAGES[OBJECTS], camera.spans[0]), BlobFinder(camera.shape)
    rows, plate = job.timeline.rows(range(len(job.timeline))), variables.plate(camera.shape)
    for row in job.own:
        finder.add(street.mask(row), rows.time[row])
    write(camera, f"street/{plate.key(0)}", plate.pack(plate.encode(street.plate[None])))
    masks = Record(STAGES[MASKS].version, tables={"activity": finder.activity.astype(np.float32)})
    mark_done(camera, masks, find_objects(job, rows, finder.table()))


def mark_done(
    camera: StoredCamera, masks: Record, objects: Mapping[tables.Table, tables.Rows]
) -> None:
    """Give every span the first's record of masks, and its objects, at the span's own time."""
    checksums = [dict[str, int]() for _ in camera.spans]
    for table, first in objects.items():
        for key, spans in groupby(camera.spans, partial(camera.table_key, table)):
            hour = {span.number: _later(first, span.number) for span in spans}
            write(camera, key, table.pack(tables.concatenate(list(hour.values()))))
            for number, rows in hour.items():
                checksums[number][table.name] = tables.checksum(rows)
    for span, own in zip(camera.spans, checksums, strict=True):
        measures = {name: _later(rows, span.number) for name, rows in masks.tables.items()}
        records = {
            MASKS: replace(masks, tables=measures),
            OBJECTS: Record(STAGES[OBJECTS].version, checksums=own),
        }
        for stage, record in records.items():
            write(camera, record.progress.key(camera.name, stage, span.cell), pack_record(record))


def _later(first: np.ndarray, spans: int) -> np.ndarray:
    steps = {"span": 1, "part": SPAN_SECONDS * 1000 * MOST_BLOBS}
    steps |= dict.fromkeys(("time", "start", "end"), SPAN_SECONDS * NS)
    rows = first.copy()
    for name in steps.keys() & set(rows.dtype.names or ()):
        rows[name] += spans * steps[name]
    return rows


def write(camera: StoredCamera, key: str, content: bytes | Path) -> Path:
    """Without waiting for the disk. Given a file, it makes a hard link."""
    path = (camera.root / key).path
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Path):
        path.hardlink_to(content)
    else:
        path.write_bytes(content)
    return path
