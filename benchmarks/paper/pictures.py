"""The plot and the example masks of docs/comparison.md."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from benchmarks import peers
from benchmarks.paper.trials import DENSITIES, RECALLS, VARIANTS, Outcome, example_frame
from bgdask.io.archive.labelled import LabelledSequence
from bgdask.io.archive.reader import open_footage
from bgdask.stages.masks.score import Counts

Outcomes = dict[str, dict[str, Outcome]]
_FEATURE_SETS = list(VARIANTS)[:4]
_PANELS = {
    "Inputs of the SVM": _FEATURE_SETS,
    "Ways to combine the eleven": ["eleven features", "mean likelihood", "vote", "mean surprise"],
    "Densities": list(DENSITIES),
}


def curves(outcomes: Outcomes, sequences: list[LabelledSequence], path: Path) -> None:
    figure = Figure((12, 4.2), layout="constrained")
    panels = figure.subplots(1, len(_PANELS), sharey=True)
    for axes, (title, variants) in zip(panels, _PANELS.items(), strict=True):
        for variant, dashes in zip(variants, ["-", "--", "-.", ":"], strict=False):
            precisions = np.mean([outcomes[variant][s.name].precisions for s in sequences], axis=0)
            label = "SVM" if axes is panels[1] and variant == variants[0] else variant
            axes.plot(RECALLS, precisions, dashes, label=label)
        axes.set(title=title, xlabel="recall", xlim=(0.3, 1), ylim=(0.3, 1))
        axes.grid(alpha=0.3)
    for name, marker in zip(peers.PEERS, "os^D", strict=True):
        each = [Counts(*peers.record(name, s)["spread_counts"]).measures() for s in sequences]
        point = [np.mean([own[measure] for own in each]) for measure in ("recall", "precision")]
        panels[0].plot(*point, marker, color="0.2", label=f"{name}, cleaned")
    panels[0].set_ylabel("precision")
    for axes in panels:
        axes.legend(loc="lower left", fontsize=9)
    figure.savefig(path, dpi=100)


def _masks(outcomes: Outcomes, sequence: LabelledSequence) -> tuple[int, dict[str, np.ndarray]]:
    """The example's row, and its masks by method."""
    rows, shape = peers.spread_rows(sequence), open_footage(sequence.frames).shape
    at = example_frame(np.stack([sequence.label(row, shape) for row in rows]))
    ours = {variant: outcomes[variant][sequence.name].example for variant in _FEATURE_SETS}
    theirs = {name: peers.record(name, sequence)["spread_masks"][at] for name in peers.PEERS}
    return rows[at], ours | theirs


def _sheet(rows: list[list[tuple[str, np.ndarray]]], names: list[str], path: Path) -> None:
    figure = Figure((1.7 * len(rows[0]), 1.35 * len(rows) + 0.2), layout="constrained")
    for line, row, name in zip(figure.subplots(len(rows), len(rows[0])), rows, names, strict=True):
        for axes, (title, picture) in zip(line, row, strict=True):
            axes.imshow(picture, cmap="gray", vmin=0, vmax=1, aspect="auto")
            axes.set(xticks=[], yticks=[])
            axes.set_title(title, fontsize=9)
        line[0].set_ylabel(name, fontsize=9)
    figure.savefig(path, dpi=110)
    Image.open(path).convert("RGB").quantize().save(path, optimize=True)


def real_examples(outcomes: Outcomes, sequences: list[LabelledSequence], path: Path) -> None:
    """Masks alone: the frames and labels are not ours to publish."""
    rows, names = [], []
    for sequence in sequences:
        row, masks = _masks(outcomes, sequence)
        rows.append([("" if rows else title, mask) for title, mask in masks.items()])
        names.append(f"{sequence.name}\nframe {row + 1}")
    _sheet(rows, names, path)


def rendered_example(outcomes: Outcomes, sequence: LabelledSequence, path: Path) -> None:
    row, masks = _masks(outcomes, sequence)
    (frame,) = open_footage(sequence.frames).read(np.array([row]))
    shown, truth = frame.to_rgb(), sequence.label(row, frame.y.shape)
    pairs, count = list(masks.items()), len(_FEATURE_SETS)
    _sheet([[("frame", shown), *pairs[:count]], [("truth", truth), *pairs[count:]]], ["", ""], path)
