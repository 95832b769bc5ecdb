"""Wall-clock times in the names of files and folders, and in metadata."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from bgdask.io.footage.recording import Unusable

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
YEARS = range(1990, 2100)

_YEAR = r"(?P<year>199\d|20\d\d)"
_TIME = r"""
    (?:(?:[-_ .,]{0,3}|(?P<iso>T)|[ ]at[ ]
         |/(?!\d\d/\d\d(?:[-_.:]\d\d[-_.:]\d\d(?!\d)|\d{4}))  # Unless the name repeats the hour.
         |/(?:[^/]+/){0,3}(?:[^/]*?[^\d/])??(?=\d\d(?P<mark>[-_.:/]?)\d\d(?P=mark)\d\d(?!\d)))
    (?P<hour>[01]\d|2[0-3]|\d(?=[.:h]))(?P<colon>[-_.:/h]?|H/)(?P<minute>[0-5]\d)
    (?:(?:(?P=colon)|(?<=[/h]\d\d)[-_.mM]?)(?P<second>[0-5]\d)[sS]?
       (?:(?:\.|(?=\d{3}(?!\d)))(?P<fraction>\d{1,9}))?)?
    (?:[-_\s]?(?P<half>[AaPp][Mm])(?![A-Za-z]))?
    (?P<zone>Z(?![a-z])|[ _]?UTC|(?(iso)[-+]|\+)[01]\d:?[034][05](?!\d))?)?
    (?!\d)
"""
_YEAR_FIRST = re.compile(
    rf"(?<!\d){_YEAR}[-_./Y]?(?P<month>[01]\d)[-_./M]?(?P<day>[0-3]\d)D?{_TIME}", re.X
)
_YEAR_LAST = re.compile(
    rf"(?<!\d)(?P<day>\d\d?)(?P<dash>[-_.])(?P<month>\d\d?)(?P=dash){_YEAR}{_TIME}", re.X
)
_YEAR_LAST_PACKED = re.compile(
    rf"(?<!\d)(?P<day>[0-3]\d)(?P<month>[0-3]\d){_YEAR}(?=[-_ T]\d{{6}}){_TIME}", re.X
)
# From September 2001 to 2039. A counter has fewer digits, leading zeros, or is a round billion.
_UNIX = re.compile(
    r"(?<![0-9a-fA-F])(?![12]0000)(?P<second>(?:1\d|2[01])\d{8})"
    r"(?:(?:\.|(?=(?:\d{3}){1,3}(?!\d)))(?P<fraction>\d{1,9}))?(?![0-9a-fA-F])"
)
_DATES = (_YEAR_FIRST, _YEAR_LAST, _YEAR_LAST_PACKED)
_NO_TIME = re.compile(
    r"""(?<=[a-z]{2})\d{1,2}(?=[-_])                            # The channel in ch01_.
        |(?<![a-z])(?:img|image|frame|pic|dsc|mvi|g[hx])[-_]?\d{6}(?!\d)  # A camera's counter.
        |(?<=[a-su-z])\d{6}(?=_\d{6})                           # A date of six digits.
    """,
    re.I | re.X,
)
_FRIGATE = re.compile(r"(\d{4}-\d\d-\d\d/\d\d)/[^/]*[^/\d][^/]*/(\d\d\.\d\d)$")
"""This recorder puts the camera between the hour and the minute, and keeps UTC."""
_HAS_YEAR = re.compile(r"199\d|20\d\d|\d{10}")


class Clock(NamedTuple):
    """A start time. `Segment` explains the fields."""

    clock: int
    precision: float
    repeat: int
    origin: str


def nanoseconds(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(microseconds=1) * 1000


def without_dates(path: str) -> str:
    """The path with a star in the place of each date and time."""
    if _HAS_YEAR.search(path):
        for pattern in (*_DATES, _UNIX):
            path = pattern.sub(_star, path)
    return path


def _star(match: re.Match[str]) -> str:
    """Keeps any folders and words that lie between a date and its time."""
    if match.re is _UNIX or match["mark"] is None:
        return "*"
    between = match.string[max(match.end("day"), match.end("year")) : match.start("hour")]
    return f"*{between}*"


def from_name(path: str, timezone: str, date_order: str | None) -> Clock | None:
    """The time that a path gives, to the minute or better. The part nearest the file counts."""
    if not _HAS_YEAR.search(path):
        return None
    parts = _FRIGATE.sub(r"\1/\2Z", path).split("/")
    # A file's own name is tried first, then with one more of its folders each time.
    for depth in range(1, min(len(parts), 7) + 1):
        tail = "/".join(parts[-depth:])
        for match in _matches(tail):
            # A time that ends in a folder's name is when a batch of files began, not this one.
            if "/" not in tail[match.end() :]:
                with suppress(ValueError):
                    return _read(match, timezone, date_order)
    return None


def _matches(text: str) -> Iterator[re.Match[str]]:
    text = _NO_TIME.sub("x", text)
    for pattern in _DATES:
        yield from (match for match in pattern.finditer(text) if _has_time(match))
    yield from _UNIX.finditer(text)


def _has_time(match: re.Match[str]) -> bool:
    """Four bare digits after a date, as in 20240131_0001, may well be a counter."""
    marked = match["colon"] or match["iso"]
    return bool(match["second"] or (match["minute"] and marked))


def _read(match: re.Match[str], timezone: str, date_order: str | None) -> Clock:
    digits = match["fraction"] or ""
    fraction = timedelta(microseconds=int(digits[:6].ljust(6, "0")))
    precision = 10.0 ** -len(digits) if match["second"] else 60
    if match.re is _UNIX:
        moment = EPOCH + timedelta(seconds=int(match["second"]))
        return _clock(moment + fraction, precision, "name")
    hour = int(match["hour"])
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"].lower() == "pm")
    month, day = _month_and_day(match, date_order)
    minute, second = int(match["minute"]), int(match["second"] or 0)
    local = datetime(int(match["year"]), month, day, hour, minute, second) + fraction
    if zone := match["zone"]:
        moment = datetime.fromisoformat(local.isoformat() + ("Z" if "UTC" in zone else zone))
        return _clock(moment, precision, "name")
    return _clock(local.replace(tzinfo=ZoneInfo(timezone)), precision, "name")


def _month_and_day(match: re.Match[str], date_order: str | None) -> tuple[int, int]:
    month, day = int(match["month"]), int(match["day"])
    if match.re is _YEAR_FIRST or day > 12 or day == month:
        return month, day
    if month > 12 or date_order == "mdy":
        return day, month
    if date_order is None and day and month:
        date = match.string[match.start() : match.end("year")]
        raise Unusable(f"the date {date} in its name is ambiguous; give --date-order dmy or mdy")
    return month, day


def from_metadata(text: str, timezone: str) -> Clock | None:
    """A container's creation time. Unset ones read 1904 or 1970."""
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        return None
    if moment.year not in YEARS or ":" not in text:
        return None
    aware = moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(timezone))
    return _clock(aware, 0.001 if moment.microsecond else 1, "metadata")


def _clock(moment: datetime, precision: float, origin: str) -> Clock:
    first, second = nanoseconds(moment), nanoseconds(moment.replace(fold=1))
    return Clock(first, precision, max(0, second - first) // 1_000_000_000, origin)
