"""The gate, on whole pictures."""

import numpy as np

from bgdask.kernels.gate import PIXELS, WIDTHS
from bgdask.kernels.layout import BLOCK


def flagged(colours, mean, width, slack):
    """The blocks in whose even rows enough pixels are far from a colour's heaviest mode."""
    far = (abs(colours - mean) > WIDTHS * slack * width).any(axis=0)[::2]
    return (
        np.add.reduceat(
            far.reshape(-1, BLOCK // 2, far.shape[1]).sum(axis=1), range(0, far.shape[1], BLOCK), 1
        )
        >= PIXELS
    )
