import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import pytest

from bgdask.errors import BgdaskError
from bgdask.io.files.location import Local, locate
from bgdask.io.store import lock, paths
from bgdask.io.store.lock import LEASE_SECONDS, Claim, Lock
from tests.runtime.jobs import until

HOLD = """
import sys
from bgdask.io.files.location import locate
from bgdask.io.store import lock
lock.RENEW_SECONDS = float(sys.argv[2])
with lock.Lock(locate(sys.argv[1])):
    print(flush=True)
    input()
"""
CONTAINER = "unshare", "--pid", "--fork", "--kill-child", "--mount-proc"


@contextmanager
def held(root, *wrapper, renew=1000):
    """Another process that holds the lock, and is killed at the end."""
    command = [*wrapper, sys.executable, "-c", HOLD, root, str(renew)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        try:
            assert holder.stdout.readline()
            yield holder
        finally:
            holder.kill()


def file_of(root):
    return max((root / paths.LOCKS).glob("????????"))


def refusal(root):
    with pytest.raises(BgdaskError) as raised:
        Lock(locate(root)).__enter__()
    return str(raised.value)


def take(root):
    with Lock(locate(root)) as taken:
        taken.check()


def let_the_lease_end(monkeypatch):
    now = time.time
    monkeypatch.setattr(lock.time, "time", lambda: now() + LEASE_SECONDS + 1)


def test_a_killed_holder_leaves_no_lock(tmp_path):
    with held(tmp_path) as holder:
        assert f"in use by process {holder.pid}" in refusal(tmp_path)
    with Lock(locate(tmp_path)):
        assert f"in use by process {os.getpid()}" in refusal(tmp_path)
    take(tmp_path)


@pytest.mark.parametrize("other", [{"host": "elsewhere"}, {"namespace": "another boot"}])
def test_another_machine_holds_the_lock_until_its_lease_ends(tmp_path, monkeypatch, other):
    with Lock(locate(tmp_path)) as first:
        claim = Claim.ours().model_copy(update=other | {"pid": 2**30})
        file_of(tmp_path).write_bytes(claim.encode())
        assert f"on {claim.host}; if that run is dead" in refusal(tmp_path)
        let_the_lease_end(monkeypatch)
        take(tmp_path)
        with pytest.raises(BgdaskError, match="taken over"):
            first.check()


def test_so_does_another_container_with_the_same_host_name(tmp_path, monkeypatch):
    if subprocess.run(" ".join([*CONTAINER, "true"]), shell=True, capture_output=True).returncode:
        pytest.skip("a PID namespace cannot be made here")
    with held(tmp_path, *CONTAINER):
        assert f"process 1 on {socket.gethostname()}; if that run is dead" in refusal(tmp_path)
    let_the_lease_end(monkeypatch)
    take(tmp_path)


def test_no_flipped_bit_lets_a_second_writer_in(tmp_path):
    with held(tmp_path):
        sound = file_of(tmp_path).read_bytes()
        for bit in range(8 * len(sound)):
            flipped = (int.from_bytes(sound) ^ 1 << bit).to_bytes(len(sound))
            file_of(tmp_path).write_bytes(flipped)
            assert "in use" in refusal(tmp_path)


@pytest.mark.parametrize(
    "content",
    [
        b"{}",
        b"[]",
        b"null",
        b"\0\xff" * 60,
        b"[" * 9999,
        b'{"host": "a", "pid": 7, "sta',
        b'{"host": 1, "pid": "7", "started": null, "renewed": []}',
        b'{"host": "a", "pid": -7, "started": 1, "renewed": 1}',
        b'{"host": "a", "pid": 7, "started": 1, "renewed": NaN}',
        b'{"host": "a", "pid": 7, "started": 1, "renewed": 9e9}',
    ],
    ids=lambda content: str(content[:24]),
)
def test_a_damaged_lock_is_named_and_ends_with_its_lease(tmp_path, monkeypatch, content):
    take(tmp_path)
    file_of(tmp_path).write_bytes(content)
    assert f"damaged; if no run is using it, delete {file_of(tmp_path)}" in refusal(tmp_path)
    let_the_lease_end(monkeypatch)
    take(tmp_path)


def test_a_damaged_lock_on_s3_ends_with_its_lease(s3, monkeypatch):
    (s3 / paths.LOCKS / "00000003").write_bytes(b"{}")
    assert "its lock is damaged" in refusal(s3)
    monkeypatch.setattr(lock, "LEASE_SECONDS", 0)
    take(s3)


def test_a_live_holder_mends_its_lock(tmp_path):
    with held(tmp_path, renew=0.05) as holder:
        file_of(tmp_path).write_text("{}")
        until(lambda: f"in use by process {holder.pid}" in refusal(tmp_path))


def test_a_lock_of_the_first_release_is_understood(tmp_path):
    with held(tmp_path) as holder:
        started = psutil.Process(holder.pid).create_time() - psutil.boot_time()
        claim = {"host": socket.gethostname(), "pid": holder.pid, "started": started, "renewed": 0}
        file_of(tmp_path).write_text(json.dumps(claim))
        assert f"in use by process {holder.pid}" in refusal(tmp_path)
    take(tmp_path)
    file_of(tmp_path).write_text(json.dumps(claim | {"host": "far", "renewed": time.time()}))
    assert "on far; if that run is dead" in refusal(tmp_path)


def test_a_lock_that_is_being_written_is_not_taken_for_a_free_one(tmp_path, monkeypatch):
    def create_just_after_the_holder_has_written(file, content):
        theirs.write_bytes(claim)
        create(file, content)

    with held(tmp_path) as holder:
        theirs, create = file_of(tmp_path), Local.create
        claim = theirs.read_bytes()
        theirs.write_bytes(b"")
        monkeypatch.setattr(Local, "create", create_just_after_the_holder_has_written)
        assert f"in use by process {holder.pid}" in refusal(tmp_path)
        assert file_of(tmp_path) == theirs
