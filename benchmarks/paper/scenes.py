"""One model for each labelled sequence, and what the kernels make of a few of its frames."""

from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.footage import made
from benchmarks.peers import spread_rows
from bgdask.demo.street import Street
from bgdask.io.archive.labelled import MOVING, LabelledSequence, find_sequences
from bgdask.io.archive.reader import open_footage
from bgdask.io.footage.chunks import packed
from bgdask.kernels.features import ROW_SUMS, block_features
from bgdask.kernels.forms import FEATURES
from bgdask.kernels.kda import ABSENT
from bgdask.kernels.lanes import LANES, Array
from bgdask.kernels.layout import BLOCK, blocks_in
from bgdask.kernels.scoring import INPUTS
from bgdask.models.aligner import amplified, thumbnail_step
from bgdask.models.background import Background, Evidence, cell_size, whole
from bgdask.models.samples import Anchor, draw_samples


def street() -> LabelledSequence:
    """The rendered street as a labelled sequence: the one scene whose frames may be shown."""

    def write(folder: Path) -> None:
        scene = Street(seconds=16, walkers=3, cars=1)
        for part in "input", "groundtruth":
            (folder / part).mkdir(parents=True, exist_ok=True)
        for row in range(len(scene)):
            Image.fromarray(scene.frame(row)).save(folder / f"input/in{row:06}.jpg", quality=90)
            Image.fromarray(scene.mask(row) * MOVING).save(folder / f"groundtruth/gt{row:06}.png")

    return find_sequences([made("street", write)])[0]


class Scene:
    """The model is fitted as at the start of a span, and is not updated."""

    def __init__(self, sequence: LabelledSequence):
        footage, rows = open_footage(sequence.frames), np.array(spread_rows(sequence))
        self.shape = shape = footage.shape
        self.labels = np.stack([sequence.label(row, shape) for row in rows])
        self._frames = np.stack([packed(frame) for frame in footage.read(rows)])
        (anchor,) = footage.read(np.array([0]))
        self._samples, self._background = (
            draw_samples(footage, range(len(footage)), Anchor(0, packed(anchor))),
            Background(shape),
        )
        self._clear = self._background.start(self._samples, 0, 1)
        self._background.fit(self._samples, self._clear, whole(shape))
        poses = self._background.aligner().fit(self._frames).poses
        self._poses = amplified(poses, self._samples.boost)
        self._poses["slack"] = 1  # The paper does not widen the modes for a frame that fits badly.

    def inputs(self) -> Array:
        """The SVM's inputs as (frame, y, x, input), with the gate open."""
        evidence = Evidence.empty(len(self._frames), self.shape, cell_size(self.shape))
        evidence.flagged[:] = True
        inputs = np.empty((*evidence.flagged.shape, BLOCK, INPUTS, LANES), np.float32)
        svm = np.zeros((INPUTS + 1, INPUTS + 1), np.float32)
        self._background.score(self._frames, self._poses, svm, whole(self.shape), evidence, inputs)
        return self._in_frames(inputs)

    def samples(self) -> Array:
        """What the model is fitted to, as (strip, sample, lane).

        A strip is one feature in one row of a block.
        """
        features = self._features(self._samples.frames, self._samples.poses)
        count, rows, columns = features.shape[:3]
        clear = self._clear.take(
            np.arange(rows * BLOCK) // thumbnail_step(self.shape), 1, mode="clip"
        )
        clear = clear.reshape(count, rows, BLOCK, columns, 1, LANES).swapaxes(2, 3)
        return _strips(np.where(clear, features, np.float32(ABSENT)))

    def values(self) -> Array:
        """The features of the labelled frames, as (strip, frame, lane)."""
        return _strips(self._features(self._frames, self._poses))

    def pictures(self, strips: Array) -> Array:
        """From (strip, frame, lane) to (frame, y, x, feature)."""
        size = (-1, *blocks_in(self.shape), BLOCK, FEATURES, LANES)
        return self._in_frames(strips.swapaxes(0, 1).reshape(size))

    def _features(self, frames: Array, poses: Array) -> Array:
        sums, grid = np.empty(ROW_SUMS, np.float32), blocks_in(self.shape)
        out = np.empty((len(frames), *grid, BLOCK, FEATURES, LANES), np.float32)
        for t, y, x in np.ndindex(out.shape[:3]):
            block_features(
                frames[t], self.shape, poses[t], y * BLOCK, x * BLOCK, sums, out[t, y, x]
            )
        return out

    def _in_frames(self, blocks: Array) -> Array:
        """Move each frame's blocks from the model's place to its own."""
        height, width = self.shape
        out = np.empty((len(blocks), height, width, blocks.shape[-2]), np.float32)
        for picture, own, pose in zip(out, blocks, self._poses, strict=True):
            y = np.clip(np.arange(height) - pose["dy"], 0, height - 1)[:, None]
            x = np.clip(np.arange(width) - pose["dx"], 0, width - 1)
            picture[:] = own[y // BLOCK, x // BLOCK, y % BLOCK, :, x % BLOCK]
        return out


def _strips(blocks: Array) -> Array:
    return np.ascontiguousarray(blocks.reshape(len(blocks), -1, LANES).swapaxes(0, 1))
