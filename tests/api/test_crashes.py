"""Files on which the decoder really dies, as the processes of these tests are made to."""

import os

import numpy as np

import bgdask
from tests import stores
from tests.stores import FPS

FATAL = """
import os, resource, time
from bgdask.io.archive import decoding, index
from bgdask.io.footage import limits, watchdog

def crash():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.abort()

def hang():
    limits.HANG_SECONDS = 1
    with watchdog.watched:
        time.sleep(100)

def dying(function, name, die):
    def call(first, *others):
        if name in str(first):
            die()
        return function(first, *others)
    return call

decoding.decode_rows = dying(decoding.decode_rows, "_115840", crash)
decoding.decode_rows = dying(decoding.decode_rows, "_115940", hang)
index.index_recording = dying(index.index_recording, "_115920", crash)
"""


def test_the_files_that_crash_or_hang_the_decoder_fail_and_the_rest_is_done(tmp_path, monkeypatch):
    paths = [stores.record(tmp_path / "footage", first, first + 20) for first in range(0, 100, 20)]
    (tmp_path / "sitecustomize.py").write_text(FATAL)
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
        run = stores.call("run", tmp_path / "footage", "--out", tmp_path / "store")
    assert run.returncode == 3, run.stderr

    recordings = bgdask.status(tmp_path / "store")
    assert [r.state for r in recordings] == ["done", "failed", "done", "failed", "failed"]
    for number, cause in (1, "crash"), (3, "crash"), (4, "hung"):
        assert cause in recordings[number].reason
        assert str(paths[number]) in run.stdout
    lost = (stores.masks(tmp_path / "store") == 255).any(axis=(1, 2))
    assert np.flatnonzero(lost).tolist() == [*range(20 * FPS, 40 * FPS), *range(60 * FPS, 80 * FPS)]
    assert bgdask.verify(tmp_path / "store").exit_status == 0
