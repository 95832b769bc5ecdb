"""The experiments: every variant on each sequence left out, and what the densities cost."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from benchmarks import peers
from benchmarks.paper import densities, rules
from benchmarks.paper.densities import timed
from benchmarks.paper.rules import Pixels
from benchmarks.paper.scenes import Scene
from bgdask.io.archive.labelled import MOVING, SHADOW, LabelledSequence
from bgdask.kernels.forms import FEATURES, MODES, WEIGHT
from bgdask.kernels.lanes import LANES, Array
from bgdask.kernels.scoring import INPUTS
from bgdask.stages.masks.score import Counts

KERNELS = "bgdask's kernels"
DENSITIES = {
    "KDA": densities.approximate,
    "exact kernel density": densities.exact,
    "three Gaussians by EM": densities.fixed,
}
VARIANTS = {
    "colour": (KERNELS, rules.svm(3)),
    "colour and gradient": (KERNELS, rules.svm(5)),
    "eleven features": (KERNELS, rules.svm(FEATURES)),
    "eleven and colour ratios": (KERNELS, rules.svm(INPUTS)),
    "mean likelihood": (KERNELS, rules.mean_likelihood),
    "vote": (KERNELS, rules.vote),
    "mean surprise": (KERNELS, rules.mean_surprise),
} | {name: (name, rules.svm(FEATURES)) for name in DENSITIES}
"""Where each variant's inputs come from, and its rule."""
RECALLS = np.linspace(0.02, 0.99, 98)
_SCANNED_ROWS = 40
"""Of blocks, in each sequence."""
_STRIPS = 64 * FEATURES
"""In a batch, which stays in the cache."""


class Outcome(NamedTuple):
    """One variant on one sequence."""

    f: float
    cleaned_f: float
    best_f: float
    """At the threshold that suits this sequence, which a user could not know."""
    precisions: Array
    """At RECALLS."""
    example: Array


@dataclass
class Costs:
    """Sums over the sequences, by (method, measure)."""

    sums: Counter = field(default_factory=Counter)

    def add(self, method: str, measure: str, amount: float, per: float) -> None:
        self.sums.update({(method, measure): amount, (method, measure, "per"): per})

    def mean(self, method: str, measure: str) -> float:
        return self.sums[method, measure] / self.sums[method, measure, "per"]


def example_frame(labels: Array) -> int:
    """A busy frame: the one at the upper quartile of foreground."""
    return int((labels == MOVING).sum(axis=(1, 2)).argsort()[len(labels) * 3 // 4])


def _surprises(density: str, samples: Array, values: Array, costs: Costs) -> Array:
    fit, pixels = DENSITIES[density], len(samples) // FEATURES * LANES
    exact, count = fit is densities.exact, samples.shape[1]
    mixtures, surprises = densities.room_for(samples, count if exact else MODES), values.copy()
    costs.add(density, "fit", 1e9 * timed(fit, samples, mixtures)[1], pixels)
    costs.add(density, "Gaussians", np.count_nonzero(mixtures[:, :, WEIGHT]), pixels * FEATURES)
    # As int16. The exact density needs only its samples and a bandwidth.
    costs.add(density, "bytes", 2 * FEATURES * (count + 1 if exact else 3 * MODES) * pixels, pixels)
    _, seconds = timed(densities.to_surprises, mixtures, densities.peaks(mixtures), surprises)
    costs.add(density, "look-up", 1e9 * seconds, pixels * values.shape[1])
    return surprises


def inputs_of(scene: Scene, costs: Costs) -> dict[str, Array]:
    inputs, samples, values = {KERNELS: scene.inputs()}, scene.samples(), scene.values()
    for density in DENSITIES:
        starts = range(_STRIPS, len(samples), _STRIPS)
        batches = zip(np.split(samples, starts), np.split(values, starts), strict=True)
        surprises = np.concatenate([_surprises(density, *batch, costs) for batch in batches])
        inputs[density] = scene.pictures(surprises)
    return inputs


def compare_scans(scene: Scene, costs: Costs) -> None:
    rows = (samples := scene.samples()).reshape(-1, FEATURES, *samples.shape[1:])
    samples = np.concatenate(np.random.default_rng(0).choice(rows, _SCANNED_ROWS, replace=False))
    _, scan = timed(densities.approximate, samples, mixtures := densities.room_for(samples, MODES))
    (ends, widths), plain = timed(densities.plain_mean_shift, samples)
    costs.add("scan", "fit", 1e9 * scan, _SCANNED_ROWS * LANES)
    costs.add("plain", "fit", 1e9 * plain, _SCANNED_ROWS * LANES)
    for strip, lane in np.ndindex(widths.shape):
        own = ends[strip, :, lane], widths[strip, lane], mixtures[strip, ..., lane]
        same, count = densities.same_modes(*own)
        costs.add("scan", "same", same, 1)
        costs.add("scan", "same of several", same and count > 1, count > 1)
        costs.add("plain", "several", count > 1, 1)


def judge(scores: Array, threshold: float, labels: Array) -> Outcome:
    masks = np.uint8(scores >= threshold)
    cleaned = np.stack([peers.clean(mask) for mask in masks])
    moving, still = np.sort(scores[labels == MOVING]), np.sort(scores[labels <= SHADOW])
    levels = np.quantile(moving, 1 - RECALLS)
    hits, false = (len(own) - own.searchsorted(levels) for own in (moving, still))
    f, cleaned_f = (Counts.of(own, labels).measures()["F"] for own in (masks, cleaned))
    best_f = (2 * hits / (hits + false + len(moving))).max()
    return Outcome(f, cleaned_f, best_f, hits / (hits + false), masks[example_frame(labels)].copy())


def leave_one_out(
    sequences: list[LabelledSequence], unseen: LabelledSequence, costs: Costs
) -> dict[str, dict[str, Outcome]]:
    """By variant and sequence. `unseen` is scored too, and is never trained on."""
    scenes, pixels = {sequence.name: Scene(sequence) for sequence in sequences}, {}
    for name, scene in scenes.items():
        compare_scans(scene, costs)
        for source, inputs in inputs_of(scene, costs).items():
            pixels[source, name] = Pixels.draw(inputs, scene.labels)

    outcomes: dict[str, dict[str, Outcome]] = {variant: {} for variant in VARIANTS}
    for name, scene in (scenes | {unseen.name: Scene(unseen)}).items():
        inputs = inputs_of(scene, Costs())
        for variant, (source, rule) in VARIANTS.items():
            training = [pixels[source, other] for other in scenes if other != name]
            score, threshold = rules.tune(rule, training)
            scores = np.stack(
                [score(frame.reshape(-1, frame.shape[-1])) for frame in inputs[source]]
            )
            outcomes[variant][name] = judge(
                scores.reshape(scene.labels.shape), threshold, scene.labels
            )
    return outcomes
