"""Files on which the decoder really dies, as the processes of these tests are made to."""

import os

import numpy as np

import bgdask
from tests import stores
from tests.stores import FPS

FATAL = """
import os, resource
from bgdask.io.archive import decoding, index

def dying(function, name):
    def call(first, *others):
        if name in str(first):
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            os.abort()
        return function(first, *others)
    return call

decoding.decode_rows = dying(decoding.decode_rows, "_115840")
index.index_recording = dying(index.index_recording, "_115920")
"""


def test_the_files_that_crash_the_decoder_fail_and_the_rest_is_done(tmp_path, monkeypatch):
    paths = [stores.record(tmp_path / "footage", first, first + 20) for first in (0, 20, 40, 60)]
    (tmp_path / "sitecustomize.py").write_text(FATAL)
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
        run = stores.call("run", tmp_path / "footage", "--out", tmp_path / "store")
    assert run.returncode == 3, run.stderr

    recordings = bgdask.status(tmp_path / "store")
    assert [r.state for r in recordings] == ["done", "failed", "done", "failed"]
    for number in 1, 3:
        assert "crash" in recordings[number].reason
        assert str(paths[number]) in run.stdout
    lost = (stores.masks(tmp_path / "store") == 255).any(axis=(1, 2))
    assert np.flatnonzero(lost).tolist() == list(range(20 * FPS, 40 * FPS))
    assert bgdask.verify(tmp_path / "store").exit_status == 0
