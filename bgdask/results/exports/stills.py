"""Masks and plates as PNG files."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from bgdask.io.footage import FOREGROUND, UNPROCESSED
from bgdask.io.store.camera import StoredCamera
from bgdask.io.store.records import Span
from bgdask.results.exports.task import Task, named
from bgdask.results.search import Answer

_EVENT_FILTERS = {"region", "min_size", "min_duration", "merge", "pad", "everything"}
_MASKS_A_TASK = 256
_CDNET_LEVELS = np.zeros(256, np.uint8)
_CDNET_LEVELS[[FOREGROUND, UNPROCESSED]] = 255, 170


def _wanted(answer: Answer) -> list[range]:
    """All rows in the times asked about, or only the events' if any other filter is given."""
    if not answer.query.model_fields_set & _EVENT_FILTERS:
        return answer.asked
    wanted: list[range] = []
    for rows in answer.event_rows():  # Padded events may overlap.
        wanted.append(range(max(rows.start, wanted[-1].stop if wanted else 0), rows.stop))
    return wanted


def plan_masks(answer: Answer, folder: Path) -> Iterator[Task]:
    for rows in _wanted(answer):
        for start in range(0, len(rows), _MASKS_A_TASK):
            part = rows[start : start + _MASKS_A_TASK]
            yield Task(len(part), partial(_write_masks, answer.camera, part, folder))


def _write_masks(camera: StoredCamera, rows: range, folder: Path) -> list[Path]:
    (folder / camera.name).mkdir(exist_ok=True)
    paths = [folder / camera.name / f"bin{row + 1:06}.png" for row in rows]
    for path, mask in zip(paths, camera.iter_masks(rows), strict=True):
        Image.fromarray(_CDNET_LEVELS.take(mask)).save(path, compress_level=1)
    return paths


def plan_plates(answer: Answer, folder: Path) -> Iterator[Task]:
    for span in sorted({span for rows in _wanted(answer) for span in answer.camera.spans_in(rows)}):
        path = named(answer, folder, span.rows.start, "_plate.png")
        yield Task(1, partial(_write_plate, answer.camera, span, path))


def _write_plate(camera: StoredCamera, span: Span, path: Path) -> list[Path]:
    plate = camera.plate(span)
    if plate is None:
        return []
    Image.fromarray(plate).save(path, compress_level=1)
    return [path]
