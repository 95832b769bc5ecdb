"""Every setting, declared once for the command line, job files and Python."""

import inspect
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from difflib import get_close_matches
from functools import partial, wraps
from typing import Any, Literal, ParamSpec, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from bgdask.errors import UsageError

# What a Python caller may give, where that is more than the text of the command line.
AnyPath = str | os.PathLike[str]
Paths = AnyPath | Iterable[AnyPath]
AnyRegion = AnyPath | Sequence[float] | Sequence[Sequence[float]]
AnyTime = str | date | float
Rate = float | str
DateOrder = Literal["dmy", "mdy"]
MetadataClock = Literal["local", "utc"]

ASSUMED_FPS = 25

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Options(BaseModel):
    """A frozen, validated group of options."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def of(cls, **given: Any) -> Self:
        """Validate `given`, in which None stands for the default."""
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            fault = min(error.errors(), key=lambda fault: fault["type"] == "missing")
            name = str(fault["loc"][0]) if fault["loc"] else "options"
            if fault["type"] == "extra_forbidden":
                raise _unknown(name, cls.model_fields) from None
            if fault["type"] == "missing":
                raise UsageError(f"{name} is missing") from None
            cause = fault["msg"].removeprefix("Value error, ")
            raise UsageError(f"{name} = {fault['input']!r}: {cause}") from None

    @classmethod
    def among(cls, given: Mapping[str, Any]) -> Self:
        """Validate those of `given` that are in this group."""
        return cls.of(**cls.pick(given))

    @classmethod
    def pick(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """Those of `given`, such as a function's `locals()`, that are in this group."""
        return {name: given.get(name) for name in cls.model_fields}


def _unknown(name: str, known: Iterable[str]) -> UsageError:
    near = get_close_matches(name, known, n=1)
    return UsageError(f"unknown option {name!r}" + (f"; did you mean {near[0]!r}?" if near else ""))


