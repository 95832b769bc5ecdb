"""The `bgdask` command. Its commands import the heavy libraries only when they are called."""

import atexit
import gc
import sys

import click

from bgdask.cli import learn, results, run, submit, survey
from bgdask.errors import BgdaskError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="bgdask")
def cli() -> None:
    """Find everything that moved in fixed-camera footage."""


for command in run.run, run.rebuild, run.status, run.verify, learn.train, learn.evaluate:
    cli.add_command(command)
for command in submit.submit_command, submit.catalog:
    cli.add_command(command)
for command in results.events, results.export, results.report, results.demo:
    cli.add_command(command)
cli.add_command(survey.survey)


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
