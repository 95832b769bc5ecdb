"""`bgdask run` beside the MOG2 script on two cores: `python -m benchmarks.speed [CASE...]`."""

import os
import tempfile
from functools import partial
from pathlib import Path

import click

from benchmarks import footage, stages
from benchmarks.timing import command, python
from bgdask.demo.street import Street

CASES = {
    "busy": (footage.busy, 2),
    "unseen": (footage.unseen, 2),
    "quiet": (footage.quiet, 3),
    "restless": (footage.restless, 1),
    "long": (partial(footage.quiet, 600), 4),
}
"""The footage of each, and the ratio that is its goal."""
SCRIPT = Path(__file__).with_name("mog2.py")


AVX2 = os.environ | {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}
"""With the name alone, Numba would still use this machine's features."""


def compile_kernels(**process: object) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command("run", footage.video("tiny", Street(seconds=2).frames), "--out", folder, **process)


def compare(case: str) -> None:
    make, goal = CASES[case]
    videos = make()
    with tempfile.TemporaryDirectory() as folder:
        decoding, script = python(SCRIPT, "-", *videos), python(SCRIPT, folder, *videos)
        ours = command("run", *videos, "--out", Path(folder, "store"), "--workers", 2)
        avx2 = command("run", *videos, "--out", Path(folder, "avx2"), "--workers", 2, env=AVX2)
    pixels = stages.pixels_in(videos)
    costs = {"decoding": decoding, "MOG2": script, "bgdask": ours, "with AVX2": avx2}
    ns = {name: 2e9 * cost.seconds / pixels for name, cost in costs.items()}
    times = ", ".join(f"{n} {cost.seconds:.1f} s ({ns[n]:.2f} ns)" for n, cost in costs.items())
    ratio = script.seconds / ours.seconds
    print(f"{case}, {pixels / 1e9:.1f} Gpx: {times}; {ratio:.2f}x, goal {goal}; {ours.peak:.2f} GB")


@click.command()
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--stages/--no-stages", "by_stage", default=True, help="Also time each stage.")
def main(cases: tuple[str, ...], by_stage: bool) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    compile_kernels()
    compile_kernels(env=AVX2)
    for case in cases or CASES:
        compare(case)
        if by_stage and case != "long":
            stages.show(CASES[case][0]())


if __name__ == "__main__":
    main()
