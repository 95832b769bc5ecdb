"""Command-line options, made from the groups in `bgdask.settings`."""

from collections.abc import Callable
from typing import Any, get_origin

import click

from bgdask.errors import UsageError
from bgdask.settings import Options, flag

_ONCE = "region", "start", "end", "hours"
"""Filters of which a second would otherwise replace the first in silence."""


def only_one(_context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> Any:
    if len(set(values)) > 1:
        raise UsageError(f"{option.opts[0]} is given {len(values)} times; ask for one at a time")
    return values[0] if values else None


def _unless_empty(_context: click.Context, _option: click.Parameter, value: Any) -> Any:
    return None if value == () else value


def options(
    *groups: type[Options], omit: tuple[str, ...] = (), defaults: bool = True
) -> Callable[[Any], Any]:
    """Give a command one option for each field. It gets text, or None where none was given."""

    def decorate(command: Any) -> Any:
        fields = {name: field for group in groups for name, field in group.model_fields.items()}
        for name, field in reversed(fields.items()):
            if name in omit:
                continue
            switch = field.annotation is bool
            many = get_origin(field.annotation) is tuple
            once = name in _ONCE
            shown = (
                f"  [default: {field.default}]" if defaults and field.default and not switch else ""
            )
            command = click.option(
                flag(name),
                name,
                is_flag=switch,
                multiple=many or once,
                default=None,
                callback=only_one if once else _unless_empty,
                metavar=field.title or name.upper(),
                help=f"{field.description}{shown}",
            )(command)
        return command

    return decorate
