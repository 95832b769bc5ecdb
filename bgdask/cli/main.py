"""The `bgdask` command. Its commands import the heavy libraries only when they are called."""

import atexit
import gc
import sys
from pathlib import Path

import click

from bgdask.cli import catalog, learn, results, run, survey
from bgdask.cli.job_file import run_job
from bgdask.cli.submit import submit_command
from bgdask.errors import BgdaskError
from bgdask.settings import AnyPath, Compute, takes


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="bgdask")
def cli() -> None:
    """Find everything that moved in fixed-camera footage."""


for command in run.run, run.rebuild, run.status, run.verify, run.prune, learn.train, learn.evaluate:
    cli.add_command(command)
for command in submit_command, catalog.catalog:
    cli.add_command(command)
for command in results.events, results.export, results.report, results.demo:
    cli.add_command(command)
cli.add_command(survey.survey)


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
    return run_job(Path(job), Compute.among(locals()), cli)


def main() -> None:
    # Imports make some 300,000 objects that never die. Do not search them for cycles, as they
    # are made or at the exit: that would be a quarter of a short job's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        sys.exit(cli(prog_name="bgdask", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except click.Abort:
        _fail("interrupted; the same command carries on", 1)
    except BgdaskError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:
        _fail(str(error), 1)


def _fail(message: str, status: int) -> None:
    click.echo(f"bgdask: {message}", err=True)
    sys.exit(status)
