"""`bgdask events`, `export`, `report` and `demo`."""

from pathlib import Path
from typing import Any

import click

from bgdask.cli.options import options
from bgdask.settings import Compute, Query
from bgdask.words import count, printable

MOST_NOTES = 20


@click.command()
@click.argument("store")
@options(Query)
@click.option(
    "--format",
    "style",
    type=click.Choice(["table", "csv", "json"]),
    default="table",
    show_default=True,
    help="How to print the events.",
)
def events(store: str, style: str, **given: Any) -> int:
    """List when and where something moved."""
    from bgdask.results.listing import FORMATS, all_records
    from bgdask.results.search import Search

    search = Search(store, **given)
    click.echo(FORMATS[style](all_records(search)).encode(errors="surrogateescape"))
    _mention(search.notes())
    return 0


@click.command()
@click.argument("store")
@click.argument("kind")
@click.option("--out", required=True, metavar="DIR", help="The folder to write into.")
@options(Query)
def export(store: str, kind: str, out: str, **given: Any) -> int:
    """Write files of one KIND: clips, overlay, masks, plates or mot."""
    from bgdask.results.exports import export

    exported = export(store, kind, out, **given)
    _mention(exported.missing)
    _mention(exported.failures, "not exported")
    click.echo(f"Wrote {count(len(exported.files), 'file')} to {printable(out)}")
    return exported.exit_status


@click.command()
@click.argument("store")
@click.option("--out", required=True, metavar="FILE.html", help="The page to write.")
@options(Query, omit=("region", "pad"))
def report(store: str, out: str, **given: Any) -> int:
    """Write a web page that shows and searches the events."""
    from bgdask.results.report import report

    made = report(store, out, **given)
    _mention(made.missing)
    click.echo(f"Reported {count(made.events, 'event')}. Open {made.path.as_uri()}")
    return 0


@click.command()
@click.option(
    "--out", default="bgdask-demo", show_default=True, metavar="DIR", help="The folder to fill."
)
@options(Compute, omit=("tile", "cluster", "scheduler"))
def demo(out: str, **given: Any) -> int:
    """Render a street, run the real job on it, and show the result."""
    from bgdask.demo.job import demo

    click.echo(demo(Path(out), **given))
    return 0


def _mention(notes: list[str], heading: str = "note") -> None:
    for note in notes[:MOST_NOTES]:
        click.echo(f"{heading}: {printable(note)}", err=True)
    if more := len(notes[MOST_NOTES:]):
        click.echo(f"{heading}: and {more:,} more; `status` and `report` show them all", err=True)
