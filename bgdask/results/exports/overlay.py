"""A video of each event, with the mask tinted and each object boxed."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bgdask.io.footage.frames import FOREGROUND, Box, Frame
from bgdask.results.exports.boxes import boxes_in
from bgdask.results.exports.output import Export, named
from bgdask.results.exports.video import frames_of, write_video
from bgdask.results.search import Answer

_TINT, _LINE = (110, 170, 230), (200, 60, 50)  # Magenta and green, as (y, u, v).


def plan(answer: Answer, folder: Path) -> Iterator[Export]:
    for rows, first in zip(answer.event_rows(), answer.events["first"].tolist(), strict=True):
        path = named(answer, folder, first, "_overlay.mp4")
        yield Export(
            len(rows), partial(write_video, path, answer.camera, rows, _marked(answer, rows))
        )


def _marked(answer: Answer, rows: range) -> Iterator[Frame]:
    frames = zip(frames_of(answer.camera, rows), answer.camera.iter_masks(rows), strict=True)
    for part, boxes in boxes_in(answer, [rows]):
        own = np.split(boxes["box"], boxes["row"].searchsorted(part[1:]))
        for corners, (frame, mask) in zip(own, frames, strict=False):
            yield mark(frame, mask, [Box(*box) for box in corners.tolist()])
    next(frames, None)  # Only at their end is it known that none could be read.


def mark(frame: Frame, mask: NDArray[np.uint8], boxes: Iterable[Box]) -> Frame:
    marked, foreground = Frame(*(plane.copy() for plane in frame)), mask == FOREGROUND
    for plane, step, tint, line in zip(marked, (1, 2, 2), _TINT, _LINE, strict=True):
        tinted = np.flatnonzero(foreground[::step, ::step])
        plane.put(tinted, plane.take(tinted) // 2 + tint // 2)
        thickness = max(1, len(mask) // 400) * 2 // step
        for box in boxes:
            inside = plane[Box(*(edge // 2 * 2 // step for edge in box)).slices]
            inside[:thickness] = inside[-thickness:] = line
            inside[:, :thickness] = inside[:, -thickness:] = line
    return marked
