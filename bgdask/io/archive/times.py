"""Times as people type them for --from and --to."""

import re
from datetime import date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from bgdask.errors import UsageError
from bgdask.io.archive.clock import nanoseconds
from bgdask.io.footage.recording import NS

_NUMBER = r"(\d{1,9}(?:\.\d*)?)"
_COLONS = re.compile(rf"(?:(\d{{1,6}}):)?(\d{{1,6}}):{_NUMBER}")
_UNITS = re.compile(rf"(?=.)(?:{_NUMBER} ?h ?)?(?:{_NUMBER} ?m(?:in)? ?)?(?:{_NUMBER} ?s?)?", re.I)
_TIME_OF_DAY = (
    r"(\d\d?)(?:[:.]?(\d\d)(?:[:.]?(\d\d)(?:[.,](\d+))?)?)?"
    r" ?([ap]m)? ?(Z|UTC|[-+]\d\d(?::?\d\d)?)?"
)
_DATE = re.compile(
    rf"(\d{{4}})[-/.]?(\d\d|(?<=\D)\d)[-/.]?(\d\d|(?<=\D)\d)(?:(?:T|_|,? +){_TIME_OF_DAY})?", re.I
)
_CLOCK_FACE = re.compile(
    r"([01]?\d|2[0-4])(?::([0-5]\d)(?::([0-5]\d(?:\.\d*)?))?)? ?([ap]m)?", re.I
)
_WEEKDAYS = "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"
_DAY = re.compile(rf"(today|yesterday|(last )?({'|'.join(_WEEKDAYS)}))\b(?: at\b)?(.*)", re.I)
_AGO = re.compile(
    r"(\d{1,9}(?:\.\d+)?) ?(s|m|h|d|w)(?:ec|econd|in|inute|r|our|ay|eek)?s? ago", re.I
)
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_WORDS = {"noon": "12:00pm", "midnight": "12:00am"}
_LATEST = 2**63 - 1


class Moment(NamedTuple):
    """What a typed time may mean. A bare 23:00 may mean two things, until the footage is known."""

    text: str
    zone: ZoneInfo
    utc: int | None = None
    elapsed: int | None = None
    """Nanoseconds since a camera's first frame."""
    of_day: timedelta | None = None

    @property
    def clocked(self) -> bool:
        """Whether it needs a camera that has a clock."""
        return self.elapsed is None

    def on(self, first: int, last: int, *, clocked: bool) -> int:
        """The time on a camera's timeline, which runs from `first` to `last`."""
        if self.utc is not None:
            return self.utc
        since = min(first + (self.elapsed or 0), _LATEST)
        if self.of_day is None or not clocked:
            return since
        # Nobody writes a time of day as 0:30 or 1:30 unless the footage is of that time.
        plainly = self.clocked or bool(re.match(r"(?!00)\d\d:", self.text))
        reach = 3600 * NS if plainly else 0
        passes = self._passes(first, last) or self._passes(first - reach, last + reach)
        if not (plainly or passes):
            return since
        day = datetime.combine(self._local(first), time(), self.zone)
        if not passes and day.date() == self._local(last).date() and (self.clocked or since > last):
            return nanoseconds(day + self.of_day)
        if len(passes) == 1 and (plainly or since > last):
            return passes[0]
        example = self._local(passes[0] if passes else first)
        other = "" if self.elapsed is None else f", or {self.elapsed / NS:g}s since the first frame"
        raise UsageError(
            f"the time {self.text!r} is not clear for this footage; give its date too, as in"
            f" '{example:%Y-%m-%d} {self.text}', or --hours for every day{other}"
        )

    def _passes(self, start: int, stop: int) -> list[int]:
        """The first two times in a period at which a clock shows it."""
        assert self.of_day is not None
        midnight = datetime.combine(self._local(start), time(), self.zone)
        times = (nanoseconds(midnight + self.of_day + timedelta(days)) for days in range(-1, 3))
        return [each for each in times if start <= each <= stop][:2]

    def _local(self, ns: int) -> datetime:
        return datetime.fromtimestamp(ns // NS, self.zone)


def parse_time(text: str | float | date, timezone: str = "UTC", *, end: bool = False) -> Moment:
    """A date and time, a time of day, or a time since the first frame.

    A bare day as `end` takes in that day.
    """
    text, zone = str(text).strip(), ZoneInfo(timezone)
    try:
        if moment := _absolute(text, datetime.now(zone), zone, end):
            return Moment(text, zone, utc=min(max(nanoseconds(moment), -_LATEST), _LATEST))
    except (ValueError, OverflowError) as error:
        raise UsageError(f"the time {text!r} is not valid: {error}") from None
    found = Moment(text, zone)
    if elapsed := _COLONS.fullmatch(text) or _UNITS.fullmatch(text):
        hours, minutes, seconds = (float(part or 0) for part in elapsed.groups())
        ns = round((3600 * hours + 60 * minutes + seconds) * NS)
        found = found._replace(elapsed=min(ns, _LATEST))
    if (face := _CLOCK_FACE.fullmatch(_WORDS.get(text.lower(), text))) and (face[2] or face[4]):
        hours, minutes, seconds = (float(part or 0) for part in face.groups()[:3])
        hours = hours % 12 + 12 * (face[4].lower() == "pm") if face[4] else hours
        found = found._replace(of_day=timedelta(hours=hours, minutes=minutes, seconds=seconds))
    if found.elapsed is not None or found.of_day is not None:
        return found
    if re.match(r"\d\d?[-/.]\d\d?[-/.]\d\d", text):
        raise UsageError(f"the date {text!r} may be ambiguous; put the year first: 2024-01-31")
    raise UsageError(
        f"cannot read the time {text!r}; give one like 2024-01-31 23:59:59, yesterday 22:00 or"
        " 2h ago, or the time since the first frame, like 90s"
    )


def _absolute(text: str, now: datetime, zone: ZoneInfo, end: bool) -> datetime | None:
    if text.lower() == "now":
        return now
    if ago := _AGO.fullmatch(text):
        return datetime.fromtimestamp(
            now.timestamp() - float(ago[1]) * _SECONDS[ago[2].lower()], zone
        )
    if day := _DAY.fullmatch(text):
        back = int(day[1].lower() == "yesterday")
        if day[3]:
            back = (now.weekday() - _WEEKDAYS.index(day[3].lower())) % 7 or 7 * bool(day[2])
        rest = day[4].strip()
        text = f"{now.date() - timedelta(back)} {_WORDS.get(rest.lower(), rest)}".strip()
    dated = _DATE.fullmatch(text)
    return _dated(dated, zone, end) if dated else None


def _dated(match: re.Match[str], zone: ZoneInfo, end: bool) -> datetime:
    year, month, day, hour, minute, second = (int(part or 0) for part in match.groups()[:6])
    fraction, half, offset = match.groups()[6:]
    if half:
        hour = hour % 12 + 12 * (half.lower() == "pm")
    next_day = (hour, minute, second) == (24, 0, 0) or (end and match[4] is None)
    microsecond = int((fraction or "")[:6].ljust(6, "0"))
    local = datetime(year, month, day, 0 if next_day else hour, minute, second, microsecond)
    local += timedelta(days=next_day)
    if offset:
        return datetime.fromisoformat(local.isoformat() + offset.upper().replace("UTC", "Z"))
    # Where clocks went back, a range takes in both passes of the hour.
    return local.replace(tzinfo=zone, fold=int(end))
