"""A store outlasts the release that made it."""

import shutil
from dataclasses import replace
from itertools import count

import numpy as np
import pytest

import bgdask
from bgdask.io.store import Store
from bgdask.io.store.array_reader import ArrayReader
from bgdask.io.store.arrays import StoredArray
from bgdask.io.store.records import Record
from bgdask.stages.pipeline import STAGES
from bgdask.stages.stage import Processed, Stage
from tests import kills, stores
from tests.released import fixtures

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore:not all footage")]
AREA = StoredArray("area", ("time",), "int64", {"long_name": "foreground pixels"}, fill=-1)


def measure(job, _broadcast):
    array, staged = job.stored.group.arrays["mask"], job.staging()
    block = ArrayReader(job.stored.root / job.stored.camera, array).read(job.stored.span.rows)
    staged.put(AREA, np.array([np.sum(array.decode(chunks) == 1) for chunks in block]))
    staged.finish(Record(job.stage.version))
    return Processed(staged)


def test_a_variable_and_a_stage_are_added_to_a_store(tmp_path, archive, monkeypatch):
    store = tmp_path / "store"
    bgdask.run(archive[2:4], store)
    monkeypatch.setitem(
        STAGES, "areas", Stage("areas", 1, measure, "masks", variables=lambda *_: [AREA])
    )
    assert bgdask.verify(store).exit_status == 0

    def assert_up_to_date():
        camera = stores.camera(store)
        assert np.array_equal(camera["area"], camera["mask"].sum(["y", "x"]))
        assert bgdask.verify(store).exit_status == 0

    assert bgdask.run(archive[2:4], store).stages == {"areas": 540}
    assert_up_to_date()
    bgdask.run(archive[:4], store)
    assert_up_to_date()
    bgdask.rebuild(store, sensitivity=0.9, start="2024-01-31 12:05")
    assert_up_to_date()
    bgdask.prune(store, before="2024-01-31 12:01")
    assert_up_to_date()
    stores.spoil(store / "gate/area/c/0")
    assert bgdask.verify(store).to_redo[0].endswith(": area")
    assert bgdask.run(archive[:4], store).stages == {"areas": 720}
    assert_up_to_date()


@pytest.mark.parametrize("stage", ["masks", "objects"])
def test_a_newer_method_blocks_no_run_and_a_rebuild_brings_the_rest_up_to_date(
    tmp_path, archive, monkeypatch, stage
):
    store = tmp_path / "store"
    bgdask.run(archive[:2], store)
    monkeypatch.setitem(STAGES, stage, replace(STAGES[stage], version=STAGES[stage].version + 1))
    assert bgdask.run(archive[6], store).frames == 300
    (camera,) = bgdask.status(store).cameras
    assert camera.outdated == {stage: 2}
    assert f"an older method made the {stage} of 2 spans" in "".join(camera.lines())
    assert bgdask.rebuild(store, outdated=True).stages[stage] == 500
    assert bgdask.status(store).cameras[0].outdated == {}
    assert bgdask.verify(store).exit_status == 0


@pytest.mark.parametrize("options", [{}, {"stage": "objects"}, {"outdated": True}])
def test_a_released_store_gets_todays_objects_without_its_footage(tmp_path, options):
    store = fixtures.unpack("plain", tmp_path)
    before, events = fixtures.hashes(store), bgdask.events(store)
    mot = bgdask.export(store, "mot", tmp_path / "old").files
    assert bgdask.status(store).cameras[0].outdated == {"objects": 4}
    assert bgdask.rebuild(store, **options).frames == 0
    assert [camera.outdated for camera in bgdask.status(store).cameras] == [{}] * 4
    assert fixtures.hashes(store) == before
    assert bgdask.events(store).drop(columns="size").equals(events.drop(columns="size"))
    again = bgdask.export(store, "mot", tmp_path / "new").files
    assert [path.read_text() for path in again] == [path.read_text() for path in mot]
    assert bgdask.verify(store).exit_status == 0


def test_a_released_store_can_be_pruned(tmp_path):
    store = fixtures.unpack("plain", tmp_path)
    before, cut = bgdask.open(store, "gate")["mask"].compute(), "2024-01-31 12:02"
    events = bgdask.events(store, camera="gate", start=cut)
    bgdask.prune(store, before=cut, camera="gate")
    assert np.array_equal(bgdask.open(store, "gate")["mask"], before.sel(time=slice(cut, None)))
    assert bgdask.events(store, camera="gate")["end"].equals(events["end"])
    assert bgdask.verify(store).exit_status == 0


@pytest.mark.parametrize("name", ["plain", "mid-commit"])
def test_migration_survives_a_kill_and_rewrites_no_mask(tmp_path, name):
    def migrate(store):
        bgdask.prune(store, before="2000-01-01")

    def identities(store):
        return {path: path.stat().st_ino for path in store.glob("*/mask/c/*/0/0")}

    released = fixtures.unpack(name, tmp_path / "released")
    shutil.rmtree(released / ".bgdask/locks")
    migrate(whole := shutil.copytree(released, tmp_path / "whole"))
    assert Store.open(whole).state.format_version == stores.tree(whole).attrs["format_version"] == 2
    recordings = bgdask.status(released), bgdask.status(whole)
    for step in count(0, 7 if name == "mid-commit" else 17):
        store = shutil.copytree(released, tmp_path / "store")
        masks = identities(store)
        if kills.survives(step, migrate, store):
            break
        assert bgdask.status(store) in recordings
        migrate(store)
        assert stores.files(store) == stores.files(whole)
        assert name == "mid-commit" or identities(store) == masks
        shutil.rmtree(store)
    assert step > 50
