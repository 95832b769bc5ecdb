import hashlib

import pytest
from click.testing import CliRunner
from PIL import Image

import bgdask
from bgdask.cli.main import cli
from bgdask.errors import UsageError
from tests import stores
from tests.runtime.jobs import ROOT

pytestmark = pytest.mark.usefixtures("pool")


def catalog(folder, *arguments):
    arguments = ["catalog", "--catalog", str(folder), *arguments]
    result = CliRunner().invoke(cli, arguments, standalone_mode=False, catch_exceptions=False)
    return result.return_value, result.stdout


@pytest.fixture
def folder(tmp_path):
    stores.record(tmp_path / "footage", 0, 10)
    (folder := tmp_path / "data_catalog").mkdir()
    Image.new("L", (64, 48), 255).save(folder / "all.png")
    (folder / "yard.toml").write_text(
        "kind = 'footage'\nlocation = '${ARCHIVE:-../footage}'\ncameras = ['gate']\n"
        "timezone = 'Asia/Tokyo'\nignore = ['gate=all.png']"
    )
    return folder


def test_a_job_takes_a_source_s_footage_zone_and_regions(folder, tmp_path):
    (job := tmp_path / "jobs/a.toml").parent.mkdir()
    job.write_text("command = 'run'\nsource = 'yard'\nout = '../store'")
    assert bgdask.submit(job) == 0
    camera = stores.camera(tmp_path / "store")
    assert str(camera["time"].values[0]).startswith("2024-01-31T02:58:20")
    assert not camera["mask"].any()

    job.write_text("command = 'run'\nsource = 'yrad'\nout = '../store'")
    with pytest.raises(UsageError, match="unknown source 'yrad'; did you mean 'yard'"):
        bgdask.submit(job)
    job.write_text("command = 'verify'\nsource = 'yard'")
    with pytest.raises(UsageError, match="this command takes no footage source"):
        bgdask.submit(job)


def test_footage_is_checked(folder, tmp_path, monkeypatch):
    assert catalog(folder, "--check") == (0, "yard: ok\n")
    stores.record(tmp_path / "footage", 0, 10, name="door", size=(32, 32))
    (tmp_path / "footage/empty.mp4").touch()
    status, printed = catalog(folder, "--check")
    assert status == 1
    assert "the cameras are door, gate, not gate" in printed
    assert "empty.mp4: " in printed
    monkeypatch.setenv("ARCHIVE", str(tmp_path / "unmounted"))
    assert "unmounted" in catalog(folder, "--check")[1]


def test_a_labelled_set_is_checked_against_its_checksums(folder, tmp_path):
    listing = ""
    for name in "groundtruth/gt1.png", "input/in1.png":
        (path := tmp_path / "set/a/b" / name).parent.mkdir(parents=True)
        Image.new("L", (8, 8)).save(path)
        listing += f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {name}\n"
    entry = "kind = 'labelled'\nlocation = '../set'\n[checksums]\n"
    entry += f"'a/b' = '{hashlib.sha256(listing.encode()).hexdigest()}'\n"
    (folder / "set.toml").write_text(entry)
    assert catalog(folder, "set", "--check") == (0, "set: ok\n")

    (folder / "set.toml").write_text(entry + "'a/c' = '0'")
    stores.flip_bit(path)
    status, printed = catalog(folder, "set", "--check")
    assert status == 1
    assert "a/b has changed" in printed
    assert "a/c is missing" in printed


def test_the_shipped_catalog_lists_credit_and_terms():
    status, printed = catalog(ROOT / "data_catalog")
    assert status == 0
    assert "demo-footage (footage)\n" in printed
    assert "  credit: CDnet" in printed
    assert "  terms: " in printed


def test_the_research_data_has_the_listed_checksums(data, monkeypatch):
    monkeypatch.setenv("BGDASK_DATA", str(data.absolute()))
    assert catalog(ROOT / "data_catalog", "research-labelled", "--check")[0] == 0
