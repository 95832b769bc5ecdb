"""Compile the survey's kernels ahead of their use."""

from functools import cache

import numpy as np

from bgdask.runtime.compiling import compile_once, on_compiling
from bgdask.runtime.progress import say
from bgdask.survey.cascade import Cascade
from bgdask.survey.features import describe
from bgdask.survey.lessons import Lesson


def warm_up() -> None:
    """Call every kernel on a tiny image."""
    noise = np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)
    Cascade.untaught().learn([Lesson.of(describe(noise), np.zeros((16, 16), np.uint8))])


def compile_first() -> None:
    """Fill Numba's cache in this process, and say so if that takes time."""
    announce = cache(lambda: say("Compiling, once for this machine..."))
    with on_compiling(announce):
        compile_once(warm_up)
