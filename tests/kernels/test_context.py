import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bgdask.kernels import context, gradients
from bgdask.kernels.layout import BLOCK
from bgdask.kernels.scoring import CHANNELS, SCORE_STEPS
from bgdask.models.background import Evidence
from bgdask.models.classifier import Classifier, Workspace
from tests.kernels import scenes
from tests.kernels.scenes import randoms
from tests.naive import context as naive
from tests.naive.features import window

cells = st.sampled_from([4, 8, 16])
shapes = scenes.shapes | st.tuples(st.integers(60, 130), st.integers(60, 130))
shifts = st.just(0) | st.integers(-20, 20)


class Case:
    """Random weights and evidence. Blocks that are not flagged hold rubbish too."""

    def __init__(self, random, shape, cell, count=1):
        self.weights = np.float32(random.normal(0, 0.2, context.WEIGHTS))
        self.weights[-1, context.BIAS, 0] = -context.RESTING_BIAS
        self.evidence = found = Evidence.empty(count, shape, cell)
        self.grid, self.across = found.cells.shape[1:3], BLOCK // cell
        flags = found.flagged.reshape(count, -1)
        flags[np.arange(count)[:, None], random.integers(flags.shape[1], size=(count, 3))] = True
        found.scores[:] = random.integers(-2 * SCORE_STEPS, 2 * SCORE_STEPS, found.scores.shape)
        found.cells[:] = random.integers(-127, 128, found.cells.shape)

    def output(self, t=0, weights=None):
        flagged = self.evidence.flagged[t]
        cells = self.evidence.cells[t] * naive.enlarge(flagged, self.across)[..., None]
        listed = naive.enlarge(naive.near(flagged), self.across)
        weights = self.weights if weights is None else weights
        return naive.forward(weights, cells / SCORE_STEPS, listed)

    def listing(self):
        space, found = Workspace(self.evidence), self.evidence
        count = context.list_cells(
            found.flagged[0], found.cells[0], space.near, space.listed, space.values
        )
        return space.listed[:count], space.values[:count]

    def places(self):
        """The place of each cell in a flat state."""
        return np.array([context.flat(y, x, self.grid[1]) for y, x in np.ndindex(self.grid)])

    def states(self, count):
        return np.zeros((count, context.flat_size(self.grid), CHANNELS), np.float32)


@given(randoms, shapes, cells, st.sampled_from([2, context.LAYERS + 1]))
def test_the_sparse_network_agrees_with_dense_convolutions(random, shape, cell, kept):
    case = Case(random, shape, cell)
    context.forward(case.weights, *case.listing(), case.grid[1], states := case.states(kept))
    found = states[context.LAYERS % kept, case.places()].reshape(*case.grid, -1)
    np.testing.assert_allclose(found, case.output(), atol=1e-3, rtol=1e-3)


@given(randoms, shapes, cells, shifts, shifts, st.floats(0.05, 0.95))
def test_masks_agree_with_the_twin_and_follow_the_shake(random, shape, cell, dy, dx, sensitivity):
    case, masks = Case(random, shape, cell, count=3), np.zeros((3, *shape), np.uint8)
    dy, dx = (
        np.clip(shift, 1 - side, side - 1) for shift, side in [(dy, shape[0]), (dx, shape[1])]
    )
    classifier = Classifier(Classifier.load().svm, case.weights)
    poses = scenes.poses(3, dy=dy, dx=dx)
    Workspace(case.evidence).decide(classifier, sensitivity, poses, case.evidence, masks)
    for t, flagged in enumerate(case.evidence.flagged):
        scores = scenes.picture(case.evidence.scores[t]) / SCORE_STEPS
        scores[~naive.enlarge(flagged, BLOCK)] = context.UNSCORED
        margin = naive.pixel_logits(case.output(t), scores) + np.log(
            sensitivity / (1 - sensitivity)
        )
        margin[~naive.enlarge(naive.near(flagged), BLOCK)] = -1
        margin = window(margin[: shape[0], : shape[1]], -dy, -dx, shape)
        clear = abs(margin) > 1e-3
        np.testing.assert_array_equal(masks[t][clear], margin[clear] > 0)


@pytest.mark.parametrize(("shape", "cell"), [((1, 1), 16), ((17, 40), 4), ((70, 130), 8)])
def test_the_gradient_agrees_with_finite_differences(shape, cell):
    random = np.random.default_rng(cell)
    case = Case(random, shape, cell)
    case.weights[-1, context.MIX : context.BIAS] *= 0.2
    listed, values = case.listing()
    offsets = random.integers(-16, 16, (len(listed), 2), np.int8)
    scores = random.integers(-SCORE_STEPS, SCORE_STEPS, len(listed), np.int8)
    labels = np.resize(np.int8([1, -1, 0, -1]), len(listed))
    centres = np.unravel_index(np.searchsorted(case.places(), listed), case.grid)

    def loss(weights):
        y, x = centres + offsets.T / 32
        logits = naive.logits(case.output(0, weights), y, x, scores / SCORE_STEPS)
        return 0.5 * naive.loss(logits, labels)

    buffers = case.states(context.LAYERS + 1), case.states(2)
    for _ in range(2):  # The second time shows that the first left nothing behind.
        gradient, pixels = np.zeros_like(case.weights), (offsets, scores, labels)
        found = gradients.add_gradient(
            case.weights, case.grid, listed, values, pixels, 0.5, *buffers, gradient
        )
    assert found == pytest.approx(loss(case.weights), rel=1e-3)
    for layer in range(context.LAYERS):
        for rows in np.s_[: context.TAPS, context.MIX : context.BIAS, context.BIAS]:
            nudge = np.zeros(context.WEIGHTS)
            nudge[layer, rows] = random.normal(0, 1e-7, nudge[layer, rows].shape)
            rise = (loss(case.weights + nudge) - loss(case.weights - nudge)) / 2
            scale = np.linalg.norm(gradient * nudge)
            assert (gradient * nudge).sum() == pytest.approx(rise, abs=1e-3 * scale + 1e-13)
