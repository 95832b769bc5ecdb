"""The task of one tile: some rows of a frame array in, evidence out."""

from dataclasses import dataclass

import numpy as np

from bgdask.io.footage.chunks import FrameArray
from bgdask.io.footage.window import WINDOW
from bgdask.kernels.forms import mark_lost
from bgdask.kernels.lanes import Array
from bgdask.models.background import Background, Evidence, Tile
from bgdask.models.classifier import Classifier
from bgdask.stages.masks.tiling import box_read

_TURN_SECONDS = 2
"""The model gets a turn to learn at least this often, and at least once a window."""


@dataclass(frozen=True)
class TileExaminer:
    """What the tile tasks of a span have in common."""

    model: Background
    svm: Array
    start: int
    """The span's first row, from which turns are counted."""
    turn: int
    """Rows from one turn to the next."""
    lapse: float
    """The time from one turn to the next, as a share of the time that absorbs a still object."""

    @classmethod
    def of(
        cls, model: Background, classifier: Classifier, start: int, period: float, absorb: float
    ) -> "TileExaminer":
        turn = min(2 ** int(np.log2(max(_TURN_SECONDS / period, 1))), WINDOW)
        return cls(model, classifier.svm, start, turn, turn * period / absorb)

    def examine(
        self, source: FrameArray, rows: range, poses: Array, evidence: Evidence, tile: Tile
    ) -> None:
        """For each turn: pass over what plainly matches, learn from one frame, score the rest.

        A frame that `source` cannot give is marked as lost in `poses`.
        """
        model, first = self.model, rows.start - self.start
        frames, lost = source.chunk(rows, box_read(tile, poses, model.shape))
        mark_lost(poses, lost)
        for turn in range(first // self.turn, -(-(first + len(rows)) // self.turn)):
            at = turn * self.turn - first
            some = slice(max(at, 0), min(at + self.turn, len(rows)))
            model.flag(frames[some], poses[some], tile, evidence[some])
            if at >= 0 and not poses["lost"][at]:
                model.learn(frames[at], poses[at], evidence.flagged[at], turn, self.lapse, tile)
            model.score(frames[some], poses[some], self.svm, tile, evidence[some])
