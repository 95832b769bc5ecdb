"""What the name of a file says: its order, its series and its camera."""

import re
from collections import defaultdict
from collections.abc import Iterable

from bgdask.io.archive.clock import without_dates

_NUMBER = re.compile(r"[0-9]+")
_LAST_NUMBER = re.compile(r"[0-9]+(?=[^0-9]*$)")
_WORD = re.compile(r"[\W_](?![a-f]+(?![^\W_]))[^\W\d_]+(?![^\W_])")
"""A word of letters only, which is neither a counter nor part of a random identifier."""
_LABEL = re.compile(r"(?<![a-z])(camera|cam|channel|chan|chn|ch)[ _-]?([0-9]{1,3})(?![0-9])", re.I)


def natural(path: str) -> tuple[str, str]:
    """A sort key that puts 2 before 10."""
    return _NUMBER.sub(lambda number: number[0].zfill(24), path.casefold()), path


def stem(name: str) -> str:
    return name.rpartition(".")[0] or name


def suffix(name: str) -> str:
    return name.rpartition(".")[2].lower() if "." in name else ""


def series(name: str) -> str:
    """What the frames of one recording share: a file's name less its date and its counter."""
    plain = stem(name)
    undated = without_dates(plain)
    if undated == plain:
        return _LAST_NUMBER.sub("*", plain)
    before, _, after = undated.rpartition("*")
    words = after if _LABEL.search(after) else "".join(_WORD.findall(after))
    return f"{before}*{words}"


def series_in(folder: Iterable[str]) -> dict[str, list[str]]:
    """The names of a folder by series. Only they can show which of its numbers counts frames."""
    found, alike = defaultdict(list), defaultdict(list)
    for name in folder:
        if without_dates(plain := stem(name)) == plain:
            alike[tuple(_NUMBER.split(plain))].append(name)
        else:
            found[series(name)].append(name)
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
    return "/".join([*folders, re.sub(r"[0-9*]+(?:[_.-][0-9*]+)*", "*", name)])


def label(path: str) -> tuple[str, int] | None:
    """The last `cam2` or `ch02` in a path: as it is written, and its number."""
    found = [(match[0], int(match[2])) for match in _LABEL.finditer(path)]
    return found[-1] if found else None


def overlap_camera(camera: str, number: int) -> str:
    """The name for a view's second or later footage of one time. No other name has two dashes."""
    return camera if number == 1 else f"{camera}--{number}"


def view_of(camera: str) -> str:
    """The camera of which this one is a overlap_camera, or else itself."""
    return camera.partition("--")[0]
