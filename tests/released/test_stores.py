"""Stores that 0.1.0 made still open, answer, grow and mend. Only the public interface is used."""

import json
import sys

import pytest

import bgdask
from bgdask.io.store import Store
from tests.released import fixtures
from tests.released.answers import CRASHED, Said, say
from tests.released.fixtures import CHANGES, SOUND, STORES, expected, hashes, snapshot, unpack

RESULTS = "mask", "time", "frame", "offset", "recording", "plate", "luma", "chroma"


def at_archive(footage, command, **options):
    if reason := fixtures.why_no_archive():
        pytest.skip(reason)
    return fixtures.at_archive(footage, command, **options)


def flip_bit(path):
    content = bytearray(path.read_bytes())
    content[10] ^= 4
    path.write_bytes(content)


def assert_rows(found, released):
    """A listing may have gained fields."""
    assert (found["exit"], len(found["rows"])) == (released["exit"], len(released["rows"]))
    for row, old in zip(found["rows"], released["rows"], strict=True):
        assert {field: row[field] for field in old} == old


def assert_results(store, released, names=RESULTS):
    found, wanted = (
        {key: value for key, value in each.items() if key.split("/")[1] in names}
        for each in (hashes(store), released)
    )
    assert found == wanted


@pytest.mark.parametrize("name", STORES)
def test_it_opens_whole(name, tmp_path):
    assert hashes(unpack(name, tmp_path)) == expected(name)["hashes"]


def test_the_records_say_what_made_each_span(tmp_path):
    store = unpack("plain", tmp_path)
    before, camera = snapshot(store), Store.open(store).camera("gate")
    assert [len(span.rows) for span in camera.spans] == [160, 1200, 960, 120]
    assert [len(camera.record(span).made) for span in camera.spans] == [2, 2, 1, 1]
    assert snapshot(store) == before


@pytest.fixture(scope="module", params=["writable", "read-only"])
def asked(request, footage, tmp_path_factory):
    """The answers of every store, and the snapshots of them all from before and after."""
    folder = tmp_path_factory.mktemp("asked")
    stores = [unpack(name, folder) for name in STORES]
    before = snapshot(folder)
    command = [sys.executable, "-m", "tests.released.answers", *stores]
    done = at_archive(footage, command, read_only=folder if request.param == "read-only" else "")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), before, snapshot(folder)


@pytest.fixture
def answers(asked):
    return asked[0]


def test_reading_changes_no_byte(asked):
    _, before, after = asked
    assert after == before


@pytest.mark.parametrize("name", STORES)
def test_status(answers, name):
    assert_rows(answers[name]["status"], expected(name)["status"])


@pytest.mark.parametrize("name", STORES)
def test_events_and_the_report(answers, name):
    for words, released in expected(name)["events"].items():
        if released["exit"] != CRASHED:  # As 0.1.0 did at a time past the rows that are at rest.
            assert_rows(answers[name]["events"][words], released)
    assert answers[name]["report"] == expected(name)["report"]


@pytest.mark.parametrize("name", STORES)
def test_mot_has_the_same_boxes_in_the_same_tracks(answers, name):
    def boxes(mot):
        return {file: sorted(" ".join(tracks).split()) for file, tracks in mot["files"].items()}

    found, released = answers[name]["mot"], expected(name)["mot"]
    assert boxes(found) == boxes(released)
    assert found == released


@pytest.mark.parametrize("name", SOUND)
def test_the_other_exports(answers, name):
    assert answers[name]["exports"] == expected(name)["exports"]


@pytest.mark.parametrize("name", SOUND)
def test_verify_and_a_dry_run(answers, name):
    found, released = answers[name], expected(name)
    assert found["verify"] == released["verify"] == 0
    assert found["dry_run"] == released["dry_run"]


@pytest.mark.parametrize("name", fixtures.INTERRUPTED)
def test_verify_finds_an_interrupted_store_incomplete(name, tmp_path):
    assert bgdask.verify(unpack(name, tmp_path)).exit_status == expected(name)["verify"] == 1


@pytest.fixture(scope="module")
def changed(footage, tmp_path_factory):
    """For each change, and for a repair: the store, its earlier snapshot, and what was said."""
    stores = {
        name: unpack(fixture, tmp_path_factory.mktemp(name))
        for name, (fixture, *_) in CHANGES.items()
    }
    commands = {name: fixtures.change_command(name, store) for name, store in stores.items()}
    stores["repair"] = damaged = unpack("plain", tmp_path_factory.mktemp("repair"))
    flip_bit(damaged / "gate/mask/c/2/0/0")
    commands["find damage"] = ["verify", str(damaged)]
    commands["repair"] = fixtures.change_command("nothing-new", damaged)
    before = {name: snapshot(store) for name, store in stores.items()}
    done = at_archive(footage, [sys.executable, "-m", "tests.released.batch", json.dumps(commands)])
    assert done.returncode == 0, done.stderr
    return {
        name: (stores.get(name), before.get(name), Said(*said))
        for name, said in json.loads(done.stdout).items()
    }


@pytest.mark.parametrize("change", CHANGES)
def test_a_run_or_rebuild_ends_as_it_did(changed, change):
    (store, before, said), released = changed[change], expected("changes")[change]
    assert said.status == released["exit"], said.err
    assert_results(store, released["hashes"])
    assert set(fixtures.untouched_masks(before, snapshot(store))) >= set(released["untouched"])
    assert not (store / ".bgdask/journal").exists()
    assert not list(store.glob(".bgdask/scratch/*"))
    assert bgdask.verify(store).exit_status == 0
    assert "pending" not in {recording.state for recording in bgdask.status(store)}


def test_damage_is_found_and_repaired(changed):
    (_, _, verified), (store, _, said) = changed["find damage"], changed["repair"]
    assert verified.status == 1, verified.err
    assert said.status == 3, said.err  # One of the recordings is damaged too.
    assert_results(store, expected("plain")["hashes"])
    assert bgdask.verify(store).exit_status == 0


def test_kept_frames_are_rebuilt_without_the_footage(pool, tmp_path):
    store = unpack("kept", tmp_path)
    said = say(*fixtures.change_command("kept-rebuild", store))
    assert said.status == 0, said.err
    assert_results(store, expected("changes")["kept-rebuild"]["hashes"])


def test_a_moved_archive_extends_its_store(pool, footage, tmp_path):
    """Whether the moved recordings are processed again is left open."""
    store = unpack("kept", tmp_path)
    assert bgdask.run([footage / "porch", footage / "porch-later"], store).exit_status == 0
    assert_results(store, expected("changes")["kept-later"]["hashes"], ("mask", "time", "luma"))
    assert bgdask.verify(store).exit_status == 0
