"""How many corrections each successive image needs from a simulated operator.

python -m benchmarks.survey_operator ROADS PLOT.png      ROADS holds images/ and labels/

The operator starts from no model. One correction paints the true class over the errors of one
class in the worst 61x61 window. Once what is shown has an F of 0.9, errors and all, it is accepted.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.ndimage import uniform_filter

from benchmarks.survey_accuracy import f_measure, matches, near
from bgdask.demo.road import save_roads
from bgdask.io.files.location import locate
from bgdask.survey.classes import NAMES, TARGETS
from bgdask.survey.images import read_class_map
from bgdask.survey.teaching.session import Session

GOOD_ENOUGH, REACH, IMAGES, MOST_CORRECTIONS = 0.9, 30, 30, 60
WAYS = (False, "by hand", "#ccc"), (True, "teaching", "#2459b0")


def quality(shown, true):
    return f_measure(sum(matches(shown == target, true == target) for target in TARGETS))


def worst_error(shown, true):
    """The pixels to paint, and their class."""
    wrong = np.zeros(true.shape, bool)
    for found, real in ((shown == target, true == target) for target in TARGETS):
        wrong |= (found & ~near(real)) | (real & ~near(found))
    errors = np.array([wrong & (true == value) for value in NAMES], float)
    crowding = errors * uniform_filter(errors, 2 * REACH + 1, mode="constant", axes=(1, 2))
    value, y, x = np.unravel_index(crowding.argmax(), crowding.shape)
    rows, columns = np.indices(true.shape, sparse=True)
    window = (abs(rows - y) <= REACH) & (abs(columns - x) <= REACH)
    return window & (true == value) & (shown != value), int(value)


def corrections_needed(roads, model, images, learning=True):
    """Without `learning`, the operator paints each image from nothing, with no help."""
    session, needed = Session(roads / "images", model), []
    for picture in session.pictures[:images]:
        true = read_class_map(locate(roads / f"labels/{picture.name}.png"), session.shown().shape)
        shown, count = session.shown(), 0
        while quality(shown, true) < GOOD_ENOUGH and count < MOST_CORRECTIONS:
            pixels, value = worst_error(shown, true)
            shown[pixels], count = value, count + 1
            if learning:
                session.correct(pixels, value)
                shown = session.shown()
        needed.append(count)
        if learning:
            session.accept()
        session.move(1)
    return needed


def main(roads, plot):
    from matplotlib.figure import Figure

    figure = Figure((9, 3), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    with tempfile.TemporaryDirectory() as scratch:
        save_roads(rendered := Path(scratch, "rendered"), IMAGES)
        sets = {"Photographs of cracks": Path(roads), "Rendered markings and defects": rendered}
        for axes, (title, folder) in zip(panels, sets.items(), strict=True):
            for learning, label, colour in WAYS:
                needed = corrections_needed(folder, Path(scratch, title + label), IMAGES, learning)
                print(f"{title}, {label}: {needed}, {sum(needed)} in all")
                axes.bar(np.arange(len(needed)) + 1, needed, color=colour, label=label)
            axes.set(title=title, xlabel="image", ylabel="corrections")
            axes.spines[["top", "right"]].set_visible(False)
    panels[0].legend(frameon=False)
    figure.savefig(plot, dpi=100)


if __name__ == "__main__":
    main(*sys.argv[1:])
