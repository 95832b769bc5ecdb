"""Fit the SVM to pixels, and the context network to training frames."""

from collections.abc import Callable

import numpy as np

from bgdask.errors import UsageError
from bgdask.kernels import context, gradients
from bgdask.kernels.lanes import Array
from bgdask.kernels.scoring import CHANNELS, INPUTS
from bgdask.models.training.scenes import TrainingFrame

SVM_PIXELS = 30_000
STEPS = 3000
_BATCH = 8
_PEAK_RATE = 0.01
_DECAY = 0.02


def fit_svm(inputs: Array, labels: Array) -> Array:
    """A degree-2 polynomial SVM, as the matrix that `scoring.quadratic_form` reads."""
    from sklearn.svm import LinearSVC

    if len(np.unique(labels)) < 2:
        raise UsageError("the labels must mark both moving pixels (255) and still ones (0)")
    chosen = np.random.default_rng(0).permutation(len(labels))[:SVM_PIXELS]
    inputs, labels = inputs[chosen], labels[chosen]
    rows, columns = np.tril_indices(INPUTS)
    products = np.column_stack([inputs[:, rows] * inputs[:, columns], inputs])
    svm = LinearSVC(C=0.1, dual=False, tol=1e-3).fit(products, labels)
    form = np.zeros((INPUTS + 1, INPUTS + 1), np.float32)
    form[rows, columns], form[:INPUTS, INPUTS] = np.split(svm.coef_[0], [len(rows)])
    form[INPUTS, INPUTS] = svm.intercept_[0]
    return form


def _first_weights(random: np.random.Generator) -> Array:
    weights = random.normal(0, 0.1, context.WEIGHTS).astype(np.float32)
    weights[:, : context.TAPS] += 0.05
    weights[:, context.BIAS] = 0
    weights[0, context.BIAS] = 0.3
    weights[-1, context.MIX :] *= 0.1
    weights[-1, context.BIAS, :2] = 1
    return weights


def fit_context(
    scenes: list[list[TrainingFrame]],
    svm: int,
    start: Array | None = None,
    advance: Callable[[float], None] = lambda _: None,
) -> Array:
    """AdamW on the logistic loss of pixels, scored by SVM number `svm` of the frames.

    Weights to `start` from are only adjusted, in fewer and smaller steps.
    """
    random = np.random.default_rng(0)
    steps, peak = (STEPS, _PEAK_RATE) if start is None else (STEPS // 10, _PEAK_RATE / 10)
    # F counts a scene of small objects as much as one of large ones, so the loss leans that way.
    weighted = [
        (frame, 1 / np.sqrt(np.mean([(each.labels > 0).sum() for each in scene]) + 50))
        for scene in filter(None, scenes)
        for frame in scene
    ]
    size = max(context.flat_size(frame.grid) for frame, _ in weighted)
    states = np.zeros((context.LAYERS + 1, size, CHANNELS), np.float32)
    slopes = np.zeros((2, size, CHANNELS), np.float32)
    weights = _first_weights(random) if start is None else start.copy()
    mean, square = np.zeros((2, *weights.shape), np.float32)
    for step in range(steps):
        gradient = np.zeros_like(weights)
        for number in random.integers(len(weighted), size=_BATCH):
            frame, weight = weighted[number]
            values = frame.values.copy()
            values[:, 0] = frame.means[svm]
            pixels = (frame.offsets, frame.scores[svm], frame.labels)
            gradients.add_gradient(
                weights,
                frame.grid,
                frame.listed,
                values,
                pixels,
                weight,
                states,
                slopes,
                gradient,
            )
        mean += 0.1 * (gradient - mean)
        square += max(0.01, 1 / (step + 1)) * (gradient**2 - square)
        rate = np.float32(peak * min((step + 1) / 100, 1 - step / steps))
        weights -= rate * (mean / (np.sqrt(square) + 1e-6) + _DECAY * weights)
        advance(1 / steps)
    return weights
