"""`bgdask run` beside the MOG2 script, both on two cores: `python -m benchmarks.speed [CASE...]`.

With NUMBA_CPU_NAME=haswell and NUMBA_CPU_FEATURES=+avx2,+fma the kernels use AVX2.
"""

import json
import os
import tempfile
from functools import partial
from pathlib import Path

import click

from benchmarks import footage, stages
from benchmarks.timing import command, python

CASES = {
    "busy": (footage.busy, 2),
    "unseen": (footage.unseen, 2),
    "quiet": (footage.quiet, 3),
    "restless": (footage.restless, 1),
    "long": (partial(footage.quiet, 600), 4),
}
"""The footage of each, and the ratio that is its goal."""
SCRIPT = Path(__file__).with_name("mog2.py")
RESULTS = footage.BENCH / "speed.json"


def compile_kernels() -> None:
    with tempfile.TemporaryDirectory() as folder:
        command("demo", cwd=folder)


def compare(case: str) -> dict[str, float]:
    make, goal = CASES[case]
    videos = make()
    with tempfile.TemporaryDirectory() as folder:
        decoding, script = python(SCRIPT, "-", *videos), python(SCRIPT, folder, *videos)
        ours = command("run", *videos, "--out", Path(folder, "store"), "--workers", 2)
    pixels, costs = stages.pixels_in(videos), {"decoding": decoding, "MOG2": script, "bgdask": ours}
    ns = {name: 2e9 * cost.seconds / pixels for name, cost in costs.items()}
    times = ", ".join(f"{n} {cost.seconds:.1f} s ({ns[n]:.2f} ns)" for n, cost in costs.items())
    ratio = script.seconds / ours.seconds
    print(f"{case}, {pixels / 1e9:.1f} Gpx: {times}; {ratio:.2f}x, goal {goal}; {ours.peak:.2f} GB")
    return ns


@click.command()
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--stages/--no-stages", "by_stage", default=True, help="Also time each stage.")
def main(cases: tuple[str, ...], by_stage: bool) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    compile_kernels()
    for case in cases or CASES:
        results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
        RESULTS.write_text(json.dumps(results | {case: compare(case)}))
        if by_stage and case != "long":
            stages.show(CASES[case][0]())


if __name__ == "__main__":
    main()
