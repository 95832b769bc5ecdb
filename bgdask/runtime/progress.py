"""Progress on standard error: a bar on a terminal, and a line now and then in a log."""

import math
import sys
import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

_KNOWN_TOTAL = "{desc} [{bar:20}] {percentage:3.0f}%  {rate_fmt}, {remaining} left"
REDRAW_SECONDS, LOG_SECONDS = 0.25, 30

_screen = threading.Lock()


def say(message: str) -> None:
    """Print one line, above the bar if there is one."""
    with _screen:
        print(("\r\033[K" if sys.stderr.isatty() else "") + message, file=sys.stderr, flush=True)


class Bar:
    """The work done so far. Any thread may advance it."""

    def __init__(self, description: str, total: float | None, unit: str) -> None:
        self.description, self.total, self.unit = description, total, unit
        self._started = time.monotonic()
        self._finished = 0.0
        self._running: dict[Hashable, float] = {}
        self._lock = threading.Lock()

    @property
    def done(self) -> float:
        with self._lock:
            return self._finished + sum(self._running.values())

    def advance(self, amount: float = 1, task: Hashable = None) -> None:
        """Count finished work, in place of whatever `task` has reported of it."""
        with self._lock:
            self._finished += amount
            self._running.pop(task, None)

    def report(self, task: Hashable, amount: float) -> None:
        """Count the part of an unfinished task that is done."""
        with self._lock:
            self._running[task] = amount

    def __str__(self) -> str:
        layout = _KNOWN_TOTAL if self.total else "{desc}: {n:,.0f}{unit}, {rate_fmt}"
        return tqdm.format_meter(
            min(self.done, self.total or math.inf),
            self.total,
            time.monotonic() - self._started,
            prefix=self.description,
            ascii=True,
            unit=f" {self.unit}",
            bar_format=layout,
        )


@contextmanager
def progress(description: str, total: float | None = None, unit: str = "frames") -> Iterator[Bar]:
    """Show a bar while the block runs. A block that ends at once shows nothing."""
    bar, ended = Bar(description, total, unit), threading.Event()
    drawing = threading.Thread(target=_draw if sys.stderr.isatty() else _log, args=(bar, ended))
    drawing.daemon = True
    drawing.start()
    try:
        yield bar
    finally:
        ended.set()
        drawing.join()


def _draw(bar: Bar, ended: threading.Event) -> None:
    while not ended.wait(REDRAW_SECONDS):
        with _screen:
            print(f"\r{bar}\033[K", end="", file=sys.stderr, flush=True)
    print("\r\033[K", end="", file=sys.stderr, flush=True)


def _log(bar: Bar, ended: threading.Event) -> None:
    pause = 2
    while not ended.wait(pause):
        say(str(bar))
        pause = min(2 * pause, LOG_SECONDS)
