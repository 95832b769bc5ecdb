import json

import numpy as np
import pytest

from bgdask.errors import UsageError
from bgdask.models.classifier import Classifier

SHIPPED = Classifier.load()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_saved_classifier_reads_back_exactly(tmp_path, encoding):
    (tmp_path / "c.json").write_text(json.dumps(SHIPPED.to_json(), indent=1), encoding)
    again = Classifier.load(tmp_path / "c.json")
    assert np.array_equal(again.svm, SHIPPED.svm)
    assert np.array_equal(again.context, SHIPPED.context)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is not the JSON"),
        ("[1, 2]", "not a classifier"),
        (json.dumps(SHIPPED.to_json() | {"version": 99}), "version 1, not 99"),
        (json.dumps(SHIPPED.to_json() | {"svm": [[1], [2, 3]]}), "'svm' is damaged"),
        (json.dumps(SHIPPED.to_json() | {"svm": (SHIPPED.svm * np.nan).tolist()}), "is damaged"),
    ],
    ids=["empty", "other", "newer", "ragged", "nan"],
)
def test_a_bad_file_is_explained(tmp_path, text, words):
    (tmp_path / "c.json").write_text(text)
    with pytest.raises(UsageError, match=words):
        Classifier.load(tmp_path / "c.json")
