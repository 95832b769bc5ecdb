import os
import re
import shutil

import click
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import bgdask
from bgdask.cli.job_file import parsed
from bgdask.cli.main import cli
from bgdask.demo.job import STREET
from bgdask.demo.labelled import write_labelled
from bgdask.demo.street import Street
from bgdask.errors import UsageError
from bgdask.io.store import Store
from bgdask.runtime.profile import read_profile
from bgdask.settings import Compute
from tests import stores
from tests.runtime.jobs import ROOT

JOB = """# Caméra du portail
command = "run"
footage = ["vidéos", "-dash"]
out = "store"
keep-frames = true
ignore = [[0, 0, 8, 8], "gate=1,1,2,2"]
sensitivity = 0.6
"""


def parameters(path, **overrides):
    with parsed(path, Compute(**overrides), cli) as context:
        return {name: value for name, value in context.params.items() if value}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_job_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    (tmp_path / "job.toml").write_text(JOB, encoding, newline=newline)
    assert parameters(tmp_path / "job.toml") == {
        "footage": (f"{tmp_path}/vidéos", f"{tmp_path}/-dash"),
        "out": f"{tmp_path}/store",
        "keep_frames": True,
        "ignore": ("0,0,8,8", "gate=1,1,2,2"),
        "sensitivity": "0.6",
    }


def test_dates_regions_and_single_values_need_no_quotes_or_list(tmp_path):
    (tmp_path / "job.toml").write_text(
        "command = 'rebuild'\nstore = 's'\ncamera = 7\nregion = [1, 2, 3, 4]\n"
        "ignore = [5, 6, 7, 8]\nfrom = 2024-01-31 08:00:00\nto = 2024-02-01"
    )
    assert parameters(tmp_path / "job.toml") == {
        "store": f"{tmp_path}/s",
        "camera": ("7",),
        "region": "1,2,3,4",
        "ignore": ("5,6,7,8",),
        "start": "2024-01-31T08:00:00",
        "end": "2024-02-01",
    }


def test_the_command_line_s_cluster_takes_the_place_of_the_file_s(tmp_path):
    (tmp_path / "job.toml").write_text(JOB + "cluster = 'slurm.toml'\nworkers = 2")
    found = parameters(tmp_path / "job.toml", scheduler="tcp://127.0.0.1:1", workers=3)
    assert (found.get("cluster"), found["scheduler"], found["workers"]) == (
        None,
        "tcp://127.0.0.1:1",
        "3",
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("sensitivity", "sensitivty", "unknown key 'sensitivty'; did you mean 'sensitivity'?"),
        ("out =", "Output =", "did you mean 'out'?"),
        ('"run"', '"rnu"', "unknown command 'rnu'; did you mean 'run'?"),
        ('"run"', '"submit"', "unknown command 'submit'"),
        ('command = "run"', "", "command is missing"),
        ('out = "store"', "", "out is missing"),
        ('["vidéos", "-dash"]', "[]", "footage is missing"),
        ("0.6", "7", "sensitivity = '7': Input should be less than 1"),
        ("0.6", "0,6", "not TOML"),
        ("true", '"yes"', "keep_frames = 'yes': write true or false"),
        ('"store"', '["a", "b"]', "give one text or number"),
        ('"store"', r'"D:\Store"', "write paths with / or in single quotes"),
        ('"store"', r'"D:\new"', "write paths with / or in single quotes"),
        ('"store"', "\u201cstore\u201d", "use straight quotes"),
        ("sensitivity = 0.6", "keep_frames = false", "a key is given twice"),
        ("sensitivity = 0.6", "timezone = 'Europe/Pari'", "such as Europe/Paris"),
        ("sensitivity = 0.6", "source = 'a'", "is no data catalog"),
    ],
)
def test_a_fault_is_named_with_its_file(tmp_path, pool, old, new, message):
    (tmp_path / "job.toml").write_text(JOB.replace(old, new), "utf-8")
    with pytest.raises(UsageError) as raised:
        bgdask.submit(tmp_path / "job.toml")
    assert str(raised.value).startswith(f"{tmp_path / 'job.toml'}: ")
    assert message in str(raised.value)
    assert not (tmp_path / "store").exists()


