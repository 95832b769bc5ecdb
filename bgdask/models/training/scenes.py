"""Training data, gathered by the kernels that `run` uses from one augmentation of one sequence."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import numpy as np
from PIL import Image

from bgdask.errors import UsageError
from bgdask.io.archive.labelled import MOVING, SHADOW, UNKNOWN, LabelledSequence
from bgdask.io.archive.reader import open_footage
from bgdask.io.footage.chunks import packed
from bgdask.io.footage.frames import Frame
from bgdask.io.footage.window import WINDOW
from bgdask.kernels import context
from bgdask.kernels.lanes import Array
from bgdask.kernels.layout import BLOCK, Shape
from bgdask.kernels.scoring import INPUTS, SCORE_STEPS
from bgdask.models.aligner import Aligner, amplified
from bgdask.models.background import Background, Evidence, cell_size, whole
from bgdask.models.classifier import Workspace
from bgdask.models.samples import SAMPLES, align
from bgdask.models.training.augment import augment
from bgdask.models.training.props import Random, Shot, cut_out

_DONOR_FRAMES = 12
_MOST_PIXELS = 30_000_000
"""Of the labelled frames of one scene."""


@dataclass(frozen=True)
class Augmentation:
    """One altered copy of `host`, with objects from `donor`. Number 0 is the sequence itself."""

    host: LabelledSequence
    donor: LabelledSequence
    number: int

    def uses(self, folder: Path | None) -> bool:
        return folder in (self.host.folder, self.donor.folder)


def augmentations_of(sequences: list[LabelledSequence], each: int) -> list[Augmentation]:
    """Each sequence as it is, and then with the objects of each sequence in turn."""
    return [
        Augmentation(host, sequences[(place + number) % len(sequences)], number)
        for number in range(each)
        for place, host in enumerate(sequences)
    ]


class TrainingFrame(NamedTuple):
    """The listed cells of one frame, with one labelled pixel of each."""

    grid: Shape
    listed: Array
    values: Array
    offsets: Array
    labels: Array
    means: Array
    """(svm, cell): the first channel of `values`, which depends on the SVM."""
    scores: Array
    """(svm, cell): the pixel's score."""


