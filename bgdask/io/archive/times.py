"""Times as people type them for --from and --to."""

import re
from datetime import date, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from bgdask.errors import UsageError
from bgdask.io.archive.clock import nanoseconds
from bgdask.io.footage.recording import NS

_NUMBER = r"(\d{1,9}(?:\.\d*)?)"
_COLONS = re.compile(rf"(?:(\d{{1,6}}):)?(\d{{1,6}}):{_NUMBER}")
_UNITS = re.compile(rf"(?=.)(?:{_NUMBER} ?h ?)?(?:{_NUMBER} ?m(?:in)? ?)?(?:{_NUMBER} ?s?)?", re.I)
_DATE = re.compile(
    r"(\d{4})[-/.]?(\d\d|(?<=\D)\d)[-/.]?(\d\d|(?<=\D)\d)"
    r"(?:(?:T|_|,? +)(\d\d?)(?:[:.]?(\d\d)(?:[:.]?(\d\d)(?:[.,](\d+))?)?)?"
    r" ?([ap]m)? ?(Z|UTC|[-+]\d\d(?::?\d\d)?)?)?",
    re.I,
)
_LATEST = 2**63 - 1


class Moment(NamedTuple):
    ns: int
    clocked: bool
    """Whether `ns` is UTC. If not, it counts from a camera's first frame."""

    def on(self, first: int) -> int:
        """The time on the timeline of a camera whose first frame is at `first`."""
        return self.ns if self.clocked else min(first + self.ns, _LATEST)


def parse_time(text: str | float | date, timezone: str = "UTC", *, end: bool = False) -> Moment:
    """A date and time, or a time since the first frame. A bare date as `end` takes in its day."""
    text = str(text).strip()
    if dated := _DATE.fullmatch(text):
        try:
            moment = _dated(dated, ZoneInfo(timezone), end)
        except (ValueError, OverflowError) as error:
            raise UsageError(f"the time {text!r} is not valid: {error}") from None
        return Moment(min(max(nanoseconds(moment), -_LATEST), _LATEST), clocked=True)
    if elapsed := _COLONS.fullmatch(text) or _UNITS.fullmatch(text):
        hours, minutes, seconds = (float(part or 0) for part in elapsed.groups())
        return Moment(min(round((3600 * hours + 60 * minutes + seconds) * NS), _LATEST), False)
    if re.match(r"\d\d?[-/.]\d\d?[-/.]\d\d", text):
        raise UsageError(f"the date {text!r} may be ambiguous; put the year first: 2024-01-31")
    raise UsageError(
        f"cannot read the time {text!r}; give one like 2024-01-31 23:59:59, "
        "or the time since the first frame, like 90s or 1:30"
    )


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
