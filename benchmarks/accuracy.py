"""Accuracy under compression, enlargement and changes of light: `python -m benchmarks.accuracy`.

Every labelled sequence is scored by a classifier that was trained without it.
"""

import json
from functools import partial

import numpy as np
from PIL import Image

import bgdask
from benchmarks.footage import BENCH, DATA, decoded, enlarged, video
from bgdask.api.training import fit_classifiers, gather
from bgdask.demo.street import Street
from bgdask.io.archive.labelled import LabelledSequence, find_sequences
from bgdask.io.archive.reader import open_footage
from bgdask.models.classifier import Classifier
from bgdask.runtime.pool import connect
from bgdask.settings import Compute, Method
from bgdask.stages.masks.score import Counts, score_footage

RESULTS = BENCH / "accuracy.json"


class Enlarged(LabelledSequence):
    def label(self, row: int, shape: tuple[int, int]) -> np.ndarray:
        return super().label(row, (shape[0] // 3, shape[1] // 3)).repeat(3, 0).repeat(3, 1)


def darkened(sequence: LabelledSequence):
    """Grey and half as bright, from the middle of the labelled frames on."""
    middle = (min(sequence.labels) + max(sequence.labels)) // 2
    for row, picture in enumerate(enlarged(sequence.frames, 1)):
        grey = np.asarray(Image.fromarray(picture).convert("L").convert("RGB"))
        yield picture if row < middle else grey // 2


def scores(pair: tuple[LabelledSequence, Classifier]) -> dict[str, float]:
    sequence, classifier = pair
    cases = {
        "as given": (sequence.frames, sequence),
        "H.264": (video(f"{sequence.name}-1", partial(enlarged, sequence.frames, 1)), sequence),
        "H.264, 3x": (
            video(f"{sequence.name}-3", partial(enlarged, sequence.frames, 3)),
            Enlarged(sequence.folder, sequence.labels),
        ),
        "darkened": (video(f"{sequence.name}-dark", partial(darkened, sequence)), sequence),
    }
    return {
        name: score_footage(open_footage(path), labels, Method.of(), classifier).measures()["F"]
        for name, (path, labels) in cases.items()
    }


def wallflower(name: str, row: int, **options: float) -> tuple[np.ndarray, np.ndarray]:
    masks = bgdask.subtract(np.stack(list(decoded(DATA / f"clips/{name}.mp4"))), fps=15, **options)
    return masks[row], np.asarray(Image.open(DATA / f"clips/{name}.label{row}.png").convert("L"))


def empty_hour() -> float:
    """The share of foreground in an hour with noise, compression and unevenly drifting light."""
    street = Street(fps=5, seconds=3600, movers=[], noise=4)

    def drifting():
        across = np.linspace(-1, 1, street.width, dtype=np.float32)[:, None]
        for row, frame in enumerate(street.frames()):
            minutes = row / street.fps / 60
            light = 0.75 + 0.25 * np.sin(minutes / 4) + 0.12 * np.sin(minutes) * across
            yield np.minimum(frame * light.astype(np.float32), 255).astype(np.uint8)

    frames = np.stack(list(decoded(video("empty-hour", drifting, street.fps))))
    return float(bgdask.subtract(frames, fps=street.fps).mean())


def main() -> None:
    import pandas as pd

    sequences, compute = find_sequences([DATA / "labelled"]), Compute.of()
    with connect(compute) as pool:
        classifiers = fit_classifiers(pool, sequences, [s.folder for s in sequences], compute)
        rows = gather(pool, "evaluating", scores, list(zip(sequences, classifiers, strict=True)))
    table = pd.DataFrame(rows, [sequence.name for sequence in sequences])
    RESULTS.write_text(json.dumps(table["as given"].to_dict()))
    table.loc["mean"] = table.mean()
    print(table.round(3))
    print(f"LightSwitch, F: {Counts.of(*wallflower('LightSwitch', 1865)).measures()['F']:.3f}")
    print(f"MovedObject, foreground: {wallflower('MovedObject', 985, absorb=5)[0].mean():.2%}")
    print(f"An empty hour, foreground: {empty_hour():.4%}")


if __name__ == "__main__":
    main()
