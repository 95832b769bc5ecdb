"""Wall-clock times in the names of files and folders, and in metadata."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from bgdask.io.archive import name_forms, zones
from bgdask.io.archive.name_forms import Form
from bgdask.io.footage.recording import NS, Segment, Unusable
from bgdask.settings import Archive

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
YEARS = range(1990, 2100)

_NO_TIME = re.compile(
    r"""(?<=[a-z]{2})\d{1,2}(?=[-_])                            # The channel in ch01_.
        |(?<![a-z])(?:img|image|frame|pic|dsc|mvi|g[hx])[-_]?\d{6}(?!\d)  # A camera's counter.
        |(?<=[a-su-z])\d{6}(?=_\d{6})                           # A date of six digits.
    """,
    re.I | re.X,
)
_END = re.compile(
    r"""(?:[-_~ ]{1,3}|[-_ ]to[-_ ])(?:\d{4}[-_.]?\d\d[-_.]?\d\d[-_ T]?)?
        ([01]\d|2[0-3])([-_.:]?)([0-5]\d)\2([0-5]\d)(?!\d)""",
    re.X,
)
_AFTER_MINUS = re.compile(r"(?:\d{6}|\d\d[-_.:]\d\d[-_.:]\d\d)(?:[ _]?UTC)?-(\d\d|\d{4})(?![\d:])")
_UNITS = {"second": 1, "unix": 1, "minute": 60, "hour": 3600, "year": 86400}


class Clock(NamedTuple):
    """A start time. `Segment` explains the fields."""

    clock: int
    precision: float
    repeat: int
    origin: str
    zone: str
    doubt: str = ""
    seconds: float | None = None
    """How long the recording lasts, if its name holds its end too."""

    def set_on(self, segment: Segment) -> Segment:
        fields = self._asdict()
        del fields["seconds"], fields["doubt"]
        return doubted(replace(segment, **fields), self.doubt)

    def at_pass(self, known: int) -> "Clock":
        """If its local time came twice, the pass that a time known to be soon after it shows."""
        if not self.repeat:
            return self
        passes = (known - self.clock + self.repeat * NS // 12) // (self.repeat * NS)
        if passes not in (0, 1):
            return self
        return self._replace(clock=self.clock + passes * self.repeat * NS, repeat=0)


def doubted(segment: Segment, doubt: str) -> Segment:
    return replace(segment, doubt="\n".join(filter(None, [segment.doubt, doubt])))


def nanoseconds(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(microseconds=1) * 1000


def are_counted(names: Iterable[str]) -> bool:
    """Whether the `-0100` after the time in some of a folder's names counts files."""
    numbers = set(_AFTER_MINUS.findall("/".join(name for name in names if "-" in name)))
    return len(numbers) > 2 or any(len(n) == 4 and n[2:] not in ("00", "30") for n in numbers)


def from_name(path: str, settings: Archive, *, counted: bool = False) -> Clock | None:
    """The time that a path without its suffix gives. The user's formats come first."""
    for text in settings.name_format:
        form = name_forms.stated_form(re.sub(r"\.[A-Za-z]\w{1,4}$|\.26[45]$", "", text))
        for match in reversed(list(form.pattern.finditer(path))):
            with suppress(ValueError, OverflowError):
                return _read(form, match, settings)._replace(origin="format")
    for form, match in _matches(path):
        if "hour" not in match.re.groupindex and "unix" not in match.re.groupindex:
            return None
        with suppress(ValueError):
            return _read(form, match, settings, counted=counted)
    return None


def _matches(path: str) -> Iterator[tuple[Form, re.Match[str]]]:
    """Those that give a time to the minute or better. The part nearest the file counts."""
    if not name_forms.may_fit(path):
        return
    for form in name_forms.RECORDERS:
        if match := form.pattern.search(path):
            yield form, match
    parts = path.split("/")
    # A file's own name is tried first, then with one more of its folders each time.
    for depth in range(1, min(len(parts), 7) + 1):
        tail = _NO_TIME.sub("x", "/".join(parts[-depth:]))
        for form in name_forms.GENERAL:
            for match in form.pattern.finditer(tail):
                # A time that ends in a folder's name is when a batch of files began, not this one.
                if _has_time(match.groupdict()) and "/" not in tail[match.end() :]:
                    yield form, match


