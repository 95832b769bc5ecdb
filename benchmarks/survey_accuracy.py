"""The road survey's accuracy on images that it has not learned, and what its gates remove.

python -m benchmarks.survey_accuracy ROADS [--out DIR]      ROADS holds images/ and labels/
"""

import argparse
import shutil
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.ndimage import distance_transform_edt

import bgdask
from bgdask.demo.road import render_road, save_roads
from bgdask.io.files.location import locate
from bgdask.survey.features import describe
from bgdask.survey.images import read_class_map, read_photo
from bgdask.survey.lessons import Lesson
from bgdask.survey.model import ModelFile
from bgdask.survey.running import classify

FOLDS = 3


def near(pixels, tolerance=2):
    return distance_transform_edt(~pixels) <= tolerance if pixels.any() and tolerance else pixels


def matches(found, true, tolerance=2):
    """Found pixels near a true one, all found, true pixels near a found one, all true."""
    parts = found & near(true, tolerance), found, true & near(found, tolerance), true
    return np.array([part.sum() for part in parts])


def precision_and_recall(counts):
    return counts[::2] / np.maximum(counts[1::2], 1)


def f_measure(counts):
    precision, recall = precision_and_recall(counts)
    return 2 * precision * recall / max(precision + recall, 1e-12)


def load(image):
    """An image in images/, and its class map in labels/."""
    rgb = read_photo(locate(image))
    return rgb, read_class_map(locate(image.parents[1] / f"labels/{image.stem}.png"), rgb.shape)


def gate_figures(cases):
    """By scale: the share of the target pixels reaching a gate that it keeps, and the share of the
    segments reaching it that it removes. A case is (cascade, image, class map).
    """
    totals = defaultdict(int)
    for cascade, rgb, labels in cases:
        lesson = Lesson.of(describe(rgb), labels)
        route = cascade.route(lesson.image)
        for scale in cascade.gates:
            kept = lesson.image.scales[scale].maxima(route[scale - 1])[0] > 0
            targets = lesson.pixels[scale][1:].sum(axis=0)
            sums = [targets[kept], targets[route[scale]], kept, route[scale]]
            totals[scale] += np.array([part.sum() for part in sums])
    return {scale: (t[0] / t[1], 1 - t[2] / t[3]) for scale, t in totals.items()}


def cross_validate(roads, out):
    """Every third image, in order of name, is a fold. Leaves the class maps in `out`/found."""
    images, cases = sorted((roads / "images").iterdir()), []
    for fold in range(FOLDS):
        folder, held_out = out / f"fold{fold}", images[fold::FOLDS]
        for image in images:
            side = folder / ("test" if image in held_out else "train")
            side.mkdir(parents=True, exist_ok=True)
            shutil.copy(image, side)
        bgdask.survey_learn(folder / "train", roads / "labels", folder / "model")
        bgdask.survey_run(folder / "test", folder / "model", out / "found")
        cascade = ModelFile(folder / "model").load()
        cases += [(cascade, *load(image)) for image in held_out]
    names = [image.stem for fold in range(FOLDS) for image in images[fold::FOLDS]]
    counts = sum(
        matches(read_class_map(locate(out / f"found/{name}.png"), true.shape) == 2, true == 2)
        for name, (_, _, true) in zip(names, cases, strict=True)
    )
    return counts, gate_figures(cases)


def show(name, counts):
    precision, recall = precision_and_recall(counts)
    print(f"{name}: precision {precision:.3f}, recall {recall:.3f}, F {f_measure(counts):.3f}")


def show_gates(gates):
    for scale, (kept, removed) in gates.items():
        print(f"  gate {scale}: {kept:.2%} of target pixels kept, {removed:.0%} segments removed")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("roads", type=Path)
    parser.add_argument("--out", type=Path, help="a new folder in which to keep the results")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        out = arguments.out or Path(scratch)
        counts, gates = cross_validate(arguments.roads, out)
        show("cracks in photographs", counts)
        show_gates(gates)
        save_roads(out / "rendered", 24)
        bgdask.survey_learn(out / "rendered/images", out / "rendered/labels", out / "model")
        cascade = ModelFile(out / "model").load()
    unseen = [render_road(seed) for seed in range(2000, 2048)]
    pairs = [(classify(cascade, rgb), labels) for rgb, labels in unseen]
    show("rendered markings, exact", sum(matches(p == 1, t == 1, 0) for p, t in pairs))
    show("rendered defects", sum(matches(p == 2, t == 2) for p, t in pairs))
    show_gates(gate_figures((cascade, *road) for road in unseen))


if __name__ == "__main__":
    main()
