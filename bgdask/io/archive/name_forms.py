"""The forms in which names and folders hold a time. The first that fits a path counts."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from bgdask.io.archive.zones import LETTERED


class Form(NamedTuple):
    """Its pattern's groups are parts of a time. A form without them says that there is none."""

    name: str
    example: str
    """A path without its suffix, of 23:59:59 on 31 January 2024."""
    pattern: re.Pattern[str]
    zone: str = ""
    """Of the recorder's clock, if that is not the local one."""
    date_order: str = "ymd"
    """Empty if day and month come first, either way round."""


def _form(name: str, example: str, pattern: str, **more: str) -> Form:
    parts = {
        "Y": r"(?P<year>199\d|20\d\d)", "y": r"(?P<year>\d\d)", "m": r"(?P<month>[01]\d)",
        "d": r"(?P<day>[0-3]\d)", "H": r"(?P<hour>[01]\d|2[0-3])", "M": r"(?P<minute>[0-5]\d)",
        "S": r"(?P<second>[0-5]\d)", "b": _MONTH, "T": _TIME, "C": "(?P<camera>[^/]+)",
    }  # fmt: skip
    whole = re.sub(r"%(\w)", lambda code: parts[code[1]], pattern)
    return Form(name, example, re.compile(whole, re.X), **more)


MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>(?i:(?:{'|'.join(MONTHS)})[a-z]{{0,6}}))"
_TIME = r"""
    (?:(?:[-_ .,]{0,3}|(?P<iso>T)|[ ]at[ ]
         |/(?!\d\d/\d\d(?:[-_.:]\d\d[-_.:]\d\d(?!\d)|\d{4}))  # Unless the name repeats the hour.
         |/(?:[^/]+/){0,3}(?:[^/]*?[^\d/])??(?=\d\d(?P<mark>[-_.:/]?)\d\d(?P=mark)\d\d(?!\d)))
    (?P<hour>[01]\d|2[0-3]|\d(?=[.:h]))(?P<colon>[-_.:/h]?|H/)(?P<minute>[0-5]\d)
    (?:(?:(?P=colon)|(?<=[/h]\d\d)[-_.mM]?)(?P<second>[0-5]\d)[sS]?
       (?:(?:\.|(?=\d{3}(?!\d)))(?P<fraction>\d{1,9}))?)?
    (?:[-_\s]?(?P<half>[AaPp][Mm])(?![A-Za-z]))?
    (?P<offset>Z(?![a-z])|[ _]?UTC|(?(iso)[-+]|\+)[01]\d:?[034][05](?!\d))?)?
    (?!\d)
"""

RECORDERS = (
    _form("Frigate", "2024-01-31/23/101/59.59", r"%Y-%m-%d/%H/%C/%M\.%S$", zone="UTC"),
    _form("Frigate, by month", "2024-01/31/23/gate/59.59", r"%Y-%m/%d/%H/%C/%M\.%S$"),
    _form(
        "ZoneMinder, deep",
        "5/24/01/31/23/59/59/4023-video",
        r"(?<![^/])%C/%y/%m/%d/%H/%M/%S(?=/\d+-(?:video|capture)[^/]*$)",
    ),
    _form(
        "ZoneMinder, by event",
        "5/2024-01-31/123401/00001-capture",
        r"(?<![^/])%C/\d{4}-\d\d-\d\d/\d+(?=/\d+-(?:video|capture)[^/]*$)",
    ),
    _form(
        "Pixel",
        "PXL_20240131_235959000",
        r"(?<=PXL_)%Y%m%d_%H%M%S(?P<fraction>\d{3})(?!\d)(?=[^/]*$)",
        zone="UTC",
    ),
    _form("Yi", "2024Y01M31D23H/E159M59S01", r"%YY%mM%dD%HH/(?:E\d)?%MM%SS\d*$"),
    _form(
        "Reolink",
        "RecM02_DST20240131_235959_000039_6D28808_1A468F9",
        r"Rec[MS][0-9A-F]{2}_(?:DST)?%Y%m%d_%H%M%S(?P<end>_\d{6})(?:_[0-9A-F]+)*$",
    ),
    _form("CamHi", "A240131_235959_000039", r"(?<![^/])[AP]%y%m%d_%H%M%S(?P<end>_\d{6})$"),
    _form(
        "Tactacam",
        "016719001060737-28-4-01312024235959-SYFW00012",
        r"(?<=\d{15})-\d+-\d+-%m%d%Y%H%M%S(?=-SY[^/]*$)",
    ),
)
"""These are known by their whole shape, and say all that there is to say of the time."""

