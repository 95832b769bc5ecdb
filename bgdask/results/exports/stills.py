"""Masks and plates as PNG files."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image

from bgdask.io.archive.labelled import MOVING, UNKNOWN
from bgdask.io.footage.frames import UNPROCESSED
from bgdask.io.store.camera import StoredCamera
from bgdask.io.store.records import Span
from bgdask.results.exports.output import Export, named
from bgdask.results.search import Answer

_EVENT_FILTERS = {"region", "min_size", "min_duration", "merge", "pad", "everything"}
_MASKS_A_TASK = 256


def _wanted(answer: Answer) -> list[range]:
    """All rows in the times asked about, or only the events' if any other filter is given."""
    if not answer.query.model_fields_set & _EVENT_FILTERS:
        return answer.asked
    wanted: list[range] = []
    for rows in answer.event_rows():  # Padded events may overlap.
        wanted.append(range(max(rows.start, wanted[-1].stop if wanted else 0), rows.stop))
    return wanted


def plan_masks(answer: Answer, folder: Path) -> Iterator[Export]:
    for rows in _wanted(answer):
        for start in range(0, len(rows), _MASKS_A_TASK):
            part = rows[start : start + _MASKS_A_TASK]
            yield Export(len(part), partial(_write_masks, answer.camera, part, folder))


def _write_masks(camera: StoredCamera, rows: range, folder: Path) -> list[Path]:
    (folder / camera.name).mkdir(exist_ok=True)
    paths = [folder / camera.name / f"bin{row + 1:06}.png" for row in rows]
    # Pillow would try every filter on every line, which takes twice as long and gains nothing.
    png: Any = av.CodecContext.create("png", "w")
    png.height, png.width = camera.shape
    png.pix_fmt, png.thread_count = "gray", 1
    png.options = {"compression_level": "1", "pred": "none"}
    last: Any = None
    for path, mask in zip(paths, camera.iter_masks(rows), strict=True):
        if not np.array_equal(mask, last):
            levels = np.full_like(mask, UNKNOWN) if mask[0, 0] == UNPROCESSED else mask * MOVING
            [content], last = png.encode(av.VideoFrame.from_numpy_buffer(levels, "gray")), mask
        path.write_bytes(content)
    return paths


def plan_plates(answer: Answer, folder: Path) -> Iterator[Export]:
    for span in sorted({span for rows in _wanted(answer) for span in answer.camera.spans_in(rows)}):
        path = named(answer, folder, span.rows.start, "_plate.png")
        yield Export(1, partial(_write_plate, answer.camera, span, path))


def _write_plate(camera: StoredCamera, span: Span, path: Path) -> list[Path]:
    plate = camera.plate(span)
    if plate is None:
        return []
    Image.fromarray(plate).save(path, compress_level=1)
    return [path]