def _has_time(parts: dict[str, str]) -> bool:
    """Four bare digits after a date, as in 20240131_0001, may well be a counter."""
    marked = parts.get("colon") or parts.get("iso")
    return bool(parts.get("unix") or parts.get("second") or (parts["minute"] and marked))


def _read(form: Form, match: re.Match[str], settings: Archive, *, counted: bool = False) -> Clock:
    parts = {name: text for name, text in match.groupdict().items() if text}
    digits = parts.get("fraction", "")
    fraction = timedelta(microseconds=int(digits[:6].ljust(6, "0")))
    precision = next(_UNITS[unit] for unit in _UNITS if unit in parts) * 10.0 ** -len(digits)
    if "unix" in parts:
        return _clock(EPOCH + timedelta(seconds=int(parts["unix"])) + fraction, precision, "name")
    hour, minute, second = (int(parts.get(unit, 0)) for unit in ("hour", "minute", "second"))
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
    day = _day(parts, form.date_order or settings.date_order, match)
    zone = ZoneInfo(form.zone or settings.timezone)
    moment = day.replace(hour=hour, minute=minute, second=second, tzinfo=zone) + fraction
    after = parts.get("end", parts.get("offset", "")) + match.string[match.end() :]
    stated = zones.Stated(zones.zone_of(parts["zone"], moment) if "zone" in parts else None)
    end = _END.match(after)
    if form in name_forms.GENERAL:
        around = f"{match.string[: match.start()]} {after.replace('-', ' ') if counted else after}"
        iso = "iso" in parts
        minus = (iso or "second" in parts) and not counted
        stated = zones.stated_zone(
            after[end.end() if end else 0 :], around, moment, minus=minus, iso=iso
        )
    found = _clock(moment.replace(tzinfo=stated.zone or zone), precision, "name")
    if end:
        ends = 3600 * int(end[1]) + 60 * int(end[3]) + int(end[4])
        found = found._replace(seconds=(ends - 3600 * hour - 60 * minute - second) % 86400)
    return found._replace(doubt=stated.doubt)


def _day(parts: dict[str, str], date_order: str | None, match: re.Match[str]) -> datetime:
    year = int(parts["year"])
    year += 0 if year >= 100 else 1900 if year >= 90 else 2000
    if year not in YEARS:
        raise ValueError(year)
    if "day_of_year" in parts:
        return datetime.strptime(f"{year} {parts['day_of_year']}", "%Y %j")
    day, month = int(parts["day"]), parts["month"].lower()
    if month.isalpha():
        return datetime(year, name_forms.MONTHS.index(month[:3]) + 1, day)
    if date_order == "ymd" or day > 12 or day == int(month):
        return datetime(year, int(month), day)
    if int(month) > 12 or date_order == "mdy":
        return datetime(year, day, int(month))
    if date_order is None and day and int(month):
        date = match.string[match.start() : match.end("year")]
        raise Unusable(f"the date {date} in its name is ambiguous; give --date-order dmy or mdy")
    return datetime(year, int(month), day)


def from_metadata(text: str, settings: Archive, origin: str = "metadata") -> Clock | None:
    """A container's creation time, or that of Exif. Unset ones read 1904 or 1970.

    Containers say that theirs is UTC, but many cameras write their local time there.
    """
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        return None
    if moment.year not in YEARS or ":" not in text:
        return None
    local, claims_utc, doubt = ZoneInfo(settings.timezone), text.strip().endswith("Z"), ""
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=UTC if settings.metadata_clock == "utc" else local)
    elif settings.metadata_clock == "local" and not moment.utcoffset():
        moment = moment.replace(tzinfo=local)
    elif claims_utc and not settings.metadata_clock and moment.astimezone(local).utcoffset():
        doubt = (
            "the time in the metadata is taken for UTC, but many cameras write local time there;"
            " give --metadata-clock local or utc"
        )
    return _clock(moment, 0.001 if moment.microsecond else 1, origin)._replace(doubt=doubt)


def _clock(moment: datetime, precision: float, origin: str) -> Clock:
    first, second = nanoseconds(moment), nanoseconds(moment.replace(fold=1))
    return Clock(first, precision, max(0, second - first) // NS, origin, str(moment.tzinfo))
