"""A month of a hundred cameras, driven through the real plan and scheduler with stand-in tasks."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil

from benchmarks.footage import made
from bgdask.api import spans
from bgdask.demo.street import encode
from bgdask.io.archive.discover import discover
from bgdask.io.archive.index import index_recording
from bgdask.io.archive.spans import SPAN_SECONDS
from bgdask.io.files.location import locate
from bgdask.io.footage.recording import NS
from bgdask.io.footage.window import WINDOW
from bgdask.io.store.index import RecordingIndex
from bgdask.io.store.state import Recipe, State
from bgdask.io.store.writer import Writer, writing
from bgdask.kernels.forms import POSE
from bgdask.models.classifier import Classifier
from bgdask.runtime.pool import connect
from bgdask.settings import Compute, Settings
from bgdask.stages.masks import span
from bgdask.stages.masks.span import Job, Processed
from bgdask.stages.plan import Plan, SpanTask, unfinished, widest_margins

CAMERAS, HOURS, FPS, SHAPE = 100, 30 * 24, 25, (16, 16)
SECONDS = 45
START = round(datetime(2024, 1, 1, tzinfo=UTC).timestamp())


def nothing(task: SpanTask, job: Job) -> Processed:
    return Processed(None, Counter())


def blank(task: SpanTask, job: Job) -> Processed:
    """All the files of a real span, for the driver to commit, with nothing decoded or modelled."""

    class Blank:
        def __init__(self, footage, rows, *_, **__):
            self.rows, self.poses, self.model = rows, np.zeros(len(rows), POSE), {}
            self.plate = np.zeros((*SHAPE, 3), np.uint8)

        def __iter__(self):
            for first in self.rows[::WINDOW]:
                yield first, np.zeros((min(WINDOW, self.rows.stop - first), *SHAPE), np.uint8)

    span.Subtraction = Blank
    return span.process_span(task._replace(checked=frozenset(task.timeline.sources(task.own))), job)


def ledgers() -> dict[str, RecordingIndex]:
    """Files of an hour, which exist only as their entries."""
    grey = np.zeros((*SHAPE, 3), np.uint8)
    hour = made("hour.mp4", lambda path: encode(path, [grey] * (3600 * FPS), FPS))
    indexed = index_recording(discover([hour]).sources[0], Settings.of())
    cameras = {}
    for name in (f"camera{number:03}" for number in range(CAMERAS)):
        clips = [
            replace(indexed.clips[0], source=f"/archive/{name}/{at}.mp4", clock=at * NS)
            for at in range(START, START + 3600 * HOURS, 3600)
        ]
        recordings = {c.source: replace(indexed, source=c.source, clips=(c,)) for c in clips}
        cameras[name] = RecordingIndex(recordings, clips)
    return cameras


def lay_out(root: Path) -> None:
    recipe = Recipe(Settings.of(), Classifier.load().to_json())
    with writing(locate(root), "run", State.new(recipe, SPAN_SECONDS)) as store:
        store.lay_out(recipe, ledgers(), [], widest_margins(store.state))


class TimedPlan(Plan):
    """Ends after some seconds, and notes the time, CPU time and memory as each task is drawn."""

    def __init__(self, store: Writer, seconds: float) -> None:
        super().__init__(store, unfinished)
        self.seconds, self.drawn, self.samples = seconds, 0, []

    def __iter__(self) -> Iterator[SpanTask]:
        driver, end = psutil.Process(), time.monotonic() + self.seconds
        for task in super().__iter__():
            if self.drawn % 10 == 0:
                now = time.monotonic()
                self.samples.append(
                    (self.drawn, now, time.process_time(), driver.memory_info().rss)
                )
                if now > end:
                    return
            self.drawn += 1
            yield task


def drive(store: Writer, stand_in: Callable, seconds: float) -> None:
    plan = TimedPlan(store, seconds)
    with connect(Compute(workers=8)) as pool, patch.object(spans, "_on_worker", stand_in):
        spans.process(pool, store, plan, tile=None)
    samples = np.array(plan.samples)
    tasks, wall, cpu, _ = samples[-1] - samples[len(samples) // 5]
    print(f"{stand_in.__name__}: {plan.drawn:,} spans, {tasks / wall:.0f} a second;", end=" ")
    print(f"driver and scheduler: {1000 * cpu / tasks:.1f} ms of CPU each")
    peaks = (f"{part[:, 3].max() / 1e6:.0f}" for part in np.array_split(samples, 5))
    print(f"  peak memory in each fifth: {', '.join(peaks)} MB")


def measure(folder: Path) -> None:
    root = locate(folder / "store")
    with connect(Compute(workers=1)) as pool:  # Not in this process, whose memory is measured.
        list(pool.map(lay_out, [folder / "store"]))
    print(f"{CAMERAS * HOURS * 3600 // SPAN_SECONDS:,} spans of {SPAN_SECONDS} s")
    recipe = Recipe(Settings.of(), Classifier.load().to_json())
    with writing(root, "run", State.new(recipe, SPAN_SECONDS)) as store:
        drive(store, nothing, SECONDS)
        drive(store, blank, SECONDS / 3)
