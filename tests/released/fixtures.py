"""What bgdask 0.1.0 made, and what it answered. `make.py` describes each fixture.

Nothing here imports bgdask.
"""

import hashlib
import json
import os
import shutil
import subprocess
import tarfile
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import xarray as xr

DATA = Path(__file__).parent / "data"
CHECKOUT = Path(__file__).parents[2]

SOUND = ["plain", "kept"]
INTERRUPTED = ["between-spans", "mid-commit", "moving-rows"]
STORES = SOUND + INTERRUPTED

GATE = [f"/archive/site/gate/gate_20240131_{time}.mp4" for time in ("115420", "115700", "120320")]
FOOTAGE = {"plain": ["/archive/site"], "kept": ["/archive/porch"]} | dict.fromkeys(
    INTERRUPTED, GATE
)
"""What each store's last run was given."""

CHANGES = {
    "nothing-new": ("plain", "run", "/archive/site"),
    "later": ("plain", "run", "/archive/later"),
    "earlier": ("plain", "run", "/archive/earlier"),
    "rebuild-all": ("plain", "rebuild", "--sensitivity", "0.3"),
    "rebuild-part": (
        *("plain", "rebuild", "--camera", "gate", "--region", "0,20,40,48"),
        *("--from", "2024-01-31 12:01", "--to", "2024-01-31 12:04", "--sensitivity", "0.1"),
    ),
    "kept-later": ("kept", "run", "/archive/porch-later"),
    "kept-rebuild": ("kept", "rebuild", "--sensitivity", "0.9"),
} | {name: (name, "run", *GATE) for name in INTERRUPTED}
"""Commands that write: the store, the command and its arguments."""


def unpack(name, folder):
    """Make `folder/name`: one of `STORES`, "footage", "classifier" or "survey"."""
    root = Path(folder) / name
    root.mkdir(parents=True)
    with tarfile.open(DATA / f"{name}.tar.xz") as archive:
        for member in archive:
            path = root / member.name
            if member.isdir():
                path.mkdir()
                continue
            path.write_bytes(archive.extractfile(member).read())
            # A store knows its footage to the nanosecond, which tarfile's float would round.
            modified = int(member.pax_headers["mtime"].replace(".", ""))
            os.utime(path, ns=(modified, modified))
    return root


def expected(name):
    """What 0.1.0 answered about a fixture, or left after each of the "changes"."""
    return json.loads((DATA / f"{name}.json").read_text())


def digest(values):
    """The SHA-256 of an array's shape and values."""
    values = np.asarray(values)
    if values.dtype.kind in "OUT":
        kind, content = "text", json.dumps(values.tolist()).encode()
    else:
        kind, content = values.dtype.str, values.tobytes()
    return hashlib.sha256(f"{kind}{values.shape}".encode() + content).hexdigest()


def hashes(store):
    """The digest of each `camera/variable`, as plain xarray reads it."""
    return {
        f"{camera}/{name}": digest(variable.values)
        for camera, group in xr.open_datatree(store, engine="zarr").children.items()
        for name, variable in group.variables.items()
    }


def snapshot(folder):
    """All that is in a folder: None for a folder, and a file's SHA-256 and time of modification."""
    return {
        path.relative_to(folder).as_posix(): None
        if path.is_dir()
        else (hashlib.sha256(path.read_bytes()).hexdigest(), path.stat().st_mtime_ns)
        for path in folder.rglob("*")
    }


def untouched_masks(before, after):
    """The files of masks that were not written between two snapshots."""
    return sorted(
        key for key, file in before.items() if file and "/mask/c" in key and after.get(key) == file
    )


def change_command(name, store):
    """The words after `bgdask` that make one of `CHANGES` to `store`."""
    _, command, *arguments = CHANGES[name]
    where = ["--out", str(store)] if command == "run" else [str(store)]
    return [command, *where, *arguments]


# A root in memory that holds all that the real one does, and the footage as /archive.
_PRIVATE_ROOT = """
root=$1 footage=$2 read_only=$3
shift 3
if [ -n "$read_only" ]; then
    mount --bind "$read_only" "$read_only"
    mount -o remount,bind,ro "$read_only"
fi
mount -t tmpfs --make-unbindable tmpfs "$root"
for entry in /*; do
    if [ "$entry" = /archive ]; then
        continue
    elif [ -L "$entry" ]; then
        cp -P "$entry" "$root"
    elif [ -d "$entry" ]; then
        mkdir "$root$entry"
        mount --rbind "$entry" "$root$entry"
    fi
done
mkdir "$root/archive"
mount --bind "$footage" "$root/archive"
exec unshare --root="$root" --wd="$PWD" "$@"
"""


def at_archive(footage, command, *, read_only="", timeout=300):
    """Run a command that sees the folder `footage` as /archive, and cannot write in `read_only`.

    The mounts are in a namespace of the command's own, so the machine's root does not change.
    """
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    root = Path(tempfile.mkdtemp())
    try:
        words = [*unshare, "sh", "-ec", _PRIVATE_ROOT, "sh", root, footage, read_only, *command]
        return subprocess.run(words, cwd=CHECKOUT, capture_output=True, text=True, timeout=timeout)
    finally:
        root.rmdir()


@cache
def why_no_archive():
    """Why `at_archive` cannot work on this machine, or None if it can."""
    if not shutil.which("unshare"):
        return "there is no `unshare`"
    tried = at_archive(DATA, ["true"])
    return f"no mount namespace can be made: {tried.stderr.strip()}" if tried.returncode else None
