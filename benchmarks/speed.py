"""`bgdask run` beside the MOG2 script on two cores: `python -m benchmarks.speed [CASE...]`."""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

import click

from benchmarks import footage, stages
from benchmarks.timing import Cost, command, program, python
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
SOURCE = Path(__file__).resolve().parents[1]


AVX2 = os.environ | {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}
"""With the name alone, Numba would still use this machine's features."""


def tiny() -> Path:
    return footage.video("tiny", Street(seconds=2).frames)


def compile_kernels(**process: object) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command("run", tiny(), "--out", folder, **process)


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


def run_with(version: Path, videos: list[Path]) -> Cost:
    """`version` is a folder that holds the package, or a Python that has it installed."""
    interpreter, source = (sys.executable, version) if version.is_dir() else (version, "")
    with tempfile.TemporaryDirectory() as folder:
        words = "-m", "bgdask", "run", *videos, "--out", "store", "--workers", 2
        environment = os.environ | {"PYTHONPATH": str(source)}
        return program(interpreter, *words, cwd=folder, env=environment)


def race(case: str, release: Path, turns: int) -> None:
    """The two take turns, and take turns at going first."""
    videos = [video.resolve() for video in CASES[case][0]()]
    ours, theirs = list[Cost](), list[Cost]()
    for turn in range(turns):
        for version, costs in [(SOURCE, ours), (release, theirs)][:: (-1) ** turn]:
            costs.append(run_with(version, videos))
    for what in "seconds", "cpu":
        now, then = ([getattr(cost, what) for cost in costs] for costs in (ours, theirs))
        shown = [" ".join(f"{seconds:.1f}" for seconds in each) for each in (now, then)]
        ratio = f"medians {median(now) / median(then):.3f}x (goal: at most 1.05)"
        print(f"{case}, {what}: {shown[0]}; the release {shown[1]}; {ratio}", flush=True)


@click.command()
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--stages/--no-stages", "by_stage", default=True, help="Also time each stage.")
@click.option(
    "--against",
    type=click.Path(exists=True, path_type=Path),
    help="Race a release instead: the folder of its source, or a Python that has it installed.",
)
@click.option("--turns", default=3, show_default=True, help="How often each runs in a race.")
def main(cases: tuple[str, ...], by_stage: bool, against: Path | None, turns: int) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    if against:
        for version in SOURCE, against.absolute():
            run_with(version, [tiny().resolve()])  # Compiles its kernels.
        for case in cases or CASES:
            race(case, against.absolute(), turns)
        return
    compile_kernels()
    compile_kernels(env=AVX2)
    for case in cases or CASES:
        compare(case)
        if by_stage and case != "long":
            stages.show(CASES[case][0]())


if __name__ == "__main__":
    main()
