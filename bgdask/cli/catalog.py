"""`bgdask catalog`."""

from pathlib import Path
from typing import Any

import click

from bgdask.cli.options import options
from bgdask.settings import Compute
from bgdask.words import listed, printable


@click.command()
@click.argument("names", nargs=-1)
@click.option(
    "--catalog",
    "folder",
    default="data_catalog",
    show_default=True,
    metavar="DIR",
    help="The folder of entries.",
)
@click.option("--check", is_flag=True, help="Also read the data, and compare it with the entry.")
@options(Compute, omit=("tile",))
def catalog(names: tuple[str, ...], folder: str, check: bool, **given: Any) -> int:
    """List the named sources that job files refer to, or check them."""
    from bgdask.io.archive.data_catalog import names_in, read_entry

    entries = {name: read_entry(Path(folder), name) for name in names or names_in(Path(folder))}
    if check:
        return _check(entries, Compute.of(**given))
    for name, entry in entries.items():
        facts = entry.model_dump(exclude={"kind", "ignore", "checksums"}, exclude_defaults=True)
        lines = [
            f"{key}: {', '.join(v) if isinstance(v, tuple) else v}" for key, v in facts.items()
        ]
        click.echo("\n".join([f"{printable(name)} ({entry.kind})", *listed(lines)]))
    return 0


def _check(entries: dict[str, Any], compute: Compute) -> int:
    from bgdask.api.data_catalog import faults
    from bgdask.runtime.pool import connect

    status = 0
    with connect(compute) as pool:
        for name, entry in entries.items():
            found = faults(entry, pool)
            click.echo(
                "\n".join([f"{printable(name)}: {'FAILED' if found else 'ok'}", *listed(found)])
            )
            status |= bool(found)
    return status