@given(st.integers(0, len(JOB)), st.binary(max_size=4), st.integers(0, 20))
def test_a_mangled_job_is_read_or_refused(tmp_path_factory, at, inserted, removed):
    path, saved = tmp_path_factory.getbasetemp() / "mangled.toml", JOB.encode()
    path.write_bytes(saved[:at] + inserted + saved[at + removed :])
    try:
        outcome = parameters(path)["out"]
    except UsageError as error:
        outcome = str(error)
    assert "\n" not in outcome


def test_paths_are_relative_to_the_file_and_the_caller_stays_put(tmp_path, pool, monkeypatch):
    site = tmp_path / "site [a=1]"
    stores.record(site / "footage", 0, 5)
    (site / "footage/empty.mp4").touch()
    shutil.copy(ROOT / "bgdask/models/classifier.json", site)
    Image.new("L", (64, 48), 255).save(site / "all.png")
    (tmp_path / "all.png").write_text("The caller's file of the same name.")
    (site / "run.toml").write_text(
        "command = 'run'\nfootage = 'foot*/*.mp4'\nout = 'store'\n"
        "classifier = 'classifier.json'\nignore = 'gate=all.png'"
    )
    (site / "report.toml").write_text("command = 'report'\nstore = 'store'\nout = 'a.html'")
    (site / "events.toml").write_text("command = 'events'\nstore = 'store'\nregion = 'all.png'")
    monkeypatch.chdir(tmp_path)
    with monkeypatch.context() as patch:
        patch.delattr(os, "chdir")
        statuses = [bgdask.submit(f"{site.name}/{job}.toml") for job in ("run", "report", "events")]
    assert statuses == [3, 0, 0]
    assert stores.masks(site / "store").shape == (10, 48, 64)
    assert (site / "a.html").is_file()
    assert {path.name for path in tmp_path.iterdir()} == {site.name, "all.png"}


@pytest.mark.parametrize(
    ("command", "paths", "others"),
    [
        ("run", "footage out classifier cluster ignore", "timezone camera_pattern scheduler"),
        ("rebuild", "store classifier cluster ignore region", "camera from to"),
        ("export", "store out region", "kind camera hours"),
        ("status", "store", ""),
        ("verify", "store", ""),
        ("train", "labelled out cluster", ""),
        ("evaluate", "labelled classifier", ""),
        ("survey learn", "images labels model", ""),
        ("survey run", "images model out", ""),
        ("survey teach", "images model", ""),
        ("catalog", "catalog", "names"),
    ],
)
def test_only_paths_count_from_the_file(tmp_path, command, paths, others):
    values = dict.fromkeys(paths.split(), "path") | dict.fromkeys(others.split(), "clips")
    lines = [f"{key} = '{value}'" for key, value in {"command": command, **values}.items()]
    (tmp_path / "job.toml").write_text("\n".join(lines))
    found = [
        v[0] if isinstance(v, tuple) else v for v in parameters(tmp_path / "job.toml").values()
    ]
    assert found.count(f"{tmp_path}/path") == len(paths.split())
    assert found.count("clips") == len(others.split())


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("s3://bucket/a", "s3://bucket/a"),
        ("/absolute/*.png", "/absolute/*.png"),
        ("~/a", "/home/someone/a"),
        ("masks/a=b.png", "{}/masks/a=b.png"),
    ],
)
def test_a_new_command_s_placeholders_say_what_is_a_path(tmp_path, monkeypatch, written, meant):
    @click.command()
    @click.argument("store")
    @click.option("--zone", metavar="[CAMERA=]REGION", multiple=True)
    @click.option("--model", metavar="NAME|FOLDER", multiple=True)
    def new(**_):
        pass

    monkeypatch.setenv("HOME", "/home/someone")
    (tmp_path / "mine").mkdir()
    (job := tmp_path / "job.toml").write_text(
        f"command = 'new'\nstore = '{written}'\nmodel = ['mine', 'maker/name']\n"
        f"zone = ['{written}', 'gate={written}', 'gate=(0, 0), (9, 9)']"
    )
    meant = meant.format(tmp_path)
    with parsed(job, Compute(), click.Group(commands=[new, cli.commands["submit"]])) as context:
        assert context.params == {
            "store": meant,
            "zone": (meant, f"gate={meant}", "gate=(0, 0), (9, 9)"),
            "model": (f"{tmp_path}/mine", "maker/name"),
        }


