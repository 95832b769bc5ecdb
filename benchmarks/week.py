"""A store of many spans, made in seconds: one span's recording and results, over and over."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from bgdask.demo.street import Street
from bgdask.io.archive.discover import discover
from bgdask.io.archive.index import index_recording
from bgdask.io.archive.spans import SPAN_SECONDS
from bgdask.io.files.location import locate
from bgdask.io.footage.recording import NS
from bgdask.io.store import variables
from bgdask.io.store.index import RecordingIndex
from bgdask.io.store.records import Record
from bgdask.io.store.staged import StagedSpan
from bgdask.io.store.state import Recipe, State
from bgdask.io.store.writer import writing
from bgdask.models.classifier import Classifier
from bgdask.settings import Settings
from bgdask.stages.objects.summarise import Summariser

WEEK = 7 * 86400 // SPAN_SECONDS
START = datetime(2024, 1, 1, tzinfo=UTC)


def repeat(street: Street, spans: int, folder: Path) -> Path:
    """The street lasts one span. The store has its true masks' summaries, but not the masks."""
    street = replace(street, seconds=SPAN_SECONDS, noise=0)
    shape = street.height, street.width
    summariser = Summariser(shape, np.arange(len(street)) / street.fps)
    for row in range(len(street)):
        summariser.add(row, street.mask(row)[None])
    tables, plate = summariser.tables(), variables.plate(shape)
    recipe, root = Recipe(Settings.of(), Classifier.load().to_json()), locate(folder / "store")
    with writing(root, "run", State.new(recipe, SPAN_SECONDS)) as store:
        store.lay_out(recipe, {"street": _ledger(street, spans, folder)}, [], (0, 0))
        for span in store.camera("street").spans:
            draft = StagedSpan(root, "street", span)
            if span.number == 0:
                draft.put(plate, street.plate[None])
            draft.finish(Record(), tables)
            store.commit(draft)
    return folder / "store"


def _ledger(street: Street, spans: int, folder: Path) -> RecordingIndex:
    original = street.save(folder / "street.mp4", preset="ultrafast")
    indexed = index_recording(discover([original]).sources[0], Settings.of())
    recordings = {}
    for number in range(spans):
        start = START + timedelta(seconds=number * SPAN_SECONDS)
        link = folder.resolve() / f"street_{start:%Y%m%d_%H%M%S}.mp4"
        link.hardlink_to(original)
        clock = round(start.timestamp()) * NS
        segment = replace(
            indexed.segments[0], source=str(link), clock=clock, precision=1, origin="name"
        )
        recordings[segment.source] = replace(indexed, source=segment.source, segments=(segment,))
    return RecordingIndex(recordings, [recording.segments[0] for recording in recordings.values()])
