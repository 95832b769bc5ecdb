"""The commands that make, change and check a store."""

import json
from collections import Counter
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import click

import bgdask
from bgdask.api import WORKER_MODULES
from bgdask.cli.options import only_one, options
from bgdask.settings import REBUILT, Compute, Settings
from bgdask.upkeep import Alerts, Retention
from bgdask.words import printable

single_option = partial(click.option, multiple=True, callback=only_one)
classifier_option = click.option(
    "--classifier", metavar="FILE", help="A classifier that `bgdask train` wrote."
)


def _workers(given: dict[str, Any]) -> AbstractContextManager[Any]:
    """Start the workers now, so that they import their libraries while this process does."""
    from bgdask.runtime.pool import connect

    return connect(Compute.among(given), preload=WORKER_MODULES)


@click.command()
@click.argument("footage", nargs=-1, required=True)
@click.option(
    "--out", required=True, metavar="STORE", help="A folder or s3:// URL for the results."
)
@click.option("--dry-run", is_flag=True, help="Only show the cameras and the expected cost.")
@classifier_option
@options(Settings, Alerts, Compute)
def run(footage: tuple[str, ...], out: str, dry_run: bool, **given: Any) -> int:
    """Find what moved in files, folders, globs or URLs.

    Run it again to resume, to add new footage, or to repair what `verify` found.
    """
    with _workers(given):
        if dry_run:
            Alerts.among(given)
            rest = {name: value for name, value in given.items() if name not in Alerts.model_fields}
            click.echo(bgdask.dry_run(footage, out, **rest))
            return 0
        outcome = bgdask.run(footage, out, **given)
    click.echo(outcome)
    return outcome.exit_status


@click.command()
@click.argument("store")
@click.option("--camera", multiple=True, metavar="NAME", help="Only this camera; may be repeated.")
@single_option("--region", metavar="X0,Y0,X1,Y1", help="Only this rectangle.")
@single_option("--from", "start", metavar="TIME", help="Only from this date or time.")
@single_option(
    "--to", "end", metavar="TIME", help="Only up to this time, or to the end of this date."
)
@click.option("--stage", metavar="NAME", help="Start at this stage: objects needs no footage.")
@click.option("--outdated", is_flag=True, help="Only what an older method made.")
@classifier_option
@options(Settings, Compute, omit=tuple(Settings.model_fields.keys() - REBUILT), defaults=False)
def rebuild(store: str, **given: Any) -> int:
    """Fit the models again and reclassify, in whole or in part.

    Settings that are not given stay as the store has them.
    """
    with _workers(given):
        outcome = bgdask.rebuild(store, **given)
    click.echo(outcome)
    return int(outcome.exit_status)


@click.command()
@click.argument("store")
@click.option("--cameras", is_flag=True, help="Only each camera's coverage and gaps.")
@click.option("--json", "as_json", is_flag=True, help="Print a list of objects.")
def status(store: str, cameras: bool, as_json: bool) -> int:
    """List each recording's state, and each camera's coverage."""
    found = bgdask.status(store)
    for reason in found.broken:
        click.echo(f"note: {printable(reason)}", err=True)
    if as_json:
        rows = (json.dumps(each._asdict()) for each in (found.cameras if cameras else found))
        click.echo("[" + ",\n ".join(rows) + "]")  # With `indent`, Python encodes it far slower.
        return 0
    lines = [
        f"{r.state:<8} {r.source}{r.reason and f'  ({r.reason})'}"
        for r in ([] if cameras else found)
    ]
    lines += [line for camera in found.cameras for line in camera.lines()]
    totals = Counter(recording.state for recording in found)
    lines.append(", ".join(f"{number:,} {state}" for state, number in totals.items()) or "empty")
    click.echo("\n".join(map(printable, lines)))
    return 0


@click.command()
@click.argument("store")
@options(Retention)
@click.option("--camera", multiple=True, metavar="NAME", help="Only this camera; may be repeated.")
@click.option("--dry-run", is_flag=True, help="Only show what would go.")
def prune(store: str, **given: Any) -> int:
    """Remove old masks, frames, plates, objects and models. Footage is never touched."""
    pruning = bgdask.prune(store, **given)
    click.echo(pruning)
    return pruning.exit_status


@click.command()
@click.argument("store")
def verify(store: str) -> int:
    """Check a store's checksums, and that it is complete."""
    verdict = bgdask.verify(store)
    click.echo(verdict)
    return int(verdict.exit_status)
