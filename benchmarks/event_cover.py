"""How well events cover labelled motion: `python -m benchmarks.event_cover LABELLED`."""

import sys
from itertools import pairwise, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

import bgdask
from bgdask.io.archive.labelled import MOVING, LabelledSequence, find_sequences
from bgdask.results.search import Search

SECOND = 25


class Cover(NamedTuple):
    """Counts of labelled frames, summed over the regions of a grid."""

    frames: int
    moving: int
    found: int
    """Those of `moving` that are in an event."""
    extra: int
    """In an event, but over a second from any labelled motion."""

    def __str__(self) -> str:
        return f"{self.found / self.moving:8.2%} covered {self.extra / self.frames:7.2%} extra"


def cover(sequence: LabelledSequence, store: Path, side: int) -> Cover:
    """Search each region of a `side` by `side` grid. One labelled pixel in a region is motion."""
    camera = Search(store).answers[0].camera
    labels = np.array([sequence.label(row, camera.shape) == MOVING for row in sequence.labels])
    edges = (pairwise(np.linspace(0, size, side + 1, dtype=int)) for size in labels.shape[1:])
    counts = []
    for (y0, y1), (x0, x1) in product(*edges):
        moving = labels[:, y0:y1, x0:x1].any(axis=(1, 2))
        in_event = np.zeros(len(camera), bool)
        for rows in Search(store, region=f"{x0},{y0},{x1},{y1}").answers[0].event_rows():
            in_event[rows.start : rows.stop] = True
        in_event = in_event[list(sequence.labels)]
        near = np.convolve(moving, np.ones(2 * SECOND + 1), "same") > 0
        counts.append(
            [len(moving), moving.sum(), (moving & in_event).sum(), (in_event & ~near).sum()]
        )
    return total(counts)


def total(covers: list) -> Cover:
    return Cover(*np.sum(covers, axis=0).tolist())


def main(labelled: Path) -> None:
    results = []
    print(f"{'':16}{'whole picture':>30}{'quarters':>30}{'ninths':>30}")
    for sequence in find_sequences([labelled]):
        with TemporaryDirectory() as store:
            bgdask.run(sequence.frames, store)
            results.append([cover(sequence, Path(store), side) for side in (1, 2, 3)])
        print(f"{sequence.name:16}", *results[-1], sep="")
    print(f"{'all':16}", *(total(list(covers)) for covers in zip(*results, strict=True)), sep="")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
