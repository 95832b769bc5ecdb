"""A month of a hundred cameras, driven through the real plan and scheduler with stand-in tasks."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil

from benchmarks.footage import made
from benchmarks.week import START, add_camera, new_store, segment_of
from bgdask.api import spans
from bgdask.demo.street import encode
from bgdask.io.archive import placed
from bgdask.io.archive.spans import SPAN_SECONDS
from bgdask.io.footage.recording import NS
from bgdask.io.footage.window import WINDOW
from bgdask.io.store import Store, coordinates
from bgdask.io.store.records import MASKS
from bgdask.io.store.writer import Writer
from bgdask.kernels.forms import POSE
from bgdask.runtime.pool import connect
from bgdask.settings import Compute
from bgdask.stages.masks import span
from bgdask.stages.plan import Choice, Plan, unfinished
from bgdask.stages.stage import Broadcast, Processed, SpanJob

CAMERAS, HOURS, FPS, SHAPE = 100, 30 * 24, 25, (16, 16)
SECONDS = 45


def nothing(job: SpanJob, broadcast: Broadcast) -> Processed:
    return Processed(None)


def blank(job: SpanJob, broadcast: Broadcast) -> Processed:
    """All the files of a real span, for the driver to commit, with nothing decoded or modelled."""

    class Blank:
        def __init__(self, footage, rows, *_, **__):
            self.rows, self.poses, self.model = rows, np.zeros(len(rows), POSE), {}
            self.plate = np.zeros((*SHAPE, 3), np.uint8)

        def __iter__(self):
            for first in self.rows[::WINDOW]:
                yield first, np.zeros((min(WINDOW, self.rows.stop - first), *SHAPE), np.uint8)

    span.Subtraction, placed.is_present = Blank, lambda *_: True
    return job.stage.process(job, broadcast)


def lay_out(root: Path) -> None:
    """Files of an hour, which exist only as their entries. Their rows get no coordinates."""
    grey = np.zeros((*SHAPE, 3), np.uint8)
    hour = segment_of(made("hour.mp4", lambda path: encode(path, [grey] * (3600 * FPS), FPS)))
    starts = range(first := round(START.timestamp()), first + 3600 * HOURS, 3600)
    with new_store(root) as store, patch.object(coordinates, "NAMES", ()):
        for name in (f"camera{number:03}" for number in range(CAMERAS)):
            files = [replace(hour, source=f"/{name}/{at}.mp4", clock=at * NS) for at in starts]
            add_camera(store, name, files)


class TimedPlan(Plan):
    """Ends after some seconds, and notes the time, CPU time and memory as spans are drawn."""

    def __init__(self, store: Store, choose: Choice, seconds: float) -> None:
        super().__init__(store, choose)
        self.end, self.drawn, self.samples = time.monotonic() + seconds, 0, []

    def jobs(self) -> Iterator[SpanJob]:
        driver = psutil.Process()
        for job in super().jobs():
            if (now := time.monotonic()) > self.end:
                return
            self.drawn += job.stage.name == MASKS
            if job.stage.name == MASKS and self.drawn % 10 == 0:
                memory = driver.memory_info().rss
                self.samples.append((self.drawn, now, time.process_time(), memory))
            yield job


def drive(store: Writer, stand_in: Callable, seconds: float) -> None:
    with connect(Compute(workers=8)) as pool:
        plan = TimedPlan(store, unfinished, seconds)
        with patch.multiple(spans, _on_worker=stand_in, Plan=lambda *_: plan):
            spans.process(pool, store, [unfinished], tile=None)
    samples = np.array(plan.samples)
    tasks, wall, cpu, _ = samples[-1] - samples[len(samples) // 5]
    print(f"{stand_in.__name__}: {plan.drawn:,} spans, {tasks / wall:.0f} a second;", end=" ")
    print(f"driver and scheduler: {1000 * cpu / tasks:.1f} ms of CPU each")
    peaks = (f"{part[:, 3].max() / 1e6:.0f}" for part in np.array_split(samples, 5))
    print(f"  peak memory in each fifth: {', '.join(peaks)} MB")


def measure(folder: Path) -> None:
    with connect(Compute(workers=1)) as pool:  # Not in this process, whose memory is measured.
        list(pool.map(lay_out, [folder / "store"]))
    print(f"{CAMERAS * HOURS * 3600 // SPAN_SECONDS:,} spans of {SPAN_SECONDS} s")
    with new_store(folder / "store") as store:
        drive(store, nothing, SECONDS)
        drive(store, blank, SECONDS / 3)
