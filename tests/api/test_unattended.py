"""What a job that no one watches can tell."""

import json
from datetime import UTC, datetime, timedelta

import pytest

import bgdask
from tests import stores

pytestmark = pytest.mark.usefixtures("pool")


def test_a_new_failure_is_told_from_last_nights(tmp_path):
    footage, store = tmp_path / "footage", tmp_path / "store"
    stores.record(footage, 0, 10)
    (footage / "a.mp4").touch()
    assert bgdask.run(footage, store, only_new_damage=True).exit_status == 3
    assert bgdask.run(footage, store, only_new_damage=True).exit_status == 0
    assert bgdask.run(footage, store).exit_status == 3

    (footage / "b.mp4").touch()
    outcome = bgdask.run(footage, store, only_new_damage=True)
    assert (outcome.exit_status, len(outcome.damaged)) == (3, 2)
    assert outcome.new_damage == [f"failed: {footage / 'b.mp4'}: the file is empty"]
    assert "a.mp4: the file is empty (reported before)" in str(outcome)


def test_a_silent_camera_fails_the_job_until_it_is_retired(tmp_path):
    footage, store = tmp_path / "footage", tmp_path / "store"
    for seed, (name, hours) in enumerate({"gate": 1, "yard": 30}.items()):
        path = stores.record(footage, 0, 10, seed=seed, name=name)
        path.rename(
            footage / f"{name}_{datetime.now(UTC) - timedelta(hours=hours):%Y%m%d_%H%M%S}.mp4"
        )
    assert bgdask.run(footage, store, max_silence="2 days").exit_status == 0
    done = stores.call("run", footage, "--out", store, "--max-silence", "12h")
    assert done.returncode == 4
    assert "yard has had no footage for 30.0 hours." in done.stdout
    assert "gate has had" not in done.stdout
    bgdask.prune(store, camera="yard", retire=True)
    assert bgdask.run(footage, store, max_silence="12h").exit_status == 0


def test_status_shows_coverage_and_gaps(tmp_path, archive):
    bgdask.run([archive[0], archive[2]], tmp_path / "store")
    text = stores.call("status", tmp_path / "store").stdout
    assert "11:58:20 to 2024-01-31 12:05:00, 3.5 minutes of footage, 52.5% covered, 1 gap" in text
    assert "none from 2024-01-31 11:59:20 to 2024-01-31 12:02:30 (3.2 minutes)" in text
    (camera,) = json.loads(stores.call("status", tmp_path / "store", "--cameras", "--json").stdout)
    assert (camera["seconds"], camera["gaps"][0][2]) == (210, 190)


def test_prune_in_a_job_file(store):
    (store.parent / "prune.toml").write_text(
        'command = "prune"\nstore = "store"\nbefore = 2024-01-31T12:00:00\n'
    )
    assert bgdask.submit(store.parent / "prune.toml") == 0
    assert len(stores.masks(store)) == 2100
