"""The commands and Python examples of the manual of 0.1.0, as `manual/` keeps them, still run.

They run word for word, but for the places and names that a page leaves to its reader.
"""

import csv
import json
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from PIL import Image

import bgdask
from tests.released.answers import frames_in, pixels, say, tracks
from tests.released.fixtures import unpack

MANUAL = Path(__file__).parent / "manual"
DOOR = "360,110,430,160"

pytestmark = pytest.mark.usefixtures("pool")


def blocks(page, language, swaps=()):
    text = (MANUAL / f"{page}.txt").read_text()
    for old, new in dict(swaps).items():
        assert old in text
        text = text.replace(old, str(new))
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def shell(block):
    """Run each line, which must succeed, and return what each printed."""
    printed = []
    for line in block.splitlines():
        for choice in line.split(" || "):
            program, *arguments = shlex.split(choice, comments=True)
            assert program == "bgdask"
            if (said := say(*arguments)).status == 0:
                break
        assert said.status == 0, (line, said.err)
        printed.append(said.out)
    return printed


def python(*examples, **names):
    for example in examples:
        exec(example, names)
    return names


def masks(store, camera="street"):
    return xr.open_datatree(store, engine="zarr")[camera]["mask"].values


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("manual")):
        said = say("demo")
        assert said.status == 0, said.err
        return Path("bgdask-demo").resolve()


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def after_demo(demo, here):
    shutil.copytree(demo, here / "bgdask-demo")


@pytest.fixture
def recordings(footage, here):
    """A camera `gate` on 2024-01-31, as the pages suppose."""
    (here / "recordings").mkdir()
    for path in footage / "earlier", footage / "later":
        shutil.copytree(path, here / "recordings", dirs_exist_ok=True)
    return here / "recordings"


def test_the_readme(demo, recordings):
    assert (demo / "report.html").stat().st_size > 10_000
    swaps = {"/recordings": recordings, "800,400,1100,700": "20,30,40,48"}
    _install, commands = blocks("readme", "sh", swaps)
    _, at_night, _, _ = shell(commands)
    assert "2024-01-31" not in at_night
    clips = list(Path("clips").glob("gate_*.mp4"))
    assert clips
    assert all(map(frames_in, clips))
    assert "gate" in Path("site.html").read_text()

    frames = np.full((40, 48, 64), 60, np.uint8)
    frames[30:33, 10:30, 20:40] = 220
    names = python(*blocks("readme", "python"), frames=frames)
    assert names["masks"][31, 20, 30] == 1
    assert not names["masks"][:20].any()
    assert names["store"]["gate"]["mask"].shape == (480, 48, 64)


def test_the_tutorial(after_demo):
    _, (events, _), (at_door,), (coming_out, _) = map(shell, blocks("tutorial", "sh"))
    assert events.count("2024-06-15 08:00") == 9
    assert "street" in Path("street.html").read_text()
    (table,) = blocks("tutorial", "text")
    for line, shown in zip(at_door.splitlines(), table.splitlines(), strict=True):
        assert set(line.split()) >= set(shown.split())
    assert coming_out.count("2024-06-15 08:00") == 1
    (clip,) = Path("door").glob("*.mp4")
    assert frames_in(clip) >= 4.7 * 20

    overlay = f"export street.zarr overlay --pad 2 --out drawn --region {DOOR}"
    shell(f"bgdask {overlay} --from '2024-06-15 08:00:30'")
    (drawn,) = Path("drawn").glob("*.mp4")
    assert frames_in(drawn) == pytest.approx(4.7 * 20, abs=3)


def test_running(recordings, capsys):
    swaps = {"/recordings": recordings, "0,0,480,270": "0,0,32,48"}
    run, mend, rebuild = blocks("running", "sh", swaps)
    dry, real = run.splitlines()
    assert "gate" in shell(dry)[0]
    assert not Path("gate.zarr").exists()
    shell(real)
    first = masks("gate.zarr", "gate")
    assert set(np.unique(first)) == {0, 1}

    names = python(*blocks("running", "python", swaps), bgdask=bgdask)
    assert names["outcome"].damaged == []
    assert "480 frames" in capsys.readouterr().out

    Path("gate.zarr/gate/mask/c/0/0/0").unlink()
    shell(mend)
    assert np.array_equal(masks("gate.zarr", "gate"), first)
    (listing,) = shell("bgdask status gate.zarr --json")
    assert [recording["state"] for recording in json.loads(listing)] == ["done", "done"]

    shutil.copy(unpack("classifier", ".") / "site.json", ".")
    seen = [first]
    for line in rebuild.splitlines():
        shell(line)
        seen.append(masks("gate.zarr", "gate"))
    _, trained, keener, in_part = seen
    assert (trained != first).any()
    assert keener.sum() > trained.sum()
    assert np.array_equal(in_part[..., 32:], keener[..., 32:])


