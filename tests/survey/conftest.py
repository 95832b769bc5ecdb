import numpy as np
import pytest

import bgdask
from bgdask.demo.road import render_road, save_roads
from bgdask.survey.model import ModelFile


@pytest.fixture(scope="session")
def roads(tmp_path_factory):
    """24 rendered roads in images/, and their class maps in labels/."""
    folder = tmp_path_factory.mktemp("roads")
    save_roads(folder, 24)
    return folder


@pytest.fixture(scope="session")
def model(roads):
    """A model that has learned `roads`. Copy it before changing it."""
    bgdask.survey_learn(roads / "images", roads / "labels", roads / "model")
    return roads / "model"


@pytest.fixture
def cascade(model):
    return ModelFile(model).load()


@pytest.fixture(scope="session")
def small_road():
    rgb, labels = render_road(3, 160, 120)
    assert np.unique(labels).tolist() == [0, 1, 2]
    return rgb, labels
