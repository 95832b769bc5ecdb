"""The exact box of each object in each frame, and the MOTChallenge file of them."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bgdask.io.footage.frames import Box
from bgdask.io.store.camera import overlap
from bgdask.results.exports.output import Export, whole
from bgdask.results.search import Answer

Boxes = dict[int, Box]


def masks_and_boxes(answer: Answer, rows: range) -> Iterator[tuple[NDArray[np.uint8], Boxes]]:
    """For each row its mask, and the box of each object that the query counts, by number.

    The store has a box for every quarter of a second. The blob that fits it best is the object.
    """
    from bgdask.stages.objects.summarise import BlobFinder  # Only these exports wait for Numba.

    find = BlobFinder(answer.camera.shape)
    for span in answer.camera.spans_in(rows):
        part = overlap(rows, span.rows)
        present = defaultdict(list)
        for steps in answer.movers.steps(part):
            for number, first, last, box in steps[["object", "first", "last", "box"]].tolist():
                for row in range(first, last + 1):
                    present[row].append((number, Box(*box.tolist())))
        for row, mask in zip(part, answer.camera.iter_masks(part), strict=True):
            blobs = [Box(*edges) for edges in find(mask)[:, :4].tolist()] if present[row] else []
            yield mask, _pair(present[row], blobs)


def _pair(steps: list[tuple[int, Box]], blobs: list[Box]) -> Boxes:
    fits = sorted(
        (_area(outer) / _area(blob), number, blob)
        for number, outer in steps
        for blob in blobs
        if outer.x0 <= blob.x0
        and outer.y0 <= blob.y0
        and blob.x1 <= outer.x1
        and blob.y1 <= outer.y1
    )
    boxes: Boxes = {}
    for _, number, blob in fits:
        if number not in boxes and blob not in boxes.values():
            boxes[number] = blob
    return boxes


def _area(box: Box) -> int:
    return (box.x1 - box.x0) * (box.y1 - box.y0)


def plan_mot(answer: Answer, folder: Path) -> Iterator[Export]:
    events = [range(first, last + 1) for first, last in answer.events[["first", "last"]].tolist()]
    path = folder / f"{answer.camera.name}.txt"
    yield Export(sum(map(len, events)), partial(_write_mot, answer, events, path))


def _write_mot(answer: Answer, events: list[range], path: Path) -> list[Path]:
    """The format counts frames, objects and pixels from 1."""
    names: dict[int, int] = {}
    with whole(path) as draft, draft.open("w") as file:
        for rows in events:
            for row, (_, boxes) in zip(rows, masks_and_boxes(answer, rows), strict=True):
                for number, (x0, y0, x1, y1) in sorted(boxes.items()):
                    name = names.setdefault(number, len(names) + 1)
                    file.write(
                        f"{row + 1},{name},{x0 + 1},{y0 + 1},{x1 - x0},{y1 - y0},1,-1,-1,-1\n"
                    )
    return [path]
