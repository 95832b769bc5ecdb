"""The settings of jobs that look after a store, night after night."""

import re
from datetime import timedelta
from typing import Any

from pydantic import Field, field_validator

from bgdask.settings import Options

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_UNIT = r"s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:rs?|ours?)?|d(?:ays?)?|w(?:eeks?)?"
_PART = re.compile(rf"\s*(\d{{1,6}}(?:\.\d*)?)\s*({_UNIT})(?![a-z])\s*", re.I)


def _duration(given: Any) -> Any:
    """A bare number is refused, and so is M, which may be meant for months."""
    if isinstance(given, timedelta):
        return given
    parts = _PART.findall(str(given))
    if not parts or _PART.sub("", str(given)) or any(unit == "M" for _, unit in parts):
        raise ValueError("give a number and a unit, such as 90m, 12h, 30d or 2w")
    return timedelta(
        seconds=sum(float(number) * _SECONDS[unit[0].lower()] for number, unit in parts)
    )


class Alerts(Options):
    """What makes a run end with a status other than 0."""

    only_new_damage: bool = Field(
        False, description="Exit with 3 only for damage that no earlier run has reported."
    )
    max_silence: timedelta | None = Field(
        None,
        ge=timedelta(0),
        title="DURATION",
        description="Exit with 4 if a camera has had no footage for this long, such as 12h.",
    )

    _as_duration = field_validator("max_silence", mode="before")(_duration)


class Retention(Options):
    """What is to be pruned."""

    before: str | None = Field(
        None, title="TIME", description="All that is older than this date or time."
    )
    older_than: timedelta | None = Field(
        None,
        ge=timedelta(0),
        le=timedelta(36500),
        title="DURATION",
        description="All that is older than this, such as 30d.",
    )
    retire: bool = Field(
        False, description="All of the chosen cameras, of which no more is expected."
    )

    _as_duration = field_validator("older_than", mode="before")(_duration)
    _as_typed = field_validator("before", mode="before")(lambda given: str(given))
