"""The alternatives to KDA, vectorised like it so that their times compare.

Samples are (strip, sample, lane) and mixtures are (strip, Gaussian, parameter, lane).
"""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from bgdask.kernels import kda
from bgdask.kernels.features import LEAST_BANDWIDTH
from bgdask.kernels.forms import FEATURES, MEAN, MODES, WEIGHT, WIDTH
from bgdask.kernels.jit import inline
from bgdask.kernels.kda import ABSENT, gaussian
from bgdask.kernels.lanes import (
    LANES,
    Array,
    Lanes,
    any_lane,
    exp2,
    load,
    rough_log2,
    spread,
    store,
    where,
)
from bgdask.kernels.layout import load_mode

EM_STEPS = 10
AT_REST = 1e-3
"""Plain mean shift stops at a step of this many bandwidths."""
_LN2 = math.log(2)


@inline
def _put(mixtures: Array, strip: int, number: int, mode: tuple[Lanes, Lanes, Lanes]) -> None:
    for parameter, value in enumerate(mode):
        store(mixtures, value, strip, number, parameter)


@inline
def approximate(samples: Array, mixtures: Array) -> None:
    steps, stored = np.empty_like(samples[0]), np.empty((MODES, 3, LANES), np.int16)
    for strip, own in enumerate(samples):
        kda.approximate(own, kda.bandwidth(own, LEAST_BANDWIDTH[strip % FEATURES], steps), stored)
        for number in range(MODES):
            _put(mixtures, strip, number, load_mode(stored, number))


@inline
def exact(samples: Array, mixtures: Array) -> None:
    """Equation 1: a Gaussian for each sample."""
    steps = np.empty_like(samples[0])
    for strip, own in enumerate(samples):
        width = kda.bandwidth(own, LEAST_BANDWIDTH[strip % FEATURES], steps)
        for i in range(len(own)):
            _put(mixtures, strip, i, (load(own, i), width, load(own, i) < ABSENT))


@inline
def _em_step(samples: Array, least: float, mixture: Array, shares: Array, sums: Array) -> None:
    sums[:] = 1e-9
    for i in range(len(samples)):
        x, density = load(samples, i), spread(1e-30)
        for k in range(MODES):
            inverse = 1.0 / load(mixture, k, WIDTH)
            share = gaussian((x - load(mixture, k, MEAN)) * inverse) + 1e-12
            store(shares, share * load(mixture, k, WEIGHT) * inverse, k)
            density += load(shares, k)
        scale = (x < ABSENT) / density
        for k in range(MODES):
            term = load(shares, k) * scale
            for power in range(3):
                store(sums, load(sums, k, power) + term, k, power)
                term *= x
    for k in range(MODES):
        mass = load(sums, k, 0)
        mean = load(sums, k, 1) / mass
        store(mixture, mean, k, MEAN)
        store(mixture, math.sqrt(max(load(sums, k, 2) / mass - mean * mean, least**2)), k, WIDTH)
        store(mixture, mass, k, WEIGHT)


@inline
def fixed(samples: Array, mixtures: Array) -> None:
    """Always MODES Gaussians, fitted by EM from an even spread over the samples' range."""
    shares, sums = np.empty((MODES, LANES), np.float32), np.empty((MODES, 3, LANES), np.float32)
    for strip, own in enumerate(samples):
        least, low, high = LEAST_BANDWIDTH[strip % FEATURES], spread(ABSENT), spread(-ABSENT)
        for i in range(len(own)):
            x = load(own, i)
            low, high = min(low, x), max(high, where(x < ABSENT, x, high))
        gap = (high - low) / MODES
        for k in range(MODES):
            _put(mixtures, strip, k, (low + gap * (k + 0.5), max(gap / 2, least), spread(1.0)))
        for _ in range(EM_STEPS):
            _em_step(own, least, mixtures[strip], shares, sums)


@inline
def _cost(terms: Array, x: Lanes, costs: Array) -> Lanes:
    """-2 ln of the density at x, summed about its largest term so that tails do not vanish."""
    least, density = spread(1e30), spread(0.0)
    for k in range(len(terms)):
        distance = (x - load(terms, k, 0)) * load(terms, k, 1)
        store(costs, distance * distance + load(terms, k, 2), k)
        least = min(least, load(costs, k))
    for k in range(len(terms)):
        density += exp2((least - load(costs, k)) * (0.5 / _LN2))
    return least - 2 * _LN2 * rough_log2(density)


