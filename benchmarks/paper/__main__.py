"""Han and Davis's comparison of features, classifiers and densities, with other methods beside it.

python -m benchmarks.paper [--pictures FOLDER]

Prints the tables of docs/comparison.md.
"""

from collections.abc import Iterable
from pathlib import Path

import click
import numpy as np

from benchmarks import peers
from benchmarks.footage import BENCH
from benchmarks.paper import pictures
from benchmarks.paper.scenes import street
from benchmarks.paper.trials import DENSITIES, Costs, leave_one_out
from bgdask.stages.masks.score import Counts


def table(heads: list[str], rows: Iterable[list]) -> None:
    print()
    for row in [heads, ["---"] * len(heads), *rows]:
        print("|", " | ".join(x if isinstance(x, str) else f"{x:.3f}" for x in row), "|")


def print_variants(outcomes: pictures.Outcomes, names: list[str]) -> None:
    rows = []
    for variant, own in outcomes.items():
        f, cleaned, best = np.transpose([own[name][:3] for name in names])
        rows.append([variant, f.mean(), cleaned.mean(), best.mean(), *f])
    table(["variant", "mean F", "cleaned", "own threshold", *names], rows)


def print_costs(costs: Costs) -> None:
    formats = {"Gaussians": ".1f", "bytes": ".0f", "fit": ".0f", "look-up": ".1f"}
    rows = [[d, *(format(costs.mean(d, m), f) for m, f in formats.items())] for d in DENSITIES]
    table(["density", *formats], rows)
    scan, plain = costs.mean("scan", "fit"), costs.mean("plain", "fit")
    print(f"\nscan {scan:.0f} ns a pixel, plain mean shift {plain:.0f}: {plain / scan:.0f} times")
    print(
        f"same modes: {costs.mean('scan', 'same'):.1%} of the densities, and",
        f"{costs.mean('scan', 'same of several'):.1%} of the",
        f"{costs.mean('plain', 'several'):.1%} with several",
    )


def print_peers() -> None:
    sequences, results = peers.sequences(), [peers.measured(name) for name in peers.PEERS]
    rows = [[s.name, *(result.f[s.name] for result in results)] for s in sequences]
    rows.append(["mean F", *(np.mean(list(result.f.values())) for result in results)])
    spread = [
        np.mean(
            [Counts(*peers.record(name, s)["spread_counts"]).measures()["F"] for s in sequences]
        )
        for name in peers.PEERS
    ]
    rows.append([f"mean F on the {peers.SPREAD_FRAMES} frames", *spread])
    rows.append(["CPU ns a pixel", *(f"{result.ns:.0f}" for result in results)])
    table(["sequence", *peers.PEERS], rows)


@click.command(help=__doc__)
@click.option("--pictures", "folder", type=Path, default=BENCH / "img", show_default=True)
def main(folder: Path) -> None:
    sequences, rendered, costs = peers.sequences(), street(), Costs()
    outcomes = leave_one_out(sequences, rendered, costs)
    print_variants(outcomes, [sequence.name for sequence in sequences])
    print_costs(costs)
    print_peers()
    folder.mkdir(parents=True, exist_ok=True)
    pictures.curves(outcomes, sequences, folder / "comparison-curves.png")
    pictures.real_examples(outcomes, sequences, folder / "comparison-masks.png")
    pictures.rendered_example(outcomes, rendered, folder / "comparison-street.png")


if __name__ == "__main__":
    main()
