import pytest
import xarray as xr
import zarr

import bgdask
from bgdask.errors import BgdaskError, UsageError
from bgdask.io.store import Store
from tests import stores

pytestmark = pytest.mark.usefixtures("pool")


def flip_index(path):
    stores.flip_bit(path, at=9)


def delete(path):
    path.unlink()


def truncate(path):
    path.write_bytes(path.read_bytes()[:-20])


@pytest.mark.parametrize(
    ("pattern", "harm"),
    [
        ("*/mask/c/0/0/0", stores.flip_bit),
        ("*/mask/c/1/0/0", delete),
        ("*/mask/c/2/0/0", flip_index),
        ("*/mask/c/2/0/0", truncate),
        ("*/plate/c/0/0/0/0", stores.flip_bit),
        ("*/model_mean/c/0/0/0/0", delete),
        ("*/time/c/0", stores.flip_bit),
        ("*/mask/zarr.json", stores.flip_bit),
        ("zarr.json", delete),
        (".bgdask/state", stores.flip_bit),
        (".bgdask/cameras/*/index", delete),
        (".bgdask/cameras/*/days/*.page", truncate),
        (".bgdask/cameras/*/masks/*", stores.flip_bit),
        (".bgdask/cameras/*/masks/*", delete),
        (".bgdask/cameras/*/objects/*", truncate),
        ("steps.parquet/*/*", stores.flip_bit),
        ("objects.parquet/*/*", delete),
    ],
)
def test_verify_finds_damage_and_run_repairs_it(store, made, archive, pattern, harm):
    harm(min(store.glob(pattern)))
    assert bgdask.verify(store).exit_status == 1
    assert bgdask.run(archive, store).exit_status == 0
    assert bgdask.verify(store).exit_status == 0
    assert stores.files(store) == stores.files(made)


def test_a_mask_changed_through_zarr_is_found_and_only_its_span_redone(store, archive, expected):
    zarr.open_array(next(store.glob("*/mask")), mode="r+")[900, 0, 0] = 7
    verdict = bgdask.verify(store)
    assert [line.partition(", ")[2] for line in verdict.damage] == ["rows 800 to 1399: mask"]
    assert [r.state for r in bgdask.status(store)].count("pending") == 2
    assert bgdask.verify(store).pending == stores.SPAN_ROWS
    assert bgdask.run(archive, store).frames == stores.SPAN_ROWS
    xr.testing.assert_identical(stores.camera(store), expected)


def test_a_missing_file_is_not_read_as_unprocessed_rows(store):
    next(store.glob("*/mask/c/1/0/0")).unlink()
    (camera,) = Store.open(store).cameras.values()
    with pytest.raises(BgdaskError, match=r"row 1024 .* is damaged"):
        camera.masks(range(1020, 1030))


def test_verify_writes_nothing_to_a_sound_store(store):
    before = sorted(store.rglob("*"))
    assert "complete and intact" in str(bgdask.verify(store))
    assert sorted(store.rglob("*")) == before


@pytest.mark.parametrize("job", ["status", "verify", "rebuild"])
def test_other_folders_are_refused(tmp_path, job):
    with pytest.raises(UsageError, match="not a bgdask store"):
        getattr(bgdask, job)(tmp_path)
    assert not list(tmp_path.iterdir())
