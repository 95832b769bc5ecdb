import json
import subprocess
import sys
import time

import pytest

from bgdask.errors import BgdaskError
from bgdask.io.files.location import locate
from bgdask.io.store import paths
from bgdask.io.store.lock import LEASE_SECONDS, Lock

HOLD = """
import sys
from bgdask.io.files.location import locate
from bgdask.io.store.lock import Lock
with Lock(locate(sys.argv[1])):
    print(flush=True)
    input()
"""


def pretend_elsewhere(root, age):
    (file,) = (root / paths.LOCKS).iterdir()
    holder = json.loads(file.read_bytes()) | {"host": "elsewhere", "renewed": time.time() - age}
    file.write_text(json.dumps(holder))


def test_a_killed_holder_leaves_no_lock(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD, tmp_path], **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(BgdaskError, match=f"in use by process {holder.pid}"):
            Lock(locate(tmp_path)).__enter__()
        holder.kill()
    with Lock(locate(tmp_path)) as lock:
        assert lock.holder()
    assert lock.holder() is None


def test_another_machine_holds_the_lock_until_its_lease_ends(tmp_path):
    with Lock(locate(tmp_path)) as first:
        pretend_elsewhere(tmp_path, age=1)
        with pytest.raises(BgdaskError, match="on elsewhere; if that run is dead"):
            Lock(locate(tmp_path)).__enter__()
        pretend_elsewhere(tmp_path, age=LEASE_SECONDS + 1)
        with Lock(locate(tmp_path)) as second:
            second.check()
        with pytest.raises(BgdaskError, match="taken over"):
            first.check()
