"""The gate, on whole pictures."""

from bgdask.kernels.gate import PIXELS, WIDTHS
from bgdask.kernels.layout import BLOCK
from tests.naive.features import BLUE, GREEN, RED


def flagged(colours, mean, width, slack):
    """The blocks in which enough values are far from the heaviest modes.

    Luma is tested in every second row. Chroma is tested in every fourth, at every second pixel.
    """
    (red, green, blue), limit = colours - mean, WIDTHS * slack * width
    luma = RED * red + GREEN * green + BLUE * blue
    far = (abs(luma) > limit[1]).astype(int)
    for difference, most in (red - luma, limit[0]), (blue - luma, limit[2]):
        far[::4, ::2] += (abs(difference) > most)[::4, ::2]
    return far.reshape(len(far) // BLOCK, BLOCK, -1, BLOCK)[:, ::2].sum(axis=(1, 3)) >= PIXELS
