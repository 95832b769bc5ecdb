"""A classifier and a survey model that 0.1.0 made give what they gave."""

import pytest

import bgdask
from tests.released import answers
from tests.released.fixtures import expected, snapshot, unpack

pytestmark = pytest.mark.usefixtures("pool")


def test_the_classifier(tmp_path):
    found, released = answers.of_classifier(unpack("classifier", tmp_path)), expected("classifier")
    assert found["masks"] == released["masks"]
    assert found["F"] == pytest.approx(released["F"])


def test_the_survey_model_answers_and_goes_on_learning(tmp_path):
    folder, out, released = unpack("survey", tmp_path), tmp_path / "found", expected("survey")
    before = snapshot(folder)
    assert answers.of_survey(folder, out) == released["as taught"]
    assert snapshot(folder) == before

    for images, labels in ("more/images", "more/labels"), ("taught/images", "road.npz.labels"):
        learned = bgdask.survey_learn(folder / images, folder / labels, folder / "road.npz")
        assert learned.exit_status == 0
        assert answers.of_survey(folder, out) == released[f"after {labels}"]
