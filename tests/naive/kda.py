"""Kernel density approximation as Han and Davis give it, for one pixel and one feature.

A mixture is an array with a row of (mean, width, weight) for each Gaussian.
"""

import numpy as np

ROOT_TAU = np.sqrt(2 * np.pi)


def bandwidth(samples, least):
    """Equation 3, with all the samples as the window. Of two middle steps it takes the lower."""
    steps = abs(np.diff(samples))
    return max(least, np.quantile(steps, 0.5, method="lower")) if len(steps) else least


def kernels(samples, width):
    """Equation 1: the exact kernel density, as a mixture with a Gaussian for each sample."""
    return np.array([(sample, width, 1 / len(samples)) for sample in samples], float)


def _parts(mixture, x):
    """Each Gaussian's density at each x, and how many widths away it is."""
    mean, width, weight = mixture.T
    distance = (np.asarray(x)[..., None] - mean) / width
    return weight / (ROOT_TAU * width) * np.exp(-(distance**2) / 2), distance


def density(mixture, x):
    return _parts(mixture, x)[0].sum(axis=-1)


def second_derivative(mixture, x):
    parts, distance = _parts(mixture, x)
    return (parts * (distance**2 - 1) / mixture[:, 1] ** 2).sum(axis=-1)


def mean_shift(mixture, x):
    """Where each x comes to rest."""
    for _ in range(2000):
        pull = _parts(mixture, x)[0] / mixture[:, 1] ** 2
        x, before = pull @ mixture[:, 0] / pull.sum(axis=-1), x
        if abs(x - before).max() < 1e-4:
            break
    return x


def approximate(mixture):
    """Equation 2: one Gaussian for each mode, fitted to the curvature there. The heaviest first."""
    ends = mean_shift(mixture, mixture[:, 0])
    modes, left = [], np.ones(len(ends), bool)
    while left.any():
        mean = ends[left][0]
        members = left & (abs(ends - mean) < 0.1)
        mass = mixture[members, 2].sum()
        modes.append((mean, np.cbrt(mass / (ROOT_TAU * -second_derivative(mixture, mean))), mass))
        left &= ~members
    return heaviest_first(modes)


def heaviest_first(modes):
    return np.array(sorted(modes, key=lambda mode: -mode[2]))
