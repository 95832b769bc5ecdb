"""What the name of a file says: its order, its series and its camera."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from bgdask.errors import UsageError
from bgdask.io.archive.name_forms import stated_camera, without_dates
from bgdask.io.footage.recording import Segment

_NUMBER = re.compile(r"[0-9]+")
_NUMBERS = re.compile(r"([0-9]+)")
_LAST_NUMBER = re.compile(r"[0-9]+(?=[^0-9]*$)")
_WORD = re.compile(r"[\W_](?![a-f]+(?![^\W_]))[^\W\d_]+(?![^\W_])")
"""A word of letters only, which is neither a counter nor part of a random identifier."""
_WORDS = re.compile(r"[^\W_]+")
_CODE = re.compile(r"(?<![^\W_])(?=[a-f]*\d)[0-9a-f]{4,}(?![^\W_])", re.I)
_LABEL = re.compile(r"(?<![a-z])(camera|cam|channel|chan|chn|ch)[ _-]?([0-9]{1,3})(?![0-9])", re.I)


def natural(path: str) -> tuple[str, str]:
    """A sort key that puts 2 before 10."""
    folder, slash, name = path.rpartition("/")
    return _padded_folder(folder) + slash + _padded(name), path


def _padded(text: str) -> str:
    parts = _NUMBERS.split(text.casefold())
    parts[1::2] = [number.zfill(24) for number in parts[1::2]]
    return "".join(parts)


_padded_folder = lru_cache(maxsize=256)(_padded)


def stem(name: str) -> str:
    return name.rpartition(".")[0] or name


def suffix(name: str) -> str:
    return name.rpartition(".")[2].lower() if "." in name else ""


def series(name: str, formats: Sequence[str] = ()) -> str:
    """What the frames of one recording share: a file's name less its date and its counter."""
    plain = stem(name)
    undated = without_dates(plain, formats)
    if undated == plain:
        return _LAST_NUMBER.sub("*", plain)
    before, _, after = undated.rpartition("*")
    words = after if _LABEL.search(after) else "".join(_WORD.findall(after))
    return f"{before}*{words}"


def series_in(folder: Iterable[str], formats: Sequence[str] = ()) -> dict[str, list[str]]:
    """The names of a folder by series. Only they can show which of its numbers counts frames."""
    found, alike = defaultdict(list), defaultdict(list)
    for name in folder:
        if without_dates(plain := stem(name), formats) == plain:
            alike[tuple(_NUMBER.split(plain))].append(name)
        else:
            found[series(name, formats)].append(name)
    for words, files in alike.items():
        numbers = [_NUMBER.findall(stem(name)) for name in files]
        counters = _counters(words, [len(set(column)) for column in zip(*numbers, strict=True)])
        for name, own in zip(files, numbers, strict=True):
            parts = ("*" if at in counters else number for at, number in enumerate(own))
            found["".join(map(str.__add__, words, [*parts, ""]))].append(name)
    return found


def _counters(words: tuple[str, ...], variety: list[int]) -> set[int]:
    """The number that varies most, or the last, and any that changes nearly as often."""
    places = [at for at in range(len(variety)) if not _LABEL.search(f"{words[at]}0")]
    best = max(reversed(places or range(len(variety))), key=variety.__getitem__, default=0)
    return {best} | {at for at in places if variety[at] > max(variety[best] / 2, 8)}


def family(path: str) -> str:
    """What one camera's files tend to share: the path less its dates and counters."""
    folder, _, name = path.rpartition("/")
    undated = without_dates(f"{folder}/{stem(name)}")
    *folders, name = undated.split("/")
    folders = [part for part in folders if not re.fullmatch(r"[0-9*_-]+", part)]
    return "/".join([*folders, re.sub(r"[0-9*]+(?:[_.-][0-9*]+)*", "*", without_codes(name))])


def without_codes(undated: str) -> str:
    """A name without the flags, sizes and random identifiers that follow its time."""
    before, star, after = undated.partition("*")
    return before + star + _CODE.sub("*", after)


def most_alike(name: str, others: Sequence[str]) -> str:
    """The one of `others` that has most of its words in the name, and fewest that are not."""
    words = set(_WORDS.findall(name))

    def likeness(other: str) -> int:
        return sum(1 if word in words else -1 for word in _WORDS.findall(stem(other)))

    return max(others, key=likeness)


def any_file(segment: Segment) -> str:
    """The path of its video or of one of its images, without the suffix."""
    image = segment.fingerprint.partition("/")[2].partition("/")[0]
    is_folder = image and suffix(segment.source) != suffix(image)
    return stem(f"{segment.source}/{image}" if is_folder else segment.source)


def identity(segment: Segment) -> int | str | None:
    """What its path says outright of its camera."""
    found = label(segment.source)
    return stated_camera(any_file(segment)) or (found[1] if found else None)


def label(path: str) -> tuple[str, int] | None:
    """The last `cam2` or `ch02` in a path: as it is written, and its number."""
    found = [(match[0], int(match[2])) for match in _LABEL.finditer(path)]
    return found[-1] if found else None


def valid_name(text: str, *, marks: bool = True) -> str:
    """Letters with their marks, digits, `_` and `-` only: safe in Zarr, a path or a command."""
    kinds = ("L", "N", "Mn", "Mc") if marks else ("L", "N")
    letters = unicodedata.normalize("NFC", text)
    kept = (c if c == "_" or unicodedata.category(c).startswith(kinds) else " " for c in letters)
    return "-".join("".join(kept).split()).strip("_-")[:48].rstrip("-") or "camera"


def resolved(typed: str, titles: Mapping[str, str]) -> str | None:
    """The camera that someone means, given each one's name and title. The closest match counts."""
    for form in str, _plain, lambda text: _plain(valid_name(text, marks=False)):
        for texts in titles.values(), titles:
            found = [n for n, text in zip(titles, texts, strict=True) if form(text) == form(typed)]
            if found:
                return (
                    found[0]
                    if len(found) == 1 and (form is str or re.search(r"\w", typed))
                    else None
                )
    return None


def camera_named(typed: str, titles: Mapping[str, str], context: str = "") -> str:
    if (name := resolved(typed, titles)) is None:
        there = ", ".join(sorted(titles.values()))
        raise UsageError(f"{context}no camera is named {typed!r}; there are: {there}")
    return name


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip().casefold()


def overlap_camera(camera: str, number: int) -> str:
    """The name for a view's second or later footage of one time. No other name has two dashes."""
    return camera if number == 1 else f"{camera}--{number}"


def view_of(camera: str) -> str:
    """The camera of which this one is an overlap camera, or else itself."""
    return camera.partition("--")[0]


def series_of(source: str) -> tuple[str, str, str]:
    """A file's folder, its series there, and its suffix."""
    folder, _, name = source.rpartition("/")
    return folder, series(name), suffix(name)
