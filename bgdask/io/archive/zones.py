"""The time zone that a name states."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo

from bgdask.io.footage.recording import Unusable

_HOURS = {
    "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9,
    "AKDT": -8, "HST": -10, "ADT": -3, "NST": -3.5, "NDT": -2.5, "BRT": -3, "CET": 1, "CEST": 2,
    "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "MSK": 3, "SAST": 2, "PKT": 5, "SGT": 8, "HKT": 8,
    "JST": 9, "KST": 9, "AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12,
    "NZDT": 13,
}  # fmt: skip
_SEVERAL = ("CST", "IST", "BST", "AST")
"""Each of these is the name of more than one zone."""
_WORDS = ("WEST", "WET", "CAT", "EAT", "WAT")
"""And each of these is a word too."""
_OFFSET = r"[-+](?:1[0-4]|0?\d)(?:[-:_.]?(?:00|30|45))?(?!\d)"
_GREENWICH = rf"(?i:UTC|GMT)(?:(?:[ _]?(?=\+)|(?!-\d\d?[-.]\d\d?[-.]))(?P<offset>{_OFFSET}))?"
LETTERED = rf"(?:{_GREENWICH}|{'|'.join([*_HOURS, *_SEVERAL])})(?![A-Za-z])"
_IN_LETTERS = re.compile(rf"(?<![A-Za-z])(?:{LETTERED}|(?:{'|'.join(_WORDS)})(?![A-Za-z]))")
_PLACE = re.compile(
    r"(Africa|America|Asia|Atlantic|Australia|Europe|Pacific)[-_ ]([A-Z][a-z]+)([-_ ][A-Z][a-z]+)?"
)
_PLUS = re.compile(rf"Z(?![a-z])|[ _]?(?=\+){_OFFSET}")
_MINUS = re.compile(
    r"[ _]?-(?:(?:0\d|1[0-2])[:_]?00|0[239][:_]?30)(?!\d|[:.]\d|(?<=_\d\d)_\d\d(?!\d))"
)
_LOOKS_LIKE = re.compile(r"\+\d+|-(?:0[1-9]|1[0-2])$")


class Stated(NamedTuple):
    zone: tzinfo | None
    doubt: str = ""


def stated_zone(after: str, around: str, local: datetime, *, minus: bool, iso: bool) -> Stated:
    """The zone in the text just `after` a time, or in letters anywhere `around` it.

    `local` is the time in the user's zone. Unless `minus`, `-0800` is a counter or an end.
    """
    if found := _PLUS.match(after) or (_MINUS.match(after) if minus else None):
        marked = iso or found[0].strip(" _")[0] != "-" or ":" in found[0]
        zone = zone_of(found[0], local)
        settled = marked or zone.utcoffset(None) == local.utcoffset()
        doubt = f"{found[0]} in the name is taken for a time zone; if not, give --name-format"
        return Stated(zone, "" if settled else doubt)
    if found := _IN_LETTERS.search(around):
        if found[0] in _WORDS and found[0] != local.tzname():
            return Stated(None, f"{found[0]} in the name is not taken for a zone; see --timezone")
        return Stated(zone_of(found["offset"] or found[0], local))
    if found := _PLACE.search(around):
        for place in found[2] + (found[3] or ""), found[2]:
            with suppress(LookupError):
                return Stated(ZoneInfo(f"{found[1]}/{re.sub('[- ]', '_', place)}"))
    if (found := _LOOKS_LIKE.match(after)) and (found[0][0] == "+" or (iso and minus)):
        return Stated(None, f"{found[0]} in the name is not taken for a zone; see --name-format")
    return Stated(None)


def zone_of(text: str, local: datetime) -> tzinfo:
    """For an offset or an abbreviation. The user's own zone says what an abbreviation means."""
    text = text.strip(" _").upper()
    if text in ("Z", "UTC", "GMT"):
        return UTC
    if offset := re.fullmatch(r"([-+])(\d\d?)\D?(\d\d)?", text):
        hours = int(offset[2]) + int(offset[3] or 0) / 60
        return timezone(timedelta(hours=-hours if offset[1] == "-" else hours))
    for each in local, local.replace(fold=1):
        if each.tzname() == text:
            return timezone(each.utcoffset() or timedelta())
    if text not in _HOURS:
        raise Unusable(
            f"the zone {text} in its name is ambiguous; give --timezone, or else --name-format"
        )
    return timezone(timedelta(hours=_HOURS[text]))
