"""The commands that train and score a classifier."""

from pathlib import Path
from typing import Any

import click

import bgdask
from bgdask.cli.options import options
from bgdask.cli.run import classifier_option
from bgdask.settings import Compute, Method
from bgdask.words import printable


@click.command()
@click.argument("labelled", nargs=-1, required=True)
@click.option("--out", required=True, metavar="FILE", help="The JSON file to write.")
@options(Compute, omit=("tile",))
def train(labelled: tuple[str, ...], out: str, **given: Any) -> int:
    """Fit a classifier to labelled folders in the CDnet layout, at any depth."""
    bgdask.train(labelled, out, **given)
    path = Path(out).resolve()
    click.echo(printable(f"Wrote {path}. Give it to run, rebuild or evaluate with --classifier."))
    return 0


@click.command()
@click.argument("labelled", nargs=-1, required=True)
@classifier_option
@click.option("--leave-one-out", is_flag=True, help="Score each sequence by training on the rest.")
@options(Method, Compute, omit=("tile",))
def evaluate(labelled: tuple[str, ...], **given: Any) -> int:
    """Print CDnet's measures for labelled folders, by sequence and by category."""
    table = bgdask.evaluate(labelled, **given)
    rows = [(f"{category}/{name}", row) for (category, name), row in table.iterrows()]
    rows += [(f"{name} (category)", row) for name, row in table.groupby(level=0).mean().iterrows()]
    rows.append(("mean", table.mean()))
    width = max(len(printable(name)) for name, _ in rows)
    click.echo("sequence".ljust(width) + "".join(f"{name:>12}" for name in table.columns))
    for name, row in rows:
        click.echo(printable(name).ljust(width) + "".join(f"{value:12.4f}" for value in row))
    return 0