class TrainingScene:
    """A model fitted to some frames of an augmentation, and other frames with their labels."""

    def __init__(self, augmentation: Augmentation):
        seed = crc32(augmentation.host.name.encode()), augmentation.number
        self._random = np.random.default_rng(seed)
        frames, labels, self._cell = _render(augmentation, self._random)
        shape, count = frames[0].y.shape, len(frames) - len(labels)
        stack = np.stack([packed(frame) for frame in frames])
        rough = Aligner(stack[0], shape).fit(stack[:count]).poses
        samples = align(stack[:count], shape, np.arange(count), rough)
        self._background = Background(shape)
        self._background.fit(samples, self._background.start(samples, -1, 1), whole(shape))
        self._frames = stack[count:]
        self._poses = amplified(self._background.aligner().fit(self._frames).poses, samples.boost)
        self._evidence = Evidence.empty(len(labels), shape, self._cell)
        self._background.flag(self._frames, self._poses, whole(shape), self._evidence)
        size = np.array(self._evidence.flagged.shape[1:]) * BLOCK
        self._labels = np.stack(
            [_signs(*pair, size) for pair in zip(labels, self._poses, strict=True)]
        )

    def _score(self, svm: Array, frames: slice = slice(None), *inputs: Array) -> None:
        tile, evidence = whole(self._background.shape), self._evidence[frames]
        self._background.score(
            self._frames[frames], self._poses[frames], svm, tile, evidence, *inputs
        )

    def pixels(self, count: int) -> tuple[Array, Array]:
        """The SVM's inputs and the labels (1 or -1) of about `count` pixels of flagged blocks."""
        flagged = self._evidence.flagged
        share = count / max(flagged.sum() * BLOCK**2, 1)
        inputs = np.empty((1, *flagged.shape[1:], BLOCK, INPUTS, BLOCK), np.float32)
        found = []
        for t, labels in enumerate(self._labels):
            self._score(np.zeros((INPUTS + 1, INPUTS + 1), np.float32), slice(t, t + 1), inputs)
            known = flagged[t].repeat(BLOCK, 0).repeat(BLOCK, 1) & (labels != 0)
            y, x = np.nonzero(known & (self._random.random(known.shape) < share))
            found.append((inputs[0, y // BLOCK, x // BLOCK, y % BLOCK, :, x % BLOCK], labels[y, x]))
        return np.concatenate([x for x, _ in found]), np.concatenate([y for _, y in found])

    def frames(self, svms: list[Array | None]) -> list[TrainingFrame]:
        """The labelled frames, each scored by each of the SVMs that is given."""
        evidence, cell, space = self._evidence, self._cell, Workspace(self._evidence)
        grid = evidence.cells.shape[1:3]
        self._score(next(svm for svm in svms if svm is not None))
        frames, places = [], []
        for t, labels in enumerate(self._labels):
            count = context.list_cells(
                evidence.flagged[t], evidence.cells[t], space.near, space.listed, space.values
            )
            listed = space.listed[:count].copy()
            cells = np.array(divmod(listed - context.flat(0, 0, grid[1]), grid[1] + context.PAD))
            within = self._random.integers(cell, size=(2, count))
            y, x = cells * cell + within
            offsets = np.ascontiguousarray(((within + 0.5) / cell - 0.5).T * 32, np.int8)
            means, scores = np.zeros((2, len(svms), count), np.int8)
            frames.append(
                TrainingFrame(
                    grid, listed, space.values[:count].copy(), offsets, labels[y, x], means, scores
                )
            )
            places.append((y, x))
        for number, svm in enumerate(svms):
            if svm is None:
                continue
            self._score(svm)
            for t, (frame, (y, x)) in enumerate(zip(frames, places, strict=True)):
                flagged = evidence.flagged[t, y // BLOCK, x // BLOCK]
                scores = evidence.scores[t, y // BLOCK, x // BLOCK, y % BLOCK, x % BLOCK]
                frame.means[number] = evidence.cells[t, y // cell, x // cell, 0] * flagged
                frame.scores[number] = np.where(flagged, scores, context.UNSCORED * SCORE_STEPS)
        return [frame for frame in frames if frame.labels.any()]


def _signs(label: Array, pose: Array, size: Array) -> Array:
    """A label in the model's place and size: 1 moving, -1 still, 0 unknown."""
    y, x = int(pose["dy"]), int(pose["dx"])
    signs = Image.fromarray((label == MOVING).astype(np.uint8) - (label <= SHADOW))
    return np.asarray(signs.crop((x, y, x + size[1], y + size[0]))).view(np.int8)


def _read(
    sequence: LabelledSequence, samples: int, labelled: int, random: Random
) -> Iterator[tuple[Frame, Array | None]]:
    """Evenly spread frames without labels, then random ones with them."""
    footage = open_footage(sequence.frames)
    labelled = min(labelled, max(_MOST_PIXELS // (footage.shape[0] * footage.shape[1]), 4))
    spread = np.unique(np.linspace(0, len(footage.seconds) - 1, samples).astype(np.int64))
    chosen = np.sort(random.permutation(list(sequence.labels))[:labelled])
    for rows in spread, chosen:
        for row, frame in zip(rows, footage.read(rows), strict=True):
            if frame is None:
                raise UsageError(f"frame {row + 1} of {sequence.frames} cannot be read")
            yield frame, sequence.label(row, footage.shape) if rows is chosen else None


def _shot(frame: Frame, label: Array | None) -> Shot:
    label = np.full(frame.y.shape, UNKNOWN, np.uint8) if label is None else label
    return Shot(Image.fromarray(frame.to_rgb()), Image.fromarray(label))


def _render(augmentation: Augmentation, random: Random) -> tuple[list[Frame], list[Array], int]:
    """The frames of an augmentation, the labels of the last of them, and the size of a cell."""
    samples = int(random.integers(SAMPLES // 2, SAMPLES)) if augmentation.number else SAMPLES
    pairs = list(_read(augmentation.host, samples, WINDOW, random))
    labels = [label for _, label in pairs if label is not None]
    cell = cell_size(labels[0].shape)
    if augmentation.number == 0:
        return [frame for frame, _ in pairs], labels, cell
    donated = _read(augmentation.donor, 0, _DONOR_FRAMES, random)
    props = [prop for pair in donated for prop in cut_out(_shot(*pair))]
    new_cell, samples = 8 if random.random() < 0.2 else 4, len(pairs) - len(labels)
    frames, augmented = augment(
        [_shot(*pair) for pair in pairs], samples, props, new_cell / cell, new_cell, random
    )
    return frames, [np.asarray(label) for label in augmented[samples:]], new_cell
