"""Find the recordings that crash or hang the decoder, by reading them in a child process."""

import os
import pickle
import signal
import subprocess
import sys

import numpy as np

from bgdask.errors import EXIT_HUNG, BgdaskError
from bgdask.io.archive.reader import FrameReader

_CHILD = "from bgdask.io.archive.probe import _read_all; _read_all()"


def killers(stretch: FrameReader) -> dict[str, str]:
    """Each recording that the decoder does not survive, and what happened."""
    found: dict[str, str] = {}
    first = 0
    while first < len(stretch.timeline.placements):
        child = subprocess.run(
            [sys.executable, "-P", "-c", _CHILD],
            input=pickle.dumps((stretch.without(found), first)),
            capture_output=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
        if child.returncode == 0:
            break
        if child.returncode == 1 or not child.stdout:
            last_line = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise BgdaskError(f"could not try the recordings one by one: {last_line}")
        number = int(child.stdout.split()[-1])
        found[stretch.timeline.placements[number].segment.source] = _fate(child.returncode)
        first = number + 1
    return found


def _fate(status: int) -> str:
    if status == EXIT_HUNG:
        return "it hangs the decoder"
    return f"it crashes the decoder ({signal.strsignal(-status) if status < 0 else status})"


def _read_all() -> None:
    stretch, first = pickle.load(sys.stdin.buffer)
    for number, placed in enumerate(stretch.timeline.placements[first:], first):
        print(number, flush=True)
        for _ in stretch.read(np.arange(placed.row, placed.row + placed.rows)):
            pass
