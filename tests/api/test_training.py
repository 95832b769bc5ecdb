import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import bgdask
from bgdask.api import training
from bgdask.demo.street import Street
from bgdask.io.archive.labelled import find_sequences
from bgdask.models.classifier import Classifier
from bgdask.models.training import fitting
from bgdask.settings import Compute
from tests.labelled import save_sequence
from tests.stores import call

# The shipped classifier was trained on these, so they guard against decay and claim no accuracy.
FLOORS = {
    "highway": 0.95,
    "office": 0.96,
    "CAVIAR1": 0.96,
    "HallAndMonitor": 0.95,
    "HighwayII": 0.94,
    "traffic": 0.86,
    "canoe": 0.94,
    "foliage": 0.95,
    "busStation": 0.93,
}


@pytest.fixture(scope="module")
def streets(tmp_path_factory):
    root = tmp_path_factory.mktemp("labelled")
    for seed in range(3):
        save_sequence(root / "town" / f"street{seed}", Street(160, 120, 2, 20, seed, walkers=3))
    return root


@pytest.fixture
def brief(monkeypatch):
    monkeypatch.setattr(training, "_MOST_SCENES_EACH", 4)
    monkeypatch.setattr(fitting, "STEPS", 300)


def test_the_shipped_classifier_has_not_got_worse(data, pool):
    scores = bgdask.evaluate(data / "labelled")["F"].droplevel("category")
    assert {name: f for name, f in scores.items() if f < FLOORS[name]} == {}


def test_evaluate_agrees_with_the_independent_scorer(data, pool, tmp_path):
    sequence, scorer = data / "labelled/dynamicBackground/foliage", data.parent / "tools/score.py"
    if not scorer.exists():
        pytest.skip("there is no scorer beside the data")
    bgdask.run(sequence / "input", tmp_path / "store")
    command = [sys.executable, scorer, "footage", sequence, tmp_path / "store"]
    theirs = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()[
        1::2
    ]
    ours = bgdask.evaluate(sequence).iloc[0]
    assert theirs == [f"{ours[name]:.4f}" for name in ("precision", "recall", "F")]


def test_leave_one_out_learns_from_nothing(streets, pool, brief):
    table = bgdask.evaluate(streets, leave_one_out=True)
    assert list(table.index) == [("town", f"street{seed}") for seed in range(3)]
    assert table["F"].min() > 0.75


def test_nothing_of_a_left_out_sequence_reaches_its_classifier(streets, pool, brief, tmp_path):
    def fitted(root):
        sequences = find_sequences([root])
        return training.fit_classifiers(pool, sequences, [sequences[1].folder, None], Compute.of())

    changed = shutil.copytree(streets, tmp_path / "changed")
    shutil.rmtree(changed / "town/street1")
    save_sequence(changed / "town/street1", Street(160, 120, 2, 20, seed=9, cars=2))
    (left_out, with_all), (left_out_again, with_changed) = fitted(streets), fitted(changed)
    assert left_out.to_json() == left_out_again.to_json()
    assert with_all.to_json() != with_changed.to_json()


def test_a_few_labelled_frames_fit_the_classifier_to_a_site(pool, tmp_path):
    """At this site, shadows are wanted as foreground."""
    lit, shaded = (Street(fps=2, seconds=40, walkers=4, shadows=on) for on in (False, True))
    site = save_sequence(tmp_path / "site", shaded, labelled=[])
    for row in range(len(shaded)):
        shadow = (lit.frame(row).astype(int) - shaded.frame(row)).min(axis=2) > 10
        label = (shadow | shaded.mask(row)).astype(np.uint8) * 255
        Image.fromarray(label).save(site / f"groundtruth/gt{row + 1:06d}.png")
    (site / "temporalROI.txt").write_text("\ufeff1 6\r\n")
    bgdask.train(site, tmp_path / "site.json")
    assert not np.array_equal(Classifier.load(tmp_path / "site.json").svm, Classifier.load().svm)
    (site / "temporalROI.txt").write_text("30 80")
    before, after = (
        bgdask.evaluate(site, classifier=c)["F"].item() for c in (None, tmp_path / "site.json")
    )
    assert after > before + 0.02


def test_the_command_prints_sequences_categories_and_the_mean(streets):
    lines = call("evaluate", streets).stdout.splitlines()
    assert [line.split()[0] for line in lines[1:]] == [
        *(f"town/street{n}" for n in range(3)),
        "town",
        "mean",
    ]
    scores = [float(line.split()[-1]) for line in lines[1:]]
    assert scores[-1] == pytest.approx(np.mean(scores[:3]), abs=1e-4)
    assert min(scores) > 0.8


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda s: Image.new("L", (9, 9)).save(s / "groundtruth/gt000002.png"), "is 9x9, but"),
        (lambda s: (s / "groundtruth/gt000002.png").write_bytes(b""), "cannot read the label"),
        (lambda s: (s / "input/in000002.jpg").unlink(), "has no frame of that number"),
        (lambda s: (s / "input/in000002.jpg").write_bytes(b"x"), "frame 2 of .* cannot be read"),
        (lambda s: (s / "temporalROI.txt").write_text("7"), "must hold two numbers"),
        (lambda s: shutil.rmtree(s / "groundtruth"), "has no sequence"),
    ],
)
def test_a_bad_sequence_is_explained(pool, tmp_path, spoil, words):
    spoil(save_sequence(tmp_path / "s", Street(64, 48, 2, 2)))
    with pytest.raises(bgdask.UsageError, match=words):
        bgdask.evaluate(tmp_path)


def test_train_overwrites_nothing_but_a_classifier(streets, tmp_path):
    (tmp_path / "gate.mp4").write_bytes(b"footage")
    with pytest.raises(bgdask.UsageError, match="exists and is not a classifier"):
        bgdask.train(streets, tmp_path / "gate.mp4")
    assert (tmp_path / "gate.mp4").read_bytes() == b"footage"
