"""`bgdask submit`: run a job file here, or have SLURM run it."""

from pathlib import Path
from typing import Any

import click

from bgdask.cli.job_file import parsed, run_job
from bgdask.cli.options import options
from bgdask.errors import UsageError
from bgdask.settings import Compute, Settings, flag


@click.command("submit")
@click.argument("job", metavar="JOB.toml")
@options(Compute)
@click.option("--detach", is_flag=True, help="Send the driver to SLURM too, and return at once.")
@click.pass_context
def submit_command(context: click.Context, /, job: str, detach: bool, **given: Any) -> int:
    """Run the job that a TOML file describes.

    Its keys are a command's arguments and options. Options given here take the place of the file's.
    """
    start = _detach if detach else run_job
    return start(Path(job), Compute.of(**given), context.find_root().command)


def _detach(job: Path, compute: Compute, program: click.Command) -> int:
    from bgdask.runtime.batch import detach
    from bgdask.runtime.profile import BatchProfile, chosen_profile

    with parsed(job, compute, program) as context:
        if context.params.get("dry_run"):
            return int(context.command.invoke(context) or 0)
        # A bad value is to be named now, not in a log some hours later.
        Settings.among(context.params)
        profile = chosen_profile(Compute.among(context.params))
    if not isinstance(profile, BatchProfile) or profile.kind != "slurm":
        raise UsageError('--detach needs a cluster profile with kind = "slurm"')
    given = compute.model_dump(exclude_none=True)
    flags = [f"{flag(name)}={context.params[name]}" for name in given]
    number, log = detach(["submit", *flags, str(job.absolute())], profile)
    click.echo(f"Submitted as SLURM job {number}. You can log out; its log will be {log}")
    return 0
