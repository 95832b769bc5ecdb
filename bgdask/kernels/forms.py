"""The forms of a model and of a pose, which the store shares. Nothing here imports Numba."""

import numpy as np
from numpy.typing import NDArray

FEATURES = 11
MODES = 3
MEAN, WIDTH, WEIGHT = 0, 1, 2
PARAMETERS = {"mean": MEAN, "width": WIDTH, "weight": WEIGHT}
LEVEL_STEPS = 32
"""Means and widths are int16, in these steps to a grey level."""
WEIGHT_STEPS = 16384

POSE = np.dtype(
    [
        ("dy", "i2"),
        ("dx", "i2"),
        ("gain", "f4"),
        ("offset", "f4"),
        ("du", "f4"),
        ("dv", "f4"),
        ("white", "f4"),
        ("slack", "f4"),
        ("cut", "?"),
        ("lost", "?"),
    ]
)
"""What is found once for a whole frame.

Pixel (y, x) of the model lies at (y + dy, x + dx) in the frame. `gain` and the three offsets bring
the frame into the model's light, in which the camera burns out at `white`. `slack` widens every
mode for a frame that fits badly as a whole. At a `cut` a new model starts. A `lost` frame could
not be read, and its numbers are all 0.
"""


def mark_lost(poses: NDArray[np.void], lost: NDArray[np.bool_]) -> None:
    """Give some frames the pose of a lost one. A cut stays where it is."""
    if lost.any():
        for field in set(POSE.names or ()) - {"cut"}:
            poses[field][lost] = field == "lost"
