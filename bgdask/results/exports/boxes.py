"""The box of each object in each frame, and the MOTChallenge file of them."""

from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bgdask.io.store.moving import overlap
from bgdask.results.exports.output import Export, whole
from bgdask.results.search import Answer


def boxes_in(answer: Answer, events: list[range]) -> Iterator[tuple[range, NDArray[np.void]]]:
    """The rows of some events, a span at a time, with the boxes that the query counts."""
    of_span = lru_cache(1)(lambda span: answer.boxed_objects.boxes(span))
    for rows in events:
        for span in answer.camera.spans_in(rows):
            boxes, part = of_span(span), overlap(rows, span.rows)
            yield part, boxes[slice(*boxes["row"].searchsorted([part.start, part.stop]))]


def plan_mot(answer: Answer, folder: Path) -> Iterator[Export]:
    events = [range(first, last + 1) for first, last in answer.events[["first", "last"]].tolist()]
    path = folder / f"{answer.camera.name}.txt"
    yield Export(sum(map(len, events)), partial(_write_mot, answer, events, path))


def _write_mot(answer: Answer, events: list[range], path: Path) -> list[Path]:
    """The format counts frames and pixels from 1."""
    with whole(path) as draft, draft.open("w") as file:
        for _, boxes in boxes_in(answer, events):
            columns = boxes["row"], boxes["id"], *boxes["box"].T
            file.writelines(
                f"{row + 1},{name},{x0 + 1},{y0 + 1},{x1 - x0},{y1 - y0},1,-1,-1,-1\n"
                for row, name, x0, y0, x1, y1 in zip(*(c.tolist() for c in columns), strict=True)
            )
    return [path]
