import json

import pytest
from click.testing import CliRunner

from bgdask.cli.main import cli
from tests import stores

pytestmark = pytest.mark.usefixtures("pool")


def call(*arguments):
    result = CliRunner().invoke(
        cli, map(str, arguments), standalone_mode=False, catch_exceptions=False
    )
    return result.return_value, result.stdout


def test_an_archive_with_an_unreadable_file(tmp_path):
    footage, store = tmp_path / "footage", tmp_path / "my store"
    good, bad = stores.record(footage, 0, 20), footage / "empty.mp4"
    bad.touch()
    (footage / "notes.txt").write_text("not footage")

    status, printed = call("run", footage, "--out", store, "--dry-run")
    assert status == 0
    assert "64x48, 1 recording" in printed
    assert f"{bad}: " in printed

    status, printed = call("run", footage, "--out", store)
    assert status == 3
    assert "Processed 40 frames" in printed
    assert "Passed over as not footage: 1" in printed
    assert f"failed: {bad}: " in printed
    assert f"bgdask events '{store}'" in printed

    listing = json.loads(call("status", store, "--json")[1])
    assert {item["source"]: item["state"] for item in listing} == {
        str(bad): "failed",
        str(good): "done",
    }
    assert call("status", store)[1].endswith("1 failed, 1 done\n")
    assert call("verify", store)[0] == 0
    assert (
        call("rebuild", store, "--region", "0,0,32,32", "--from", "5", "--sensitivity", 0.7)[0] == 0
    )

    assert call("run", footage, "--out", store)[0] == 3
    bad.unlink()
    assert call("run", footage, "--out", store)[0] == 0
    assert call("status", store)[1].endswith("\n1 done\n")


def test_a_wrong_call_gets_one_line_and_makes_no_store(tmp_path):
    wrong = stores.call("run", tmp_path / "absent", "--out", tmp_path / "store")
    assert (wrong.returncode, wrong.stdout) == (2, "")
    assert len(wrong.stderr.splitlines()) == 1
    assert "absent" in wrong.stderr
    assert not (tmp_path / "store").exists()


def test_real_masks_of_several_spans_do_not_depend_on_tiles_or_workers(tmp_path, data):
    frames = data / "labelled/busyStart/HighwayII/input"
    for workers, tile in (1, 1000), (3, 40):
        options = "--fps", 0.75, "--workers", workers, "--tile", tile
        assert stores.call("run", frames, "--out", tmp_path / str(tile), *options).returncode == 0
    one, other = stores.camera(tmp_path / "1000"), stores.camera(tmp_path / "40")
    assert one.sizes["span"] == 3
    assert (one["mask"] == 1).any()
    assert one.identical(other)
