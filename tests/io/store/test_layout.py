"""Whatever recordings come, change and go, a mask is never in the row of another frame."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bgdask.demo.street import encode
from bgdask.io.archive.discover import discover
from bgdask.io.archive.index import index_recording
from bgdask.io.files.location import locate
from bgdask.io.footage.recording import NS
from bgdask.io.store import Store, variables
from bgdask.io.store.index import RecordingIndex
from bgdask.io.store.records import Record
from bgdask.io.store.staged import StagedSpan
from bgdask.io.store.state import Recipe, State
from bgdask.io.store.writer import writing
from bgdask.settings import Settings

SHAPE, SECONDS = (16, 16), 40
RECIPE = Recipe(Settings.of(), {})
# Each archive gives the version of the file in each slot. Slots are closer than files are long.
ARCHIVES = st.dictionaries(st.integers(0, 9), st.sampled_from([0, 0, 0, 1]), min_size=1, max_size=6)


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    path = tmp_path_factory.mktemp("clip") / "20240131_120000.mp4"
    encode(path, np.zeros((10 * SECONDS, *SHAPE, 3), np.uint8), fps=10)
    return index_recording(discover([path]).sources[0], RECIPE.settings)


def ledger(template, archive):
    recordings = {}
    for slot, version in archive.items():
        names = {"source": f"/{slot}.mp4", "fingerprint": str(version)}
        (segment,) = template.segments
        segment = replace(
            segment, **names, digest=2 * slot + version, clock=segment.clock + slot * 33 * NS
        )
        recordings[segment.source] = replace(template, **names, segments=(segment,))
    return RecordingIndex(recordings, [recording.segments[0] for recording in recordings.values()])


def signed_masks(camera):
    """Masks that spell out which frame of which version of which file each belongs to."""
    rows = camera.rows(range(len(camera)))
    digests = np.array([placed.segment.digest for placed in camera.timeline.placements])
    masks = np.zeros((len(camera), *SHAPE), np.uint8)
    masks[:, 0, :3] = np.transpose([digests[rows.placed], *divmod(rows.frame, 200)])
    return masks


@given(st.lists(ARCHIVES, min_size=2, max_size=4))
def test_masks_follow_their_frames(tmp_path_factory, template, archives):
    root, mask = locate(tmp_path_factory.mktemp("store")), variables.mask(SHAPE)
    known = set()
    for archive in archives:
        with writing(root, "run", State.new(RECIPE, span_seconds=70)) as writer:
            writer.lay_out(RECIPE, {"camera": ledger(template, archive)}, [], margins=(5, 5))
            camera = Store.open(root).camera("camera")
            wanted = signed_masks(camera)
            names = [signature.tobytes() for signature in wanted[:, 0, :3]]
            carried = np.array([name in known for name in names])
            found = camera.masks(range(len(camera)))
            assert np.array_equal(found[carried], wanted[carried])
            assert (found[~carried] == 255).all()

            for span in camera.spans:
                if span.done:
                    assert carried[span.rows].all()
                    assert not camera.stored(span).damage()
                else:
                    draft = StagedSpan(root, camera.name, span)
                    draft.put(mask, wanted[span.rows])
                    draft.finish(Record(), {})
                    writer.commit(draft)
            known = set(names)
        files = list((root / "camera/mask/c").walk())
        assert len(files) == len(list(mask.files(range(len(camera)))))