def test_events(after_demo):
    (listing,), _, _ = map(shell, blocks("events", "sh"))
    rows = list(csv.DictReader(listing.strip().splitlines()))
    assert len(rows) == 6
    assert all(float(row["size"]) >= 3000 for row in rows)
    assert len(tracks(Path("boxes/street.txt"))) == 3
    assert "street" in Path("street.html").read_text()

    names = python(*blocks("events", "python"))
    assert list(names["cars"].start_frame) == [int(row["start_frame"]) for row in rows]
    assert names["cars"].attrs["missing"] == []
    assert len(names["clips"]) >= 1
    assert all(map(frames_in, names["clips"]))
    assert names["page"].samefile("cars.html")


def test_arrays(after_demo):
    names = python(*blocks("arrays", "python"))
    assert names["ten_seconds"].shape == (200, 360, 640)
    assert names["where"] == {"recording": "street_20240615_080030.mp4", "offset": 10}
    assert names["share"].shape == (60,)
    assert 0 < names["heat"].max() < 0.5
    assert names["plate"].shape == (360, 640, 3)
    assert names["during"].any()
    assert names["masks"].shape == names["frames"].shape[:3]
    assert 0 < names["masks"].mean() < 0.2


def test_the_store(here, capsys):
    unpack("plain", here).rename("gate.zarr")
    opening, records = blocks("store", "python")
    *lines, selection = opening.splitlines()
    assert python("\n".join([*lines, f"minute = {selection}"]))["minute"].shape == (160, 48, 64)
    python(records)
    printed = capsys.readouterr().out.splitlines()
    assert len(printed) == 4
    assert printed[1].startswith("range(160, 1360) [")


def test_the_job_files(after_demo):
    for folder in "jobs", "data_catalog":
        shutil.copytree(MANUAL / folder, folder)
    process, add, train, evaluate, dates, tiles = (
        f"bgdask submit {job}" for job in sorted(Path("jobs").iterdir())
    )
    shell(process)
    first = masks("bgdask-demo/archive")
    assert first.shape == (1200, 360, 640)
    assert first.max() == 1
    shell(add)
    assert np.array_equal(masks("bgdask-demo/archive"), first)
    shell(train)
    assert {"svm", "context"} <= set(json.loads(Path("bgdask-demo/classifier.json").read_text()))
    assert {"one", "two"} <= set(re.findall(r"\w+", shell(evaluate)[0]))

    shell(dates)
    second = masks("bgdask-demo/archive")
    assert np.array_equal(second[:400], first[:400])
    assert (second[400:] != first[400:]).any()
    shell(tiles)
    changed = masks("bgdask-demo/archive") != second
    assert 0 < changed[:, 96:192, 320:480].sum() == changed.sum()
    assert bgdask.verify("bgdask-demo/archive").exit_status == 0


def test_jobs_and_the_catalog(footage, recordings, here):
    nvr = here / "nvr"
    shutil.copytree(recordings, nvr / "gate")
    shutil.copytree(footage / "site/yard", nvr / "yard")
    swaps = {"/mnt/nvr": nvr, "s3://cctv/depot": nvr}
    job, entry = blocks("jobs", "toml", swaps)
    submit, catalog = blocks("jobs", "sh")
    Path("site.toml").write_text(job)
    Path("data_catalog").mkdir()
    Path("data_catalog/depot.toml").write_text(entry)
    trees = np.zeros((40, 64), np.uint8)
    trees[:, :32] = 255
    for folder in Path("masks"), Path("data_catalog/masks"):
        folder.mkdir()
        Image.fromarray(trees).save(folder / "trees.png")

    on_this_machine, _on_slurm = submit.splitlines()
    shell(on_this_machine)
    yard = masks("results/site.zarr", "yard")
    assert yard[:, 24:, 32:].sum() == yard.sum() > 0
    assert bgdask.submit("site.toml", workers=4) == 0
    assert all("depot" in printed for printed in shell(catalog))


def test_the_survey(here):
    (block,) = blocks("survey", "sh")
    render, *commands = block.splitlines()
    subprocess.run([sys.executable, *shlex.split(render)[1:]], check=True)
    learned, surveyed = shell("\n".join(commands))
    assert "24 images" in learned
    assert "4 images: 6.20% marked, 0.90% damaged" in surveyed
    for truth in Path("new/labels").iterdir():
        assert np.mean(pixels(Path("found", truth.name)) == pixels(truth)) > 0.97
        assert Path("found/overlays", f"{truth.stem}.jpg").is_file()
    assert len(Path("found/areas.csv").read_text().splitlines()) == 5
