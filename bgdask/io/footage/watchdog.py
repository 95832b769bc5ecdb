"""End a process whose decoder hangs. A call into FFmpeg cannot be interrupted any other way."""

import os
import sys
import threading
import time
from functools import cache

from bgdask.errors import EXIT_HUNG
from bgdask.io.footage import limits

_calls: dict[int, list[int]] = {}
"""For each thread that is in a watched call, how many seconds the call has lasted."""


class _Watched:
    """Wraps each call that reads or decodes one packet."""

    def __enter__(self) -> None:
        _start()
        _calls[threading.get_ident()] = [0]

    def __exit__(self, *_: object) -> None:
        _calls.pop(threading.get_ident(), None)


watched = _Watched()


@cache
def _start() -> None:
    threading.Thread(target=_patrol, name="bgdask-watchdog", daemon=True).start()


def _patrol() -> None:
    # Counting our own turns, not the clock, spares a process that was only suspended.
    while True:
        time.sleep(1)
        for age in _calls.copy().values():
            age[0] += 1
            if age[0] > limits.HANG_SECONDS:
                print("bgdask: a decoder hung, so its process ends", file=sys.stderr, flush=True)
                os._exit(EXIT_HUNG)