def takes(
    *groups: type[Options], refusal: str = ""
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Mark a public function whose keywords are settings of `groups`, with None for "not given".

    Their help is added to its docstring. Any other keyword raises UsageError, which is `refusal`
    with the name filled in if it is a setting of `groups` that this function leaves out.
    """
    fields = {name: field for group in groups for name, field in group.model_fields.items()}

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        known = inspect.signature(function).parameters

        @wraps(function)
        def checked(*args: Arguments.args, **given: Arguments.kwargs) -> Result:
            for name in sorted(given.keys() - known):
                if not (refusal and name in fields):
                    raise _unknown(name, known)
                if given.pop(name) is not None:
                    raise UsageError(refusal.format(name))
            return function(*args, **given)

        lines = [
            f"    {name}: {field.description}"
            + (f" Default: {field.default}." if field.default else "")
            for name in known
            if (field := fields.get(name))
        ]
        checked.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Settings:", *lines])
        checked.groups = groups  # type: ignore[attr-defined]
        return checked

    return decorate


def _one_or_many(given: Any) -> Any:
    return (given,) if isinstance(given, str) else given


class Method(Options):
    """What decides whether a pixel is foreground."""

    fps: float | None = Field(
        None,
        ge=0.001,
        le=1000,
        description="Frames a second of images, raw streams and AVI (default: their own, or 25).",
    )
    sensitivity: float = Field(
        0.5, gt=0, lt=1, description="Between 0 and 1: higher finds more, and more that is false."
    )
    absorb: float = Field(
        120, ge=1, le=3600, description="Seconds after which a still object joins the background."
    )

    @field_validator("fps", mode="before")
    @classmethod
    def _ratio(cls, rate: Any) -> Any:
        """As FFmpeg prints it: 30000/1001."""
        ratio = re.fullmatch(r"(\d{1,9})/([1-9]\d{0,8})", str(rate))
        return int(ratio[1]) / int(ratio[2]) if ratio else rate


class Archive(Options):
    """What the recordings cannot say of themselves."""

    timezone: str = Field(
        "UTC", title="ZONE", description="Time zone of the clocks in names, such as Europe/Paris."
    )
    date_order: DateOrder | None = Field(
        None, title="dmy|mdy", description="How to read a date such as 01-02-2024 in a name."
    )
    name_format: tuple[str, ...] = Field(
        (),
        title="FORMAT",
        description="How paths hold the time, as for strftime: %d%m%y-%H%M%S. Repeatable.",
    )
    metadata_clock: MetadataClock | None = Field(
        None, title="local|utc", description="What the times in metadata are, whatever it says."
    )
    clock_offset: tuple[str, ...] = Field(
        (),
        title="[CAMERA=]OFFSET",
        description="Add this to a wrong clock, such as +1h or gate=-90s. Repeatable.",
    )
    camera_pattern: str | None = Field(
        None,
        title="REGEX",
        description="Name cameras by what this matches in each path, or by its groups.",
    )
    ignore: tuple[str, ...] = Field(
        (),
        title="[CAMERA=]REGION",
        description="X0,Y0,X1,Y1, a polygon or a mask image in which nothing counts. Repeatable.",
    )

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        from zoneinfo import ZoneInfo, available_timezones

        try:
            return ZoneInfo(name).key
        except (LookupError, ValueError, OSError):
            zones = {zone.lower(): zone for zone in available_timezones()}
        if zone := zones.get(name.strip().lower().replace(" ", "_")):
            return zone
        places = [zone for zone in zones if "/" in zone and not zone.startswith("etc/")]
        near = [zones[zone] for zone in get_close_matches(name.lower(), places, n=1)]
        raise ValueError(f"no such time zone; give a name such as {[*near, 'Europe/Paris'][0]}")

    @field_validator("camera_pattern")
    @classmethod
    def _regular_expression(cls, pattern: str | None) -> str | None:
        try:
            return pattern and re.compile(pattern).pattern
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from None

    _lists = field_validator("ignore", "name_format", "clock_offset", mode="before")(_one_or_many)

    @field_validator("name_format")
    @classmethod
    def _whole_dates(cls, formats: tuple[str, ...]) -> tuple[str, ...]:
        for codes in ("".join(re.findall("%(.?)", each.replace("%%", ""))) for each in formats):
            if unknown := re.search("[^YymbBdjHIpMSfzZs]", codes):
                raise ValueError(
                    f"%{unknown[0]} is none of %Y %y %m %b %d %j %H %I %p %M %S %f %z %s"
                )
            has = partial(re.search, string=codes)
            if not (has("s") or (has("[Yy]") and (has("j") or (has("[mbB]") and has("d"))))):
                raise ValueError("a format needs a year, a month and a day, as in %Y%m%d_%H%M%S")
            if has("I") and not has("p"):
                raise ValueError("%I needs %p; the hour of a 24-hour clock is %H")
        return formats

    @field_validator("clock_offset")
    @classmethod
    def _offsets(cls, items: tuple[str, ...]) -> tuple[str, ...]:
        for item in items:
            offset_seconds(item.rpartition("=")[2])
        return items


def offset_seconds(text: str) -> float:
    """`+1h30m`, `-90s`, `2d`, `-0:01:30` or a number of seconds."""
    number = r"(\d{1,9}(?:\.\d+)?)"
    units = "".join(rf"(?:{number} ?{unit} ?)?" for unit in ("d", "h", "m(?:in)?", "s?"))
    forms = rf"([-+]?)(?=\d){units}", rf"([-+]?)(){number}:(\d\d):{number}"
    typed = text.strip().lower().replace("\N{MINUS SIGN}", "-")
    if not (found := re.fullmatch(forms[0], typed) or re.fullmatch(forms[1], typed)):
        raise ValueError("give an offset such as +1h, -90s, +2d3h or -0:01:30")
    sign, *parts = found.groups()
    seconds = sum(float(n or 0) * unit for n, unit in zip(parts, (86400, 3600, 60, 1), strict=True))
    return -seconds if sign == "-" else seconds


class Settings(Archive, Method):
    """What decides the contents of a store. The store records it."""

    keep_frames: bool = Field(False, description="Keep the decoded frames in the store.")

    @classmethod
    def stored(cls, recorded: dict[str, Any]) -> Self:
        """As a store has them. One of format 1 recorded the assumed rate as if it was given."""
        assumed = "name_format" not in recorded and recorded.get("fps") == ASSUMED_FPS
        return cls.of(**recorded | ({"fps": None} if assumed else {}))


REBUILT = frozenset({"sensitivity", "absorb", "ignore"})
"""The settings that a rebuild may change. The others decide what the rows are."""
CLOCK_SETTINGS = "name_format", "metadata_clock", "clock_offset"
"""Any run may change these. They apply to recordings as they are added."""


class Compute(Options):
    """Where and how the work is done. No result depends on it."""

    workers: int | None = Field(
        None, ge=1, description="Cores to use on this machine (default: all that it may use)."
    )
    tile: int | None = Field(
        None, ge=1, description="Side of a tile in pixels (default: chosen from the frame size)."
    )
    cluster: str | None = Field(
        None, title="PROFILE.toml", description="Run on the cluster that this profile describes."
    )
    scheduler: str | None = Field(
        None, title="ADDRESS", description="Run on this Dask scheduler's workers."
    )

    @field_validator("cluster", mode="before")
    @classmethod
    def _path(cls, given: Any) -> Any:
        return os.fspath(given) if isinstance(given, os.PathLike) else given


class Query(Options):
    """Which events are wanted. A store answers any of these without another run."""

    camera: tuple[str, ...] = Field((), title="NAME", description="Only this camera. Repeatable.")
    region: str | None = Field(
        None,
        title="X0,Y0,X1,Y1",
        description="Only movement in this rectangle, polygon (X,Y,X,Y,X,Y...) or mask image.",
    )
    start: str | None = Field(
        None, title="TIME", description="Such as 2024-01-31 23:00, yesterday, 2h ago or 90s."
    )
    end: str | None = Field(None, title="TIME", description="Likewise. A date includes its day.")
    hours: str | None = Field(
        None, title="HH:MM-HH:MM", description="Only this time of day, such as 22:00-06:00."
    )
    min_size: float = Field(
        0, ge=0, title="PIXELS", description="Only objects with at least this mean area."
    )
    min_duration: float = Field(
        0, ge=0, title="SECONDS", description="Only events that last at least this long."
    )
    merge: float = Field(
        1, ge=0, title="SECONDS", description="Events less than this far apart are one."
    )
    pad: float | None = Field(
        None,
        ge=0,
        le=86400,
        title="SECONDS",
        description="Time to add at both ends of each event (default: 2 for clips, else 0).",
    )
    everything: bool = Field(
        False, description="Count also what looks like a speck, rain or a burned-in clock."
    )

    _cameras = field_validator("camera", mode="before")(_one_or_many)

    @field_validator("region", "start", "end", mode="before")
    @classmethod
    def _as_typed(cls, value: Any) -> str:
        """Python callers may give numbers, dates, paths and lists of corners."""
        return str(value)


def flag(name: str) -> str:
    """A setting's name on the command line."""
    return "--" + {"start": "from", "end": "to"}.get(name, name).replace("_", "-")
