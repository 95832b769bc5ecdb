"""The speed of questions: `python -m benchmarks.events FOLDER [VIDEO [DVR_SCAN]]`.

Inputs are made in FOLDER if they are not there. With a VIDEO, the share of `run` that objects take
is measured on it, and with the path of the `dvr-scan` program, two questions are put to both.
"""

import json
import shutil
import sys
import time
from pathlib import Path

from benchmarks.timing import command, program
from benchmarks.week import WEEK, repeat
from bgdask.demo.street import Street
from bgdask.io.store import Store
from bgdask.io.store.records import OBJECTS
from bgdask.stages.masks.blobs import BlobFinder
from bgdask.stages.objects.span import find_objects, read_blobs
from bgdask.stages.pipeline import STAGES
from bgdask.stages.plan import job_for

WEEKS = {
    "a passer-by a minute": Street(640, 360, walkers=0.12, cars=0.025),
    "a passer-by every 10 s": Street(640, 360, walkers=0.6, cars=0.17),
    "three always in view": Street(640, 360, walkers=2.5, cars=0.5),
}


def search_weeks(folder: Path) -> None:
    for number, (name, street) in enumerate(WEEKS.items()):
        store = folder / f"week{number}" / "store"
        if not store.exists():
            repeat(street, WEEK, store.parent)
        question = "events", store, "--region", "280,100,360,340", "--format", "json"
        median = sorted(command(*question) for _ in range(3))[1]
        print(
            f"a week, {name}: {len(json.loads(median.output)):,} events in {median.seconds:.2f} s"
        )


def report_a_week(folder: Path) -> None:
    page = folder / "report.html"
    made = command("report", folder / "week0" / "store", "--out", page)
    print(f"the first week's report: {page.stat().st_size / 1e6:.0f} MB in {made.seconds:.1f} s")


def finding_objects(store: Path) -> tuple[float, int]:
    """The CPU seconds that it takes to find and follow a store's blobs, and its pixels."""
    (camera,) = Store.open(store).cameras.values()
    seconds = 0.0
    for span in camera.spans:
        finder = BlobFinder(camera.shape)
        for mask, at in zip(camera.iter_masks(span.rows), camera.rows(span.rows).time, strict=True):
            seconds -= time.process_time()
            finder.add(mask, at)
            seconds += time.process_time()
        seconds -= time.process_time()
        finder.table()
        job = job_for(camera, STAGES[OBJECTS], span)
        rows = job.timeline.rows(range(len(job.timeline)))
        find_objects(job, rows, read_blobs(job, rows.time))
        seconds += time.process_time()
    return seconds, len(camera) * camera.shape[0] * camera.shape[1]


def ask_twice(video: Path, store: Path, dvr_scan: str | None) -> None:
    """When did anything move, and then, when did anything move in the bottom left quarter?"""
    shutil.rmtree(store, ignore_errors=True)
    run = command("run", video, "--out", store)
    finding_objects(store)  # Loads the kernels.
    seconds, pixels = finding_objects(store)
    share = seconds / (run.cpu - seconds)
    print(f"objects: {seconds / pixels * 1e9:.2f} ns a pixel, which adds {share:.1%} to run")

    height, width = next(iter(Store.open(store).cameras.values())).shape
    corners = 0, height // 2, width // 2, height // 2, width // 2, height - 1, 0, height - 1
    first = run.seconds + command("events", store).seconds
    second = command("events", store, "--region", ",".join(map(str, corners))).seconds
    print(f"bgdask: first question {first:.1f} s, second {second:.2f} s")
    if dvr_scan:
        scan = dvr_scan, "--input", video, "--scan-only"
        theirs = program(*scan).seconds, program(*scan, "--add-region", *corners).seconds
        print("DVR-Scan: first question {:.1f} s, second {:.1f} s".format(*theirs))
        print(f"bgdask is {theirs[0] / first:.1f} and {theirs[1] / second:.0f} times as fast")


def main(folder: str, video: str | None = None, dvr_scan: str | None = None) -> None:
    search_weeks(Path(folder))
    report_a_week(Path(folder))
    if video:
        ask_twice(Path(video), Path(folder) / "store", dvr_scan)


if __name__ == "__main__":
    main(*sys.argv[1:])
