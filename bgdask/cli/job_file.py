"""A job file is a command line written as TOML. Its keys come from the command's declaration."""

import datetime
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from bgdask.errors import UsageError
from bgdask.io.files.relative import path_from, region_from
from bgdask.io.files.toml import faults_of, read_toml, unknown
from bgdask.settings import Compute

CATALOG = "../data_catalog"
# What a value is, by a word of its placeholder in `--help`.
PATHS = {"STORE", "FOOTAGE", "LABELLED", "IMAGES", "LABELS", "FILE", "DIR", "FOLDER", "PROFILE"}
REGIONS = {"REGION", "X0"}


def run_job(job: Path, compute: Compute, program: click.Command) -> int:
    """Run the command of `program` that the file names, and return its exit status."""
    with parsed(job, compute, program) as context:
        return int(context.command.invoke(context) or 0)


@contextmanager
def parsed(job: Path, compute: Compute, program: click.Command) -> Iterator[click.Context]:
    """The job's command, ready to invoke, with what `compute` gives in place of the file's."""
    table, folder = read_toml(job), job.resolve().parent
    overrides = compute.model_dump(exclude_none=True)
    if compute.cluster:
        overrides["cluster"] = path_from(Path(), compute.cluster)
    if compute.cluster or compute.scheduler:
        table = {key: value for key, value in table.items() if key not in ("cluster", "scheduler")}
    with faults_of(job):
        command, arguments = _command_line(table | overrides, folder, program)
        try:
            with command.make_context(command.name, arguments) as context:
                context.params |= {
                    str(each.name): _settled(context.params[str(each.name)], each, folder)
                    for each in command.params
                    if each.expose_value
                }
                yield context
        except click.UsageError as error:
            raise UsageError(error.format_message()) from None


def _settled(value: Any, parameter: click.Parameter, folder: Path) -> Any:
    """`value`, with any path in it counted from `folder`."""
    if isinstance(value, tuple):
        return tuple(_settled(each, parameter, folder) for each in value)
    if not isinstance(value, str):
        return value
    words = set(re.findall(r"\w+", parameter.metavar or str(parameter.name).upper()))
    if words & REGIONS:
        return region_from(folder, value)
    if not words & PATHS:
        return value
    path = path_from(folder, value)
    return value if "NAME" in words and not os.path.lexists(path) else path


def _command_line(
    table: dict[str, Any], folder: Path, program: click.Command
) -> tuple[click.Command, list[str]]:
    """The command that a job file in `folder` names, and its arguments."""
    table = dict(table)
    command = _command(table.pop("command", None), program)
    parameters = {_key(parameter): parameter for parameter in command.params}
    for key in table:
        if key not in parameters and key not in ("source", "catalog"):
            raise unknown("key", key, [*parameters, "source", "catalog"])
    table = _from_source(table, folder, parameters) | table
    flags, positional = [], []
    for key, parameter in parameters.items():
        words = _words(key, table[key], parameter) if key in table else []
        if parameter.required and not words:
            raise UsageError(f"{key} is missing")
        if isinstance(parameter, click.Argument):
            positional += words
        else:
            flags += words
    return command, [*flags, "--", *positional]


def _command(name: Any, program: click.Command) -> click.Command:
    known = _leaves(program)
    del known["submit"]
    if name is None:
        raise UsageError('command is missing; add a line such as command = "run"')
    if str(name) not in known:
        raise unknown("command", name, known)
    return known[name]


def _leaves(command: click.Command, *words: str) -> dict[str, click.Command]:
    if not isinstance(command, click.Group):
        return {" ".join(words): command}
    inner = (_leaves(each, *words, name) for name, each in command.commands.items())
    return {name: leaf for leaves in inner for name, leaf in leaves.items()}


def _key(parameter: click.Parameter) -> str:
    return max(parameter.opts, key=len).lstrip("-").replace("-", "_")


def _from_source(table: dict[str, Any], folder: Path, parameters: dict[str, Any]) -> dict[str, Any]:
    from bgdask.io.archive.data_catalog import read_entry

    if "source" not in table:
        return {}
    catalog = Path(path_from(folder, _text("catalog", table.get("catalog", CATALOG))))
    keys = read_entry(catalog, _text("source", table["source"])).job_keys()
    if not keys.keys() <= parameters.keys():
        raise UsageError(f"this command takes no {next(iter(keys))} source: {table['source']}")
    return keys


def _words(key: str, value: Any, parameter: click.Parameter) -> list[str]:
    flag = max(parameter.opts, key=len)
    if getattr(parameter, "is_flag", False):
        if not isinstance(value, bool):
            raise UsageError(f"{key} = {value!r}: write true or false, without quotes")
        return [flag] * value
    many = parameter.multiple or parameter.nargs != 1
    listed = many and isinstance(value, list | tuple) and not _is_numbers(value)
    texts = [_text(key, each) for each in (value if listed else [value])]
    return texts if isinstance(parameter, click.Argument) else [f"{flag}={text}" for text in texts]


def _text(key: str, value: Any) -> str:
    """One value, as it would be typed."""
    if _is_numbers(value):
        return ",".join(_text(key, each) for each in value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, bool | list | dict) or value == "":
        raise UsageError(f"{key} = {value!r}: give one text or number")
    if any(character in str(value) for character in "\0\b\t\n\f\r"):
        raise UsageError(f"{key} = {value!r}: write paths with / or in single quotes")
    return str(value)


def _is_numbers(value: Any) -> bool:
    """Whether it is the corners of a region."""
    return isinstance(value, list) and bool(value) and all(type(v) in (int, float) for v in value)
