"""CPU nanoseconds a pixel in each stage of `run`: `python -m benchmarks.stages VIDEO...`."""

import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import bgdask
from benchmarks.timing import workers_here
from bgdask.api import spans
from bgdask.io.archive.reader import open_footage
from bgdask.io.footage import window
from bgdask.io.store.staged import StagedSpan
from bgdask.models.aligner import Aligner
from bgdask.models.background import Background
from bgdask.models.classifier import Workspace
from bgdask.runtime.tiles import on_threads
from bgdask.stages.masks import subtract
from bgdask.stages.masks.blobs import BlobFinder
from bgdask.stages.masks.sink import MaskSink
from bgdask.stages.masks.subtract import warm_up
from bgdask.stages.objects import span as objects
from bgdask.tasks import Parallel, Task

STAGES = {
    "decode": [(window.RollingWindow, "_fill")],
    "window": [(window, "pack")],
    "samples": [(subtract, "draw_samples"), (Background, "start")],
    "KDA": [(Background, "fit")],
    "pose": [(Aligner, "fit")],
    "gate": [(Background, "flag")],
    "SKDA": [(Background, "learn")],
    "SVM": [(Background, "score")],
    "context": [(Workspace, "decide")],
    "blobs": [(BlobFinder, "add"), (BlobFinder, "table")],
    "objects": [(objects, "process")],
    "store": [(MaskSink, "add"), (StagedSpan, "patch")],
}


class Stopwatch(threading.local):
    """Each stage's own time, without that of the stages that it calls."""

    inner, stage = 0.0, "the rest"

    def timed(self, function: Any, stage: str, laps: list[tuple[str, float]]) -> Any:
        def call(*arguments: Any, **named: Any) -> Any:
            outer, self.inner, started = self.inner, 0.0, time.thread_time()
            caller, self.stage = self.stage, stage
            result = function(*arguments, **named)
            spent = time.thread_time() - started
            laps.append((stage, spent - self.inner))
            self.inner, self.stage = outer + spent, caller
            return result

        return call

    def on_threads(self, threads: int, laps: list[tuple[str, float]]) -> Parallel:
        """Work that a stage hands to other threads counts as that stage's."""
        parallel = on_threads(threads)

        def timed(tasks: Sequence[Task]) -> list[Any]:
            return parallel([self.timed(task, self.stage, laps) for task in tasks])

        return timed


def pixels_in(videos: list[Path]) -> int:
    return sum(len(f) * f.shape[0] * f.shape[1] for f in map(open_footage, videos))


def profile(videos: list[Path]) -> dict[str, float]:
    laps: list[tuple[str, float]] = []
    watch = Stopwatch()
    warm_up()
    with ExitStack() as stack:
        for stage, places in STAGES.items():
            for owner, name in places:
                stack.enter_context(
                    patch.object(owner, name, watch.timed(getattr(owner, name), stage, laps))
                )
        stack.enter_context(patch.object(spans, "on_threads", partial(watch.on_threads, laps=laps)))
        stack.enter_context(workers_here())
        folder, started = stack.enter_context(tempfile.TemporaryDirectory()), time.process_time()
        bgdask.run(videos, Path(folder, "store"))
        total = time.process_time() - started
    seconds = Counter(dict.fromkeys(STAGES, 0.0))
    for stage, spent in laps:
        seconds[stage] += spent
    seconds["the rest"] += total - seconds.total()
    pixels = pixels_in(videos)
    return {stage: 1e9 * spent / pixels for stage, spent in seconds.items()}


def show(videos: list[Path]) -> None:
    print(", ".join(f"{stage} {ns:.2f}" for stage, ns in profile(videos).items()), flush=True)


if __name__ == "__main__":
    show([Path(name) for name in sys.argv[1:]])
