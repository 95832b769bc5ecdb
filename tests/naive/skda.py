"""Sequential kernel density approximation, for one pixel and one feature."""

import numpy as np

from tests.naive import kda


def blend(mixture, sample, bandwidth, rate, most):
    """Equation 4, after which only the nearest mode converges again with the sample.

    A sample that stays apart takes the place of the lightest mode if there are `most` already.
    """
    old, new = mixture * [1, 1, 1 - rate], [sample, bandwidth, rate]
    nearest = np.argmin(abs(old[:, 0] - sample) / old[:, 1])
    converged = kda.approximate(np.array([old[nearest], new]))
    if len(converged) == 1:
        modes = np.vstack([np.delete(old, nearest, axis=0), converged])
    else:
        modes = np.vstack([kda.heaviest_first(old)[: most - 1], new])
    return kda.heaviest_first(modes / [1, 1, modes[:, 2].sum()])
