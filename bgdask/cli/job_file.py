"""A job file is a command line written as TOML. Its keys come from the command's declaration."""

import datetime
from pathlib import Path
from typing import Any

import click

from bgdask.errors import UsageError
from bgdask.io.archive.data_catalog import read_entry
from bgdask.io.files.toml import unknown

CATALOG = "../data_catalog"


def command_line(
    table: dict[str, Any], folder: Path, commands: click.Group
) -> tuple[click.Command, list[str]]:
    """The command that a job file in `folder` names, and its arguments."""
    table = dict(table)
    command = _command(table.pop("command", None), commands)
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


def _command(name: Any, commands: click.Group) -> click.Command:
    known = _leaves(commands)
    del known["submit"]
    if name is None:
        raise UsageError('command is missing; add a line such as command = "run"')
    if str(name) not in known:
        raise unknown("command", name, known)
    return known[name]


def _leaves(group: click.Group, prefix: str = "") -> dict[str, click.Command]:
    leaves: dict[str, click.Command] = {}
    for name, command in group.commands.items():
        inner = isinstance(command, click.Group) and _leaves(command, f"{prefix}{name} ")
        leaves |= inner or {prefix + name: command}
    return leaves


def _key(parameter: click.Parameter) -> str:
    return max(parameter.opts, key=len).lstrip("-").replace("-", "_")


def _from_source(table: dict[str, Any], folder: Path, parameters: dict[str, Any]) -> dict[str, Any]:
    if "source" not in table:
        return {}
    catalog = folder / Path(_text("catalog", table.get("catalog", CATALOG))).expanduser()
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
