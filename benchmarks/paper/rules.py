"""Ways to turn a pixel's inputs into a decision. Each is tuned on other sequences' pixels."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from bgdask.io.archive.labelled import MOVING, SHADOW
from bgdask.kernels.forms import FEATURES
from bgdask.kernels.lanes import Array
from bgdask.kernels.scoring import INPUTS
from bgdask.models.training.fitting import fit_svm

MOVING_PIXELS, STILL_PIXELS = 3000, 12_000
Score = Callable[[Array], Array]
"""From (pixel, input) to a number that is higher for foreground."""


class Pixels(NamedTuple):
    """Some pixels of one sequence. Each stands for `weights` others of its class."""

    inputs: Array
    moving: Array
    weights: Array

    @classmethod
    def draw(cls, inputs: Array, labels: Array) -> "Pixels":
        random, counts = np.random.default_rng(0), (MOVING_PIXELS, STILL_PIXELS)
        classes = np.flatnonzero(labels == MOVING), np.flatnonzero(labels <= SHADOW)
        chosen = np.concatenate(list(map(random.choice, classes, counts)))
        weights = np.repeat(np.divide(list(map(len, classes)), counts), counts)
        return cls(
            inputs.reshape(labels.size, -1)[chosen], np.repeat([True, False], counts), weights
        )

    def f(self, scores: Array, thresholds: Array) -> Array:
        hits, false = (
            self.weights[own][0] * (own.sum() - np.sort(scores[own]).searchsorted(thresholds))
            for own in (self.moving, ~self.moving)
        )
        return 2 * hits / (hits + false + self.weights[self.moving].sum())


Rule = Callable[[list[Pixels]], list[Score]]
"""Gives the candidates from which `tune` chooses."""


def svm(used: int) -> Rule:
    """The product's SVM, on the first `used` inputs."""

    def train(training: list[Pixels]) -> list[Score]:
        inputs = np.concatenate([pixels.inputs[:, :used] for pixels in training])
        moving = np.concatenate([pixels.moving for pixels in training])
        form = fit_svm(np.pad(inputs, [(0, 0), (0, INPUTS - used)]), np.where(moving, 1, -1))

        def score(inputs: Array) -> Array:
            x = inputs[:, :used]
            return np.einsum("ij,ij->i", x @ form[:used, :used] + form[:used, INPUTS], x)

        return [score]

    return train


def mean_likelihood(_training: list[Pixels]) -> list[Score]:
    """Each likelihood is relative to its density's peak."""

    def score(inputs: Array) -> Array:
        costs = np.minimum(np.exp2(8 * inputs[:, :FEATURES]) - 1, 150)
        return -np.log(np.exp(-costs / 2).mean(axis=1))

    return [score]


def mean_surprise(_training: list[Pixels]) -> list[Score]:
    return [lambda inputs: inputs[:, :FEATURES].mean(axis=1)]


def vote(_training: list[Pixels]) -> list[Score]:
    """So many features are over a threshold just when the surprise of that rank is."""

    def score(votes: int, inputs: Array) -> Array:
        return np.sort(inputs[:, :FEATURES], axis=1)[:, -votes]

    return [partial(score, votes) for votes in range(1, FEATURES + 1)]


def tune(rule: Rule, training: list[Pixels]) -> tuple[Score, float]:
    """The candidate and the threshold with the best mean F on the training sequences."""
    tried = []
    for score in rule(training):
        scores = [score(pixels.inputs) for pixels in training]
        thresholds = np.quantile(scores, np.linspace(0.5, 1, 200))
        f = np.mean([p.f(own, thresholds) for p, own in zip(training, scores, strict=True)], axis=0)
        tried.append((f.max(), score, thresholds[f.argmax()]))
    return max(tried, key=lambda trial: trial[0])[1:]
