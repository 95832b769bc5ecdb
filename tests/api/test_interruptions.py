"""Whatever stops a run, the store stays true and the same command carries on."""

import json
import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import numpy as np
import pytest
import xarray as xr

import bgdask
from bgdask.io.store import Store
from bgdask.io.store.records import Pass
from bgdask.stages.pipeline import STAGES
from bgdask.stages.plan import job_for
from bgdask.stages.stage import Broadcast
from tests import stores
from tests.kills import Killed, die_at


def start(*arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(stores.command(*arguments), start_new_session=True, **pipes)


def wait_for(process, condition):
    deadline = time.monotonic() + 120
    while process.poll() is None and not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def drafts(store):
    with suppress(FileNotFoundError):
        return set((store / ".bgdask/scratch").iterdir())
    return set()


def assert_true_or_unprocessed(store, expected):
    """Plain xarray sees every row as 255 or as the uninterrupted run has it."""
    for group in stores.tree(store).children.values():
        masks = group["mask"].values
        assert ((masks == expected["mask"].values) | (masks == 255)).all()


def assert_finished(store, expected):
    xr.testing.assert_identical(stores.camera(store), expected)
    assert bgdask.verify(store).exit_status == 0
    assert not drafts(store)
    assert not list(store.rglob("*.partial"))


def test_twenty_kills(tmp_path, archive, expected):
    """Each comes at a seeded moment after the run starts to write. A finished store starts over."""
    store, moments = tmp_path / "store", random.Random(4)
    call = "run", archive[0].parent, "--out", store, "--workers", 2
    for _ in range(20):
        left = drafts(store)
        with start(*call) as run:
            wait_for(run, lambda left=left: drafts(store) - left)
            time.sleep(moments.uniform(0, 0.5))
            with suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)
        if (store / "zarr.json").exists():
            assert_true_or_unprocessed(store, expected)
            if {recording.state for recording in bgdask.status(store)} == {"done"}:
                assert stores.call(*call).returncode == 0
                assert_finished(store, expected)
                shutil.rmtree(store)
    assert stores.call(*call).returncode == 0
    assert_finished(store, expected)


def test_late_footage_never_shows_a_misplaced_mask(pool, tmp_path, archive, monkeypatch):
    """The driver dies again and again, a few steps further into moving the rows each time."""
    before, whole, store = tmp_path / "before", tmp_path / "whole", tmp_path / "store"
    bgdask.run([archive[0], archive[2]], before)
    bgdask.run(archive[:3], whole)
    old, new = stores.masks(before), stores.masks(whole)
    moved = np.insert(old, 120, np.full((380, *old.shape[1:]), 255), axis=0)
    lengths = set()
    for step in range(0, 1000, 14):
        shutil.rmtree(store, ignore_errors=True)
        shutil.copytree(before, store)
        with monkeypatch.context() as patch, pytest.raises(Killed):  # noqa: PT012
            die_at(patch, step)
            bgdask.run(archive[:3], store)
        seen = stores.masks(store)
        lengths.add(len(seen))
        if len(seen) == len(new):
            assert ((seen == moved) | (seen == new)).all()
        else:
            assert np.array_equal(seen, old[: len(seen)])
        if len(seen) != len(old):
            bgdask.run(archive[:3], store)
            assert np.array_equal(stores.masks(store), new)
            assert bgdask.verify(store).exit_status == 0
        if np.array_equal(seen, new[: len(moved)]) or (
            len(seen) == len(new) and (seen != moved).any()
        ):
            break
    assert lengths == {len(old), 120, len(new)}


def test_a_worker_presumed_dead_changes_nothing(pool, tmp_path, archive, expected):
    """Its task was planned before late footage moved the rows, and it ends after the job has."""
    store = tmp_path / "store"
    bgdask.run(archive[5:], store)
    before = Store.open(store)
    camera = before.camera("gate")
    stale = job_for(camera, STAGES["masks"], camera.spans[0])._replace(
        rebuild=Pass(before.state.current)
    )
    bgdask.run(archive, store)

    broadcast = Broadcast(before.state.recipes, before.state.current)
    assert stale.stage.process(stale, broadcast).staged.written
    assert drafts(store)
    assert bgdask.run(archive, store).frames == 0
    assert_finished(store, expected)


def test_a_second_run_is_refused_and_ctrl_c_stops_the_first(tmp_path, archive, expected):
    store = tmp_path / "store"
    call = "run", archive[0].parent, "--out", store
    with start(*call, "--workers", 1) as first:
        wait_for(first, lambda: list(store.glob("*/mask/zarr.json")))
        os.killpg(first.pid, signal.SIGSTOP)
        second = stores.call(*call)
        listing = json.loads(stores.call("status", store, "--json").stdout)
        os.killpg(first.pid, signal.SIGINT)
        os.killpg(first.pid, signal.SIGCONT)
        _, errors = first.communicate(timeout=60)
    assert second.returncode == 1
    assert second.stderr.startswith(f"bgdask: {store} is in use by process {first.pid}")
    assert listing[-1]["state"] == "pending"
    assert first.returncode == 1
    assert errors.endswith("the same command carries on\n")
    assert "Traceback" not in errors
    assert_true_or_unprocessed(store, expected)

    assert stores.call(*call, "--workers", 3, "--tile", 17).returncode == 0
    assert_finished(store, expected)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if not shutil.which("mount"):
        pytest.skip("there is no `mount` to make a small disk with")
    mount = subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk], capture_output=True
    )
    if mount.returncode:
        pytest.skip("a small disk cannot be mounted here: " + mount.stderr.decode().strip())
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk(pool, small_disk, made, archive, expected):
    store, ballast = small_disk / "store", small_disk / "ballast"
    needed = sum(path.stat().st_blocks * 512 for path in made.rglob("*") if path.is_file())
    for share in 0, 0.05, 0.2, 0.35, 0.5, 0.7, 0.9:
        ballast.write_bytes(bytes(int(shutil.disk_usage(small_disk).total - needed * share)))
        with pytest.raises(bgdask.BgdaskError, match="is full; make room"):
            bgdask.run(archive, store)
        if (store / "zarr.json").exists():
            assert_true_or_unprocessed(store, expected)
    ballast.unlink()
    assert bgdask.run(archive, store).exit_status == 0
    assert_finished(store, expected)
