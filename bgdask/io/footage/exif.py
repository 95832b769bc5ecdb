"""When a still was taken, by its Exif data."""

import re
import struct
from typing import Any

ORIENTATION = 0x112
_MAKE, _MODEL, _CHANGED, _MORE, _MAKER_NOTE = 0x10F, 0x110, 0x132, 0x8769, 0x927C
_TAKEN, _DIGITISED, _WRITTEN = (
    (0x9003, 0x9291, 0x9011),
    (0x9004, 0x9292, 0x9012),
    (_CHANGED, 0x9290, 0x9010),
)
"""The tags of a time, of its fraction of a second, and of its zone."""
_TIME = re.compile(r"\s*([12]\d{3})\D(\d\d)\D(\d\d)\D(\d\d)\D(\d\d)\D(\d\d)")


def taken(exif: Any) -> str:
    """The time in Pillow's `Exif` as ISO 8601, or nothing."""
    tags = dict(exif) | exif.get_ifd(_MORE)
    # Programs write the plain DateTime as well, and then it tells when they saved the file.
    by_camera = _MAKE in tags or _MODEL in tags or _MORE in tags
    for time, fraction, zone in _TAKEN, _DIGITISED, *([_WRITTEN] if by_camera else []):
        if found := _TIME.match(_text(tags.get(time))):
            digits = re.match(r"\s*(\d{1,6})", _text(tags.get(fraction)))
            offset = re.match(r"[-+]\d\d:\d\d", _text(tags.get(zone)))
            ending = (f".{digits[1]}" if digits else "") + (offset[0] if offset else "")
            return "{}-{}-{}T{}:{}:{}".format(*found.groups()) + ending
    return _reconyx(tags.get(_MAKER_NOTE))


def _text(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value or "")


def _reconyx(note: Any) -> str:
    """HyperFire trail cameras keep the time only in their maker's note."""
    if not (isinstance(note, bytes) and note.startswith(b"\x01\xf1") and len(note) >= 34):
        return ""
    second, minute, hour, month, day, year = struct.unpack_from("<6H", note, 22)
    return f"{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}"