@inline
def _prepare(mixture: Array, terms: Array) -> None:
    for k in range(len(mixture)):
        inverse, weight = 1.0 / load(mixture, k, WIDTH), load(mixture, k, WEIGHT)
        store(terms, load(mixture, k, MEAN), k, 0)
        store(terms, inverse, k, 1)
        store(terms, where(weight, -2 * _LN2 * rough_log2(weight * inverse), 1e9), k, 2)


@inline
def peaks(mixtures: Array) -> Array:
    """The least cost at any of a mixture's means, as (strip, lane)."""
    out = np.empty((len(mixtures), LANES), np.float32)
    terms, costs = np.empty_like(mixtures[0]), np.empty((mixtures.shape[1], LANES), np.float32)
    for strip, mixture in enumerate(mixtures):
        _prepare(mixture, terms)
        least = spread(1e30)
        for k in range(len(mixture)):
            least = min(least, _cost(terms, load(mixture, k, MEAN), costs))
        store(out, least, strip)
    return out


@inline
def to_surprises(mixtures: Array, peaks: Array, values: Array) -> None:
    """Replace each value by log2(1 - 2 ln(density / peak density)) / 8, the scale of `scoring`."""
    terms, costs = np.empty_like(mixtures[0]), np.empty((mixtures.shape[1], LANES), np.float32)
    for strip, mixture in enumerate(mixtures):
        _prepare(mixture, terms)
        for t in range(values.shape[1]):
            cost = _cost(terms, load(values, strip, t), costs) - load(peaks, strip)
            store(values, rough_log2(1.0 + min(max(cost, 0.0), 511.0)) / 8, strip, t)


@inline
def plain_mean_shift(samples: Array) -> tuple[Array, Array]:
    """Where each sample comes to rest on its own, and the bandwidths."""
    ends, steps = np.empty_like(samples), np.empty_like(samples[0])
    widths = np.empty((len(samples), LANES), np.float32)
    for strip, own in enumerate(samples):
        width = kda.bandwidth(own, LEAST_BANDWIDTH[strip % FEATURES], steps)
        store(widths, width, strip)
        inverse = 1.0 / width
        for seed in range(len(own)):
            x = load(own, seed)
            moving = x < ABSENT
            while any_lane(moving):
                density = pull = spread(0.0)
                for i in range(len(own)):
                    distance = (load(own, i) - x) * inverse
                    weight = gaussian(distance)
                    density, pull = density + weight, pull + weight * distance
                x += moving * width * pull / density
                moving *= abs(pull) > AT_REST * density
            store(ends, x, strip, seed)
    return ends, widths


def same_modes(ends: Array, width: float, mixture: Array) -> tuple[bool, int]:
    """Whether one lane's mixture has the modes of plain mean shift, and how many those are.

    As in KDA, only the MODES heaviest count, and a lone sample only if it is the heaviest.
    """
    ends = np.sort(ends[ends < ABSENT])
    groups = np.split(ends, np.flatnonzero(np.diff(ends) > width / 2) + 1)
    groups.sort(key=len, reverse=True)
    expected = sorted(g.mean() for n, g in enumerate(groups[:MODES]) if n == 0 or len(g) > 1)
    found = np.sort(mixture[mixture[:, WEIGHT] > 0, MEAN])
    same = len(found) == len(expected) and abs(found - expected).max() < width / 4
    return bool(same), len(expected)


def room_for(samples: Array, gaussians: int) -> Array:
    """Mixtures whose memory has been touched, so that no kernel is timed waiting for it."""
    return np.ones((len(samples), gaussians, 3, LANES), np.float32)


def timed(function: Callable[..., Any], *arrays: Array) -> tuple[Any, float]:
    """A kernel's result and CPU seconds, compiling apart."""
    function(*(array[:1].copy() for array in arrays))
    started = time.process_time()
    return function(*arrays), time.process_time() - started
