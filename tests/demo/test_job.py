import json
import re
import shlex
import subprocess
from contextlib import chdir
from pathlib import Path

import av
import pytest
from PIL import Image

from bgdask import UsageError
from bgdask.demo.job import demo
from bgdask.runtime.pool import using
from tests.stores import call, command, files

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def shown(tmp_path_factory, shared_pool):
    """Where the demo was run, and what it said."""
    place = tmp_path_factory.mktemp("demo")
    with chdir(place), using(shared_pool):
        return place, demo(Path("bgdask-demo"))


@pytest.fixture
def said(shown, monkeypatch):
    monkeypatch.chdir(shown[0])
    return shown[1]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text("utf-8"), re.M | re.S)


def test_the_demo_finds_each_passer_by_and_can_be_run_again(said):
    folder = Path("bgdask-demo").absolute()
    assert said.endswith((folder / "report.html").as_uri())
    assert (folder / "report.html").stat().st_size > 50_000
    assert Image.open(folder / "result.png").size == (1280, 720)

    def starts(*words):
        return [e["start_frame"] / 20 for e in json.loads(call(*words, "--format", "json").stdout)]

    assert starts("events", folder / "store") == pytest.approx(
        [0, 7, 12, 20.5, 26, 36, 40.5, 46.5, 54.5], abs=0.3
    )
    suggested = shlex.split(said.partition("Now try:")[2].splitlines()[0])
    assert starts(*suggested[1:]) == pytest.approx([17.3, 40.5], abs=0.4)

    before = files(folder / "store")
    again = subprocess.run(command("demo"), capture_output=True, text=True, check=True)
    assert again.stdout == said + "\n"
    assert files(folder / "store") == before


def test_a_folder_of_other_things_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bgdask-demo").mkdir()
    (tmp_path / "bgdask-demo" / "report.html").write_text("mine")
    with pytest.raises(UsageError, match="holds other things"):
        demo(Path("bgdask-demo"))


def run_commands(page):
    """What each of the page's commands prints."""
    printed = []
    for line in "".join(blocks(page, "sh")).splitlines():
        program, *words = shlex.split(line, comments=True)
        done = call(*words)
        assert (program, done.returncode) == ("bgdask", 0), done.stderr
        printed.append(done.stdout)
    return printed


def test_the_tutorial_leads_from_footage_to_a_clip(said):
    tables = [text for text in run_commands("tutorial.md") if text.startswith("camera")]
    assert [len(table.splitlines()) - 1 for table in tables] == [9, 2, 1]
    assert tables[1].split()[:7] == blocks("tutorial.md", "text")[0].split()[:7]
    (clip,) = Path("door").iterdir()
    with av.open(clip) as video:
        assert 4 * 20 < sum(1 for _ in video.decode()) < 8 * 20


def test_the_examples_of_the_reference_run(said):
    assert all(run_commands("events.md"))
    names = {}
    exec("".join(blocks("events.md", "python")), names)
    assert len(names["cars"]) == 6


def test_the_examples_with_xarray_and_dask_run(said):
    names = {}
    exec("".join(blocks("arrays.md", "python")), names)
    assert names["share"].shape == (60,)
    assert names["share"][8] > 0.01 > names["share"][6]
    assert names["heat"][250, 320] > names["heat"][20, 320] == 0
    assert names["during"].any(["y", "x"]).mean() > 0.7
    assert names["where"] == {"recording": "street_20240615_080030.mp4", "offset": 10}