GENERAL = (
    _form("year first", "2024-01-31T23.59.59", r"(?<!\d)%Y[-_./Y]?%m[-_./M]?%dD?%T"),
    _form(
        "year last",
        "31-01-2024_23-59-59",
        r"(?<!\d)(?P<day>\d\d?)(?P<dash>[-_.])(?P<month>\d\d?)(?P=dash)%Y%T",
        date_order="",
    ),
    _form(
        "year last, packed",
        "31012024_235959",
        r"(?<!\d)%d(?P<month>[0-3]\d)%Y(?=[-_ T]\d{6})%T",
        date_order="",
    ),
    _form(
        "without zeros",
        "2024-1-31 23.59.59",
        r"(?<!\d)%Y(?P<dash>[-.])(?P<month>\d\d?)(?P=dash)(?P<day>\d\d?)(?=[-_ T]\d\d?\D)%T",
    ),
    _form(
        "day and month's name", "31 Jan 2024 23.59.59", r"(?<!\d)(?P<day>\d\d?)[-_ ]?%b[-_ ]?%Y%T"
    ),
    _form(
        "month's name and day",
        "January 31, 2024 at 11.59.59 PM",
        r"(?<![A-Za-z])%b[-_ ](?P<day>\d\d?),?[-_ ]%Y%T",
    ),
    _form("year and month's name", "2024-Jan-31_235959", r"(?<!\d)%Y[-_ ]?%b[-_ ]?%d%T"),
    _form(
        "Chinese or Japanese",
        "2024年1月31日23时59分59秒",
        r"%Y年(?P<month>\d\d?)月(?P<day>\d\d?)日[-_ ]?(?P<hour>\d\d?)[时時点]%M分%S秒?",
    ),
    # From September 2001 to 2039. A counter has fewer digits, leading zeros, or is a round billion.
    _form(
        "Unix time",
        "1706745599",
        r"""(?<![0-9a-fA-F])(?![12]0000)(?P<unix>(?:1\d|2[01])\d{8})
            (?:(?:\.|(?=(?:\d{3}){1,3}(?!\d)))(?P<fraction>\d{1,9}))?(?![0-9a-fA-F])""",
        zone="UTC",
    ),
)

_MAY_FIT = re.compile(r"199\d|20\d\d|\d{10}|\d{6}_\d{6}|(?:/\d\d){6}/")
_STARRED_ZONE = re.compile(rf"\*[-_ ]?{LETTERED}")
_CODES = {
    "Y": ("year", r"\d{4}"), "y": ("year", r"\d\d"), "m": ("month", r"1[0-2]|0?[1-9]"),
    "b": ("month", "[A-Za-z]{3}"), "B": ("month", "[A-Za-z]{3,9}"),
    "d": ("day", r"3[01]|[12]\d|0?[1-9]"), "j": ("day_of_year", r"\d{3}"),
    "H": ("hour", r"2[0-3]|[01]?\d"), "I": ("hour", r"1[0-2]|0?[1-9]"), "p": ("half", "[AaPp][Mm]"),
    "M": ("minute", r"[0-5]\d"), "S": ("second", r"[0-5]\d"), "f": ("fraction", r"\d{1,9}"),
    "z": ("zone", r"Z|[-+]\d\d?(?:[:_.]?\d\d)?"), "Z": ("zone", "[A-Z]{1,5}"),
    "s": ("unix", r"\d{9,10}"),
}  # fmt: skip


@cache
def stated_form(text: str) -> Form:
    """The form of a --name-format. In it, a star stands for anything within one name."""
    seen: set[str] = set()

    def translated(token: re.Match[str]) -> str:
        if token[1] not in _CODES:
            return "[^/]*?" if token[0] == "*" else re.escape(token[0][-1])
        group, pattern = _CODES[token[1]]
        is_first = group not in seen  # Folders and names often repeat a date.
        seen.add(group)
        return f"(?P<{group}>{pattern})" if is_first else f"(?:{pattern})"

    pattern = re.sub(r"%(.)|.", translated, text, flags=re.S)
    return Form("format", text, re.compile(rf"(?:(?<!\d)|(?!\d)){pattern}(?:(?<!\d)|(?!\d))"))


def may_fit(path: str) -> bool:
    """A quick test that spares most names without a time all the others."""
    return bool(_MAY_FIT.search(path))


def stated_camera(path: str) -> str | None:
    """The camera's folder, in a recorder's layout that has a place for it."""
    forms = (form for form in RECORDERS if "camera" in form.pattern.groupindex)
    matches = filter(None, (form.pattern.search(path) for form in forms))
    return next((match["camera"] for match in matches), None) if may_fit(path) else None


def without_dates(path: str, formats: Iterable[str] = ()) -> str:
    """The path with a star in the place of each date and time."""
    for form in *map(stated_form, formats), *((*RECORDERS, *GENERAL) if may_fit(path) else ()):
        path = form.pattern.sub(_star, path)
        if not (formats or may_fit(path)):
            break
    return _STARRED_ZONE.sub("*", path) if "*" in path else path


def _star(match: re.Match[str]) -> str:
    """Keeps a camera, and any folders and words that lie between a date and its time."""
    parts = match.groupdict()
    if parts.get("camera"):
        return f"{parts['camera']}/*"
    if parts.get("mark") is None:
        return "*"
    between = match.string[max(match.end("day"), match.end("year")) : match.start("hour")]
    return f"*{between}*"
