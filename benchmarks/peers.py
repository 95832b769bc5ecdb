"""Other subtractors, measured on every labelled frame.

python -m benchmarks.peers [NAME...]

Results are kept in BGDASK_BENCH, since SuBSENSE takes minutes. It needs `pip install pybgs`, which
builds against Debian's libopencv-dev.
"""

import contextlib
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from benchmarks.footage import BENCH, DATA
from bgdask.io.archive.labelled import LabelledSequence, find_sequences
from bgdask.stages.masks.score import Counts

SPREAD_FRAMES = 30
Subtractor = Callable[[np.ndarray], np.ndarray]
"""From a BGR frame to a mask of 0 and 1."""


def clean(mask: np.ndarray) -> np.ndarray:
    """A 5x5 median, then a 7x7 closing."""
    return cv2.morphologyEx(cv2.medianBlur(mask, 5), cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8))


def opencv(create: Callable[[], Any]) -> Subtractor:
    """With its defaults, shadows dropped, and cleaned."""
    model = create()
    return lambda frame: clean(cv2.threshold(model.apply(frame), 254, 1, cv2.THRESH_BINARY)[1])


def subsense() -> Subtractor:
    """With its defaults. It cleans its own masks."""
    import pybgs

    # It reads and writes its settings under the current folder.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("config").mkdir()
        model = pybgs.SuBSENSE()
    return lambda frame: model.apply(frame) >> 7


PEERS: dict[str, Callable[[], Subtractor]] = {
    "MOG2": partial(opencv, cv2.createBackgroundSubtractorMOG2),
    "KNN": partial(opencv, cv2.createBackgroundSubtractorKNN),
    "GSOC": partial(opencv, cv2.bgsegm.createBackgroundSubtractorGSOC),
    "SuBSENSE": subsense,
}


class Measured(NamedTuple):
    f: dict[str, float]
    """By sequence."""
    ns: float
    """CPU nanoseconds a pixel to subtract and clean, without decoding."""


def sequences() -> list[LabelledSequence]:
    return find_sequences([DATA / "labelled"])


def spread_rows(sequence: LabelledSequence) -> list[int]:
    """A fixed subsample of the labelled frames, evenly spaced."""
    rows = list(sequence.labels)
    return [rows[at] for at in np.unique(np.linspace(0, len(rows) - 1, SPREAD_FRAMES, dtype=int))]


def _run(name: str, sequence: LabelledSequence) -> dict[str, Any]:
    cv2.setNumThreads(1)
    subtract, wanted = PEERS[name](), spread_rows(sequence)
    counts, seconds, pixels, masks = {}, 0.0, 0, []
    for row, path in enumerate(sorted(sequence.frames.glob("*.jpg"))):
        frame = cv2.imread(str(path))
        started = time.process_time()
        mask = subtract(frame)
        seconds, pixels = seconds + time.process_time() - started, pixels + mask.size
        if row in sequence.labels:
            counts[row] = Counts.of(mask, sequence.label(row, mask.shape))
        if row in wanted:
            masks.append(mask)
    return {
        "counts": np.sum(list(counts.values()), axis=0),
        "spread_counts": np.sum([counts[row] for row in wanted], axis=0),
        "spread_masks": np.stack(masks),
        "seconds": seconds,
        "pixels": pixels,
    }


def record(name: str, sequence: LabelledSequence) -> dict[str, np.ndarray]:
    """A peer's counts and time on one sequence, and its counts and masks at `spread_rows`."""
    path = BENCH / "peers" / name / f"{sequence.name}.npz"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(unfinished := path.with_suffix(".part.npz"), **_run(name, sequence))
        unfinished.rename(path)
    with np.load(path) as arrays:
        return dict(arrays)


def measured(name: str) -> Measured:
    """One of PEERS on all the labelled sequences. Only the first call runs it."""
    records = {sequence.name: record(name, sequence) for sequence in sequences()}
    seconds, pixels = (sum(r[key] for r in records.values()) for key in ("seconds", "pixels"))
    f = {key: Counts(*r["counts"].tolist()).measures()["F"] for key, r in records.items()}
    return Measured(f, float(1e9 * seconds / pixels))


if __name__ == "__main__":
    for peer in sys.argv[1:] or PEERS:
        f, ns = measured(peer)
        print(f"{peer}: mean F {np.mean(list(f.values())):.3f}, {ns:.0f} ns a pixel")
        print("  " + ", ".join(f"{sequence} {value:.3f}" for sequence, value in f.items()))
