"""`bgdask submit` and `bgdask catalog`."""

from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

import click

from bgdask.cli.options import options
from bgdask.errors import UsageError
from bgdask.settings import AnyPath, Compute, Settings, flag, takes
from bgdask.words import listed, printable


@click.command("submit")
@click.argument("job", metavar="JOB.toml")
@options(Compute)
@click.option("--detach", is_flag=True, help="Send the driver to SLURM too, and return at once.")
def submit_command(job: str, detach: bool, **given: Any) -> int:
    """Run the job that a TOML file describes.

    Its keys are a command's arguments and options. Options given here take the place of the file's.
    """
    return _detach(Path(job), given) if detach else submit(job, **given)


@takes(Compute)
def submit(
    job: AnyPath,
    *,
    workers: int | None = None,
    tile: int | None = None,
    cluster: AnyPath | None = None,
    scheduler: str | None = None,
) -> int:
    """Run a job file as `bgdask submit` does, and return the exit status.

    Settings given here take the place of the file's.

    >>> bgdask.submit("site.toml", workers=4)
    """
    with _parsed(Path(job), _overrides(locals())) as context:
        return int(context.command.invoke(context) or 0)


def _overrides(options: dict[str, Any]) -> dict[str, Any]:
    given = Compute.among(options).model_dump(exclude_none=True)
    if "cluster" in given:
        given["cluster"] = str(Path(given["cluster"]).expanduser().absolute())
    return given


@contextmanager
def _parsed(job: Path, overrides: dict[str, Any]) -> Iterator[click.Context]:
    """The job's command, ready to invoke, with the file's folder as the current one."""
    from bgdask.cli.job_file import command_line
    from bgdask.cli.main import cli
    from bgdask.io.files.toml import faults_of, read_toml

    table, folder = read_toml(job), job.resolve().parent
    if overrides.keys() & {"cluster", "scheduler"}:
        table = {key: value for key, value in table.items() if key not in ("cluster", "scheduler")}
    with faults_of(job), chdir(folder):
        command, arguments = command_line(table | overrides, folder, cli)
        try:
            with command.make_context(command.name, arguments) as context:
                yield context
        except click.UsageError as error:
            raise UsageError(error.format_message()) from None


def _detach(job: Path, options: dict[str, Any]) -> int:
    from bgdask.runtime.batch import detach
    from bgdask.runtime.profile import BatchProfile, chosen_profile

    overrides = _overrides(options)
    with _parsed(job, overrides) as context:
        if context.params.get("dry_run"):
            return int(context.command.invoke(context) or 0)
        # A bad value is to be named now, not in a log some hours later.
        Settings.among(context.params)
        profile = chosen_profile(Compute.among(context.params))
    if not isinstance(profile, BatchProfile) or profile.kind != "slurm":
        raise UsageError('--detach needs a cluster profile with kind = "slurm"')
    flags = [f"{flag(name)}={value}" for name, value in overrides.items()]
    number, log = detach(["submit", *flags, str(job.absolute())], profile)
    click.echo(f"Submitted as SLURM job {number}. You can log out; its log will be {log}")
    return 0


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
