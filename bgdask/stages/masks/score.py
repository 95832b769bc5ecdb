"""Run the method on a labelled sequence, span by span as a job does, and count its errors."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bgdask.errors import UsageError
from bgdask.io.archive.labelled import MOVING, SHADOW, LabelledSequence
from bgdask.io.archive.reader import FrameReader
from bgdask.io.footage.frames import FOREGROUND, UNPROCESSED
from bgdask.models.classifier import Classifier
from bgdask.settings import Method
from bgdask.stages.masks.subtract import subtract_all
from bgdask.tasks import Parallel, serial


class Counts(NamedTuple):
    hits: int
    false: int
    missed: int
    rejected: int

    @classmethod
    def of(cls, mask: NDArray[np.uint8], label: NDArray[np.uint8]) -> "Counts":
        found, moving, still = mask == FOREGROUND, label == MOVING, label <= SHADOW
        hits, false, all_moving, all_still = map(
            np.count_nonzero, (found & moving, found & still, moving, still)
        )
        return cls(int(hits), int(false), int(all_moving - hits), int(all_still - false))

    def measures(self) -> dict[str, float]:
        """CDnet's seven. PWC is the percentage of wrong classifications."""
        hits, false, missed, rejected = self
        return {
            "recall": hits / max(hits + missed, 1),
            "specificity": rejected / max(rejected + false, 1),
            "FPR": false / max(rejected + false, 1),
            "FNR": missed / max(hits + missed, 1),
            "PWC": 100 * (false + missed) / max(sum(self), 1),
            "precision": hits / max(hits + false, 1),
            "F": 2 * hits / max(2 * hits + false + missed, 1),
        }


def score_footage(
    footage: FrameReader,
    sequence: LabelledSequence,
    method: Method,
    classifier: Classifier,
    parallel: Parallel = serial,
) -> Counts:
    totals = np.zeros(4, np.int64)
    for first, masks in subtract_all(footage, method, classifier, parallel=parallel):
        for row, mask in enumerate(masks, first):
            if row not in sequence.labels:
                continue
            if mask[0, 0] == UNPROCESSED:
                raise UsageError(f"frame {row + 1} of {sequence.frames} cannot be read")
            totals += Counts.of(mask, sequence.label(row, footage.shape))
    return Counts(*totals.tolist())
