import json
import shlex
import subprocess

import pytest
from PIL import Image

from bgdask import UsageError
from bgdask.demo.job import demo
from tests.stores import call, command, files


def test_the_demo_finds_each_passer_by_and_can_be_run_again(tmp_path, monkeypatch, pool):
    monkeypatch.chdir(tmp_path)
    folder, said = tmp_path / "bgdask-demo", demo()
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
        demo()
