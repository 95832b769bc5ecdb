import pickle

import numpy as np
import pytest

from bgdask.io.archive.reader import open_footage
from bgdask.io.footage.video import decode
from tests.io.archives import FORMATS, index, plainly_decoded, read, same, street


@pytest.mark.parametrize("name", FORMATS)
def test_every_frame_gets_a_row_and_reads_the_same_from_anywhere(tmp_path, name, monkeypatch):
    path = street(10, width=96, height=64).save(tmp_path / name, g=12, **FORMATS[name])
    [recording] = index(path)
    assert (recording.state, recording.reason) == ("ok", "")
    expected = plainly_decoded(path)
    footage = pickle.loads(pickle.dumps(open_footage(path)))
    assert len(footage) == len(expected) == 250
    assert footage.shape == (64, 96)
    assert np.array_equal(footage.seconds, np.arange(250) / 25)
    assert footage.keyframes[0]
    assert footage.keyframes.sum() >= 15
    assert same(read(footage), expected)

    monkeypatch.setattr(decode, "_SEEK_BEYOND", 10)
    random = np.random.default_rng(0)
    for rows in [[249], [131, 131], range(155, 190), *np.sort(random.choice(250, (4, 6)))]:
        assert same(read(footage, rows), [expected[row] for row in rows])
    assert footage.losses() == {}

    numbered, take = [], decode.Tape._take
    monkeypatch.setattr(decode.Tape, "_take", lambda *a: numbered.append(a[1]) or take(*a))
    read(footage, [249])
    assert min(numbered) >= 48, "it read from the start, where it should seek"