def test_detaching_needs_slurm_and_a_sound_job(tmp_path):
    (tmp_path / "job.toml").write_text(JOB, "utf-8")
    refused = stores.call("submit", tmp_path / "job.toml", "--detach")
    assert refused.returncode == 2
    assert refused.stderr == 'bgdask: --detach needs a cluster profile with kind = "slurm"\n'


@pytest.mark.parametrize("flags", [[], ["--detach"]])
def test_a_dry_run_for_a_batch_cluster_submits_and_writes_nothing(tmp_path, monkeypatch, flags):
    stores.record(tmp_path / "footage", 0, 5)
    (tmp_path / "slurm.toml").write_text("kind = 'slurm'\ncores = 4\nmax_jobs = 8")
    (tmp_path / "job.toml").write_text(
        "command = 'run'\nfootage = 'footage'\nout = 'store'\n"
        "cluster = 'slurm.toml'\ndry_run = true"
    )
    (tmp_path / "sbatch").write_text(f"#!/bin/sh\n: > {tmp_path}/submitted\nexit 1")
    (tmp_path / "sbatch").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    before = set(tmp_path.rglob("*"))
    done = stores.call("submit", tmp_path / "job.toml", *flags)
    assert (done.returncode, "Expected on 32 cores" in done.stdout) == (0, True), done.stderr
    forecast = bgdask.dry_run(tmp_path / "footage", tmp_path / "s", cluster=tmp_path / "slurm.toml")
    assert (forecast.cores, forecast.cameras[0].frames_to_do) == (32, 10)
    assert set(tmp_path.rglob("*")) == before


def test_the_shipped_jobs_run_as_they_are(tmp_path, pool):
    """On a small stand-in for the demo's footage, with its names, size and times."""
    for folder in "jobs", "data_catalog":
        shutil.copytree(ROOT / folder, tmp_path / folder)
    demo, street = tmp_path / "bgdask-demo", Street(STREET.width, STREET.height, fps=1, seconds=60)
    write_labelled(demo / "labelled")
    archive, night, train, evaluate, dates, tiles = sorted((tmp_path / "jobs").iterdir())

    street.save(demo / "footage/street_20240615_080000.mp4", 0, 30)
    assert bgdask.submit(archive) == 0
    street.save(demo / "footage/street_20240615_080030.mp4", 30, 60)
    assert [bgdask.submit(job) for job in (night, train, evaluate)] == [0, 0, 0]
    first = stores.masks(demo / "archive")
    assert len(first) == 60
    assert Store.open(demo / "archive").settings.timezone == "Europe/Paris"

    assert bgdask.submit(dates) == 0
    second = stores.masks(demo / "archive")
    assert np.flatnonzero((first != second).any(axis=(1, 2))).min() >= 20
    assert bgdask.submit(tiles) == 0
    changed = stores.masks(demo / "archive") != second
    assert changed.sum() == changed[:, 96:192, 320:480].sum() > 0


@pytest.mark.parametrize("path", sorted((ROOT / "cluster").glob("*.toml")), ids=lambda p: p.name)
def test_the_shipped_profiles_are_sound_with_their_examples_too(path, tmp_path):
    examples = re.sub(r"(?m)^# (?=\[|[\w-]+ = )", "", path.read_text())
    (tmp_path / path.name).write_text(examples)
    assert read_profile(path).kind == read_profile(tmp_path / path.name).kind


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "kind is missing"),
        ("kind = 'slrum'", "did you mean 'slurm'?"),
        ("kind = 'slurm'\nwall_time = '1:00'", "did you mean 'walltime'?"),
        ("kind = 'slurm'\ncores = 0", "cores = 0"),
        ("kind = 'scheduler'", "address is missing"),
        ("kind = 'scheduler'\nadress = 'a'", "did you mean 'address'?"),
    ],
)
def test_a_profile_s_fault_is_named(tmp_path, text, message):
    (tmp_path / "profile.toml").write_text(text)
    with pytest.raises(UsageError, match=f"profile.toml: .*{re.escape(message)}"):
        read_profile(tmp_path / "profile.toml")
