"""The eleven features, as plain correlations of the whole picture."""

import numpy as np
from scipy import ndimage

LUMA_SCALE, CHROMA_SCALE = 255 / 219, 255 / 224
RED, GREEN, BLUE = 0.299, 0.587, 0.114
"""The shares of luma in BT.601."""


def _contrast(plus, minus):
    return plus / plus.sum() - minus / minus.sum()


def filters():
    """Two Sobel and six Haar-like filters. Each is the mean of one part less that of another."""
    sobel = np.outer([1, 2, 1], [-1, 0, 1]) / 4
    y, x = np.mgrid[-4:5, -4:5]
    upright, level = abs(x) <= 1, abs(y) <= 1
    return [
        sobel,
        sobel.T,
        _contrast(upright, ~upright),
        _contrast(level, ~level),
        _contrast(x > 0, x < 0),
        _contrast(y > 0, y < 0),
        _contrast(x * y > 0, x * y < 0),
        _contrast(upright & level, ~(upright & level)),
    ]


def window(picture, top, left, size):
    """Part of a picture whose edge pixels go on for ever."""
    rows = picture.take(top + np.arange(size[0]), axis=-2, mode="clip")
    return rows.take(left + np.arange(size[1]), axis=-1, mode="clip")


def yuv(frame, top, left, size):
    """(channel, y, x) of a window, with each chroma sample spread over its four pixels."""
    chroma = np.stack([frame.u, frame.v]).repeat(2, 1).repeat(2, 2)
    return np.float64([window(plane, top, left, size) for plane in (frame.y, *chroma)])


def colours(frame, pose, size):
    y, u, v = yuv(frame, int(pose["dy"]), int(pose["dx"]), size)
    y = np.minimum(((y - 16) * pose["gain"] + pose["offset"]) * LUMA_SCALE, pose["white"])
    blue = y + 2 * (1 - BLUE) * ((u - 128) * pose["gain"] + pose["du"]) * CHROMA_SCALE
    red = y + 2 * (1 - RED) * ((v - 128) * pose["gain"] + pose["dv"]) * CHROMA_SCALE
    return np.array([red, (y - RED * red - BLUE * blue) / GREEN, blue])


def features(frame, pose, size):
    """(feature, y, x) for a model of this size."""
    around = window(frame.y, int(pose["dy"]) - 4, int(pose["dx"]) - 4, np.add(size, 8))
    luma = around * LUMA_SCALE * pose["gain"]
    responses = [ndimage.correlate(luma, weights)[4:-4, 4:-4] for weights in filters()]
    return np.concatenate([colours(frame, pose, size), responses])
