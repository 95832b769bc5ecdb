"""The real job on real schedulers, SLURM and S3 gives a local run's masks, whatever goes wrong."""

import os
import re
import signal
import subprocess
import threading
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import obstore.store
import pytest
import zarr.storage
from distributed import Client

import bgdask
from bgdask.io.files.location import locate
from tests import stores
from tests.relay import Relay
from tests.runtime.jobs import ROOT, python, scheduler, until, worker

MISHAP = """
import asyncio, itertools, pathlib, signal
from bgdask.io.store.staged import StagedSpan

def dask_setup(worker):
    finish, spans, folder = StagedSpan.finish, itertools.count(1), pathlib.Path(r"{folder}")

    def finish_after_mishap(*arguments):
        if struck := next(spans) == 2:
            (folder / "mishap.struck").touch()
            signal.raise_signal(signal.{name})
        finish(*arguments)
        if struck:
            (folder / "mishap.wrote").touch()

    StagedSpan.finish = finish_after_mishap
    worker.close = lambda *_, **__: asyncio.sleep(1000)
"""


def doomed_worker(address, folder, name):
    """A worker that sends itself a signal as it writes its second span, and never gives up."""
    (folder / "mishap.py").write_text(MISHAP.format(folder=folder, name=name))
    return worker(address, "--preload", folder / "mishap.py")


@pytest.fixture
def job(archive, tmp_path):
    path = tmp_path / "job.toml"
    path.write_text(f"command = 'run'\nfootage = ['{archive[0].parent}']\nout = 'store'")
    return path


@pytest.fixture
def s3_job(archive, s3, tmp_path):
    for file in archive:
        (s3 / "footage" / file.name).write_bytes(file.read_bytes())
    path = tmp_path / "job.toml"
    path.write_text(f"command = 'run'\nfootage = ['{s3}/footage']\nout = '{s3}/store'")
    return path


def submitted(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return python("-m", "bgdask", "submit", *arguments, **pipes, **options)


def ends(process, status=0):
    printed = process.communicate(timeout=180)[0]
    assert process.returncode == status, printed
    assert "Traceback" not in printed
    return printed


def assert_as_expected(store, expected):
    assert bgdask.verify(store).exit_status == 0
    if not locate(store).path:
        store = zarr.storage.ObjectStore(
            obstore.store.from_url(str(store), client_options={"allow_http": True})
        )
    assert np.array_equal(stores.masks(store), expected["mask"])
    assert (expected["mask"] == 1).any()


def test_two_workers_with_s3_and_no_key_in_a_task_log_or_store(s3_job, s3, tmp_path, expected):
    sent = bytearray()
    with (
        scheduler(tmp_path) as running,
        closing(Relay(running.address, watch=sent.extend)) as relay,
        worker(running.address),
        worker(running.address),
        submitted(s3_job, "--scheduler", relay.url) as driver,
    ):
        printed = ends(driver)
    assert re.search(r"Dashboard: http://127.0.0.1:\d+", printed)
    assert_as_expected(s3 / "store", expected)
    stored = b"".join(file.read_bytes() for file, _ in (s3 / "store").walk())
    for content in sent, stored, printed.encode():
        assert s3.url.encode() in content
        assert os.environb[b"AWS_SECRET_ACCESS_KEY"] not in content
        assert os.environb[b"AWS_ACCESS_KEY_ID"] not in content


def test_a_worker_is_killed_and_another_joins_late(job, tmp_path, expected):
    with (
        scheduler(tmp_path) as running,
        doomed_worker(running.address, tmp_path, "SIGKILL") as first,
        submitted(job, "--scheduler", running.address) as driver,
    ):
        assert first.wait(120) == -signal.SIGKILL
        with worker(running.address):
            ends(driver)
    assert_as_expected(tmp_path / "store", expected)


def test_the_scheduler_is_killed_and_the_job_submitted_again(job, tmp_path, expected):
    with (
        scheduler(tmp_path) as running,
        doomed_worker(running.address, tmp_path, "SIGSTOP"),
        submitted(job, "--scheduler", running.address) as driver,
    ):
        until((tmp_path / "mishap.struck").exists, 120)
        running.kill()
        assert ends(driver, 1).endswith("scheduler is gone; the same command carries on\n")
    with scheduler(tmp_path) as running, worker(running.address), worker(running.address):
        assert bgdask.submit(job, scheduler=running.address) == 0
    assert_as_expected(tmp_path / "store", expected)


def test_a_worker_wrongly_presumed_dead_changes_nothing(job, tmp_path, expected):
    store = tmp_path / "store"
    with (
        scheduler(tmp_path) as running,
        doomed_worker(running.address, tmp_path, "SIGSTOP") as zombie,
        submitted(job, "--scheduler", running.address) as driver,
        Client(running.address, set_as_default=False) as client,
    ):
        until((tmp_path / "mishap.struck").exists, 120)
        [address] = client.nthreads()
        client.sync(client.scheduler.unregister, address=address, close=False, stimulus_id="test")
        with worker(running.address):
            ends(driver)
            assert_as_expected(store, expected)
            bgdask.rebuild(store, sensitivity=0.9, scheduler=running.address)
        before = stores.files(store)
        zombie.send_signal(signal.SIGCONT)
        until((tmp_path / "mishap.wrote").exists)
    after = stores.files(store)
    assert after.items() >= before.items()
    assert all("scratch" in Path(name).parts for name in after.keys() - before.keys())
    assert bgdask.verify(store).exit_status == 0


def test_s3_goes_away_for_ten_seconds(s3_job, s3, expected):
    def go_away():
        writing.wait(120)
        relay.close()
        time.sleep(10)
        relay.start()

    def watch(data):
        if re.match(rb"PUT \S+/scratch/\S+mask", data):
            writing.set()

    writing = threading.Event()
    with closing(Relay(os.environ["AWS_ENDPOINT_URL"], watch)) as relay:
        outage = threading.Thread(target=go_away, daemon=True)
        outage.start()
        with submitted(s3_job, env={"AWS_ENDPOINT_URL": relay.url}) as driver:
            ends(driver)
        assert writing.is_set()
        assert not outage.is_alive()
    assert_as_expected(s3 / "store", expected)


def test_driver_and_workers_on_slurm_with_footage_and_store_on_s3(
    slurm, s3_job, s3, tmp_path, expected
):
    profile = tmp_path / "a profile.toml"
    profile.write_text((ROOT / "cluster/one-machine.toml").read_text())
    with submitted(s3_job, "--cluster", profile, "--detach") as login:
        number, log = re.search(r"SLURM job (\d+)\..* will be (.+)", ends(login)).groups()

    def outcome():
        state = subprocess.check_output(["scontrol", "show", "job", number], text=True)
        return re.search("JobState=(COMPLETED|FAILED)", state) or time.sleep(0.5)

    assert until(outcome, 180)[1] == "COMPLETED", Path(log).read_text()
    assert "Processed 2,300 frames" in Path(log).read_text()
    assert Path(log).stat().st_mode & 0o077 == 0
    assert "Dashboard: http://127.0.0.1:" in Path(log).read_text()
    assert all(
        file.stat().st_mode == profile.stat().st_mode for file in Path(log).parent.glob("*.err")
    )
    assert list(Path(log).parent.glob("bgdask-worker-*.err"))
    assert_as_expected(s3 / "store", expected)
