"""Whatever recordings come and are pruned, a mask is never in the row of another frame."""

from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st

from bgdask.demo.street import encode
from bgdask.io.archive.discover import discover
from bgdask.io.archive.index import index_recording
from bgdask.io.archive.placing import place
from bgdask.io.archive.spans import cut_spans
from bgdask.io.files.location import locate
from bgdask.io.footage.recording import NS
from bgdask.io.store import variables
from bgdask.io.store.edit import IndexEdit
from bgdask.io.store.index import NO_DAYS, RecordingIndex
from bgdask.io.store.layout import Layout
from bgdask.io.store.pruned import Pruned
from bgdask.io.store.pruning import clear_traces, without_first
from bgdask.io.store.records import MASKS, Record
from bgdask.io.store.staged import StagedSpan
from bgdask.io.store.state import Recipe, State
from bgdask.io.store.transaction import Transaction
from bgdask.io.store.writer import writing
from bgdask.settings import Settings

SHAPE, SECONDS, SPAN_SECONDS, MARGINS = (16, 16), 40, 70, (5, 5)
RECIPE = Recipe(Settings.of(), {})
ARRAYS = partial(variables.of_masks, keep_frames=False)
# A step adds the files of some slots, or prunes a share. Slots lie around four midnights.
STEPS = st.sets(st.integers(0, 19), min_size=1, max_size=5) | st.floats(0.01, 0.9)


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    path = tmp_path_factory.mktemp("clip") / "20240131_235840.mp4"
    encode(path, np.zeros((10 * SECONDS, *SHAPE, 3), np.uint8), fps=10)
    return index_recording(discover([path]).sources[0], RECIPE.settings).segments[0]


def add(writer, template, slots):
    """Slots are a little closer than files are long."""
    old = writer.cameras.get("camera")
    edit = IndexEdit(old.index if old else RecordingIndex(writer.books, "camera", NO_DAYS))
    clocks = {n: template.clock + (n // 5 * 86400 + n % 5 * 35) * NS for n in slots}
    new = [
        replace(template, source=f"/{n}.mp4", digest=n, content=None, clock=at)
        for n, at in clocks.items()
    ]
    edit.reach(*(max(edit.index.day_by(end(clocks.values())), 0) for end in (min, max)))
    edit.placements = place(new, lambda _: None, edit.placements).placements
    writer.lay_out([Layout(edit.finish(SPAN_SECONDS), old, MARGINS)], ARRAYS, {})


def prune(writer, share):
    camera, traces = writer.camera("camera"), Transaction(writer.root)
    rows = max(1, int(share * len(camera)))
    clear_traces(traces, camera, rows, MARGINS)
    writer.lay_out([without_first(camera, rows, Pruned(), MARGINS)], ARRAYS, {}, traces)


def signed_masks(camera):
    """Masks that spell out which frame of which file each belongs to."""
    rows = camera.rows(range(len(camera)))
    digests = np.array([placed.segment.digest for placed in camera.timeline.placements])
    masks = np.zeros((len(camera), *SHAPE), np.uint8)
    masks[:, 0, :3] = np.transpose([digests[rows.placed], *divmod(rows.frame, 200)])
    return masks


@given(st.lists(STEPS, min_size=1, max_size=5), st.sampled_from([2, 1024]))
def test_masks_plates_and_coordinates_follow_their_frames(tmp_path_factory, template, steps, batch):
    root, mask = locate(tmp_path_factory.mktemp("store")), variables.mask(SHAPE)
    known, seen = set(), set()
    for step in [{7, 8}, *steps]:
        new = State.new(RECIPE, SPAN_SECONDS)
        with (
            writing(root, "run", new) as writer,
            patch("bgdask.io.store.moving.BATCH_FILES", batch),
        ):
            if isinstance(step, float):
                prune(writer, step)
            elif step - seen:
                add(writer, template, step - seen)
                seen |= step
            camera = writer.camera("camera")
            rows, wanted = range(len(camera)), signed_masks(camera)
            names = [signature.tobytes() for signature in wanted[:, 0, :3]]
            carried = np.array([name in known for name in names])
            found = camera.masks(rows)
            assert np.array_equal(found[carried], wanted[carried])
            assert (found[~carried] == 255).all()

            group = zarr.open_group(f"{root}/camera")
            assert np.array_equal(group["time"][:], camera.timeline.times(rows))
            assert [s[1:] for s in camera.spans] == [
                *cut_spans(camera.timeline, rows, SPAN_SECONDS)
            ]
            assert group["span_rows"][:].tolist() == [len(span.rows) for span in camera.spans]
            assert np.array_equal(
                group["span_time"][:], group["time"][[s.rows[0] for s in camera.spans]]
            )

            for span in camera.spans:
                if camera.is_done(span):
                    assert carried[span.rows].all()
                    assert not camera.stored(span).altered(camera.record(span))
                else:
                    staged = StagedSpan(root, camera.name, span, MASKS)
                    staged.put(mask, wanted[span.rows])
                    staged.put(
                        variables.plate(SHAPE), np.full((1, *SHAPE, 3), span.cell % 251, np.uint8)
                    )
                    staged.finish(Record(1))
                    writer.commit(staged)
            known = set(names)
        assert len(list((root / "camera/mask/c").walk())) == len(list(mask.files(rows)))
        assert len(list((root / "camera/plate/c").walk())) <= len(camera.spans)
