"""Kernels check no bounds. Here their arrays touch pages that fault, so a stray access crashes."""

import ctypes
import mmap
from functools import partial

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from bgdask.kernels import layout
from bgdask.kernels.forms import WEIGHT, WEIGHT_STEPS, WIDTH
from bgdask.kernels.layout import BLOCK
from bgdask.models.aligner import Aligner, thumbnail, thumbnail_step
from bgdask.models.background import Background, Evidence, whole
from bgdask.models.classifier import Classifier, Workspace
from bgdask.models.samples import Samples
from tests.kernels import scenes

FRAMES = 4
PAGE = mmap.PAGESIZE


def fenced(array, at_end):
    """A copy that starts just after a forbidden page, or ends just before one."""
    size = -(-array.nbytes // PAGE) * PAGE
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * PAGE), np.uint8)
    for fence in memory[:PAGE], memory[-PAGE:]:
        address = ctypes.c_void_p(fence.ctypes.data)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(PAGE), 0) == 0
    start = PAGE + (size - array.nbytes) * at_end
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def run_every_kernel(seed, shape, cell, shake, place):
    """On frames of black and white noise, with every array put in its `place`."""
    random, tile, classifier = np.random.default_rng(seed), whole(shape), Classifier.load()
    frames = place(255 * scenes.stack([scenes.noise(random, shape, 0, 1) for _ in range(FRAMES)]))
    shifts = shake * np.array([-1, 0, 0, 1])
    poses = place(scenes.poses(FRAMES, dy=shifts, dx=shifts, gain=random.choice([1 / 8, 1, 24])))
    found = [Aligner(frames[0], shape).fit(frames).poses]
    found += [thumbnail(frames[t], shape, shifts[t], shifts[t]) for t in (0, -1)]

    background = Background(shape)
    background.mixtures, background.ages = place(background.mixtures), place(background.ages + 1)
    rows = -(-shape[0] // thumbnail_step(shape))
    clear = place(np.ones((FRAMES, rows, layout.blocks_in(shape)[1] * BLOCK), np.uint8))
    background.fit(Samples(frames, poses, np.arange(FRAMES), 1), clear, tile)

    evidence = Evidence(*map(place, vars(Evidence.empty(FRAMES, shape, cell)).values()))
    background.flag(frames, poses, tile, evidence)
    found.append(evidence.flagged.copy())
    evidence.flagged[:] = True
    for turn in range(FRAMES):
        background.learn(frames[turn], poses[turn], evidence.flagged[turn], turn, 1.0, tile)
    background.score(frames, poses, place(classifier.svm), tile, evidence)

    space, masks = Workspace(evidence), place(np.zeros((FRAMES, *shape), np.uint8))
    vars(space).update({name: place(array) for name, array in vars(space).items()})
    space.decide(classifier, 0.9999, poses, evidence, masks)
    return background.mixtures, masks, evidence.scores, evidence.cells, *found


@given(st.integers(0, 99), scenes.shapes, st.sampled_from([4, 8, 16]), st.integers(-70, 70))
@example(0, (1, 1), 16, 0)
@example(1, (16, 16), 4, 3000)
@example(2, (1, 700), 8, 1)
@example(3, (700, 1), 4, -1)
@example(4, (161, 175), 4, 9)
def test_no_kernel_strays_or_overflows_on_tiny_odd_and_shaken_frames(seed, shape, cell, shake):
    mixtures, masks, *_ = plain = run_every_kernel(seed, shape, cell, shake, np.copy)
    assert (mixtures[..., WIDTH, :] > 0).all()
    np.testing.assert_allclose(mixtures[..., WEIGHT, :].sum(axis=-2), WEIGHT_STEPS, atol=2)
    assert masks.max() <= 1
    for at_end in False, True:
        again = run_every_kernel(seed, shape, cell, shake, partial(fenced, at_end=at_end))
        for found, expected in zip(again, plain, strict=True):
            np.testing.assert_array_equal(found, expected)
