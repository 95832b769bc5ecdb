"""Rendered streets saved as labelled sequences, and the score of masks against true ones."""

import numpy as np
from PIL import Image


def save_sequence(folder, street, labelled=None):
    """In the CDnet layout. `labelled` are the rows that get a label; by default all of them."""
    (folder / "input").mkdir(parents=True)
    (folder / "groundtruth").mkdir()
    for row, frame in enumerate(street.frames()):
        Image.fromarray(frame).save(folder / f"input/in{row + 1:06d}.jpg", quality=92)
    for row in range(len(street)) if labelled is None else labelled:
        Image.fromarray(street.mask(row) * 255).save(folder / f"groundtruth/gt{row + 1:06d}.png")
    return folder


def f_measure(masks, truth):
    found, moving = masks == 1, truth == 1
    return 2 * np.count_nonzero(found & moving) / (found.sum() + moving.sum())


def film(street):
    return np.stack(list(street.frames()))
