"""Group segments into cameras: by size and view, helped by names and folders."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import count

from bgdask.io.archive import names
from bgdask.io.archive.kinds import IMAGES
from bgdask.io.archive.linking import Camera, link
from bgdask.io.archive.name_forms import stated_camera, without_dates
from bgdask.io.archive.names import valid_name
from bgdask.io.footage.recording import Segment, SegmentKey
from bgdask.settings import Archive

Shape = tuple[int, int]
Taken = dict[str, tuple[str, Shape]]
"""Keyed without letter case, by which some file systems cannot tell folders apart."""
_PLAIN_WORDS = re.compile(
    r"(in|input|img|image|frame|clip|part|seg|segment|rec|record|recording|vid|video|file|out|"
    r"output|chunk|footage|capture|snapshot|dcim|media|dav|mp4|mp4record|[^a-z]*)s?",
    re.I | re.A,
)
_COUNTER = re.compile(
    r"[hx]26[45]|(?!(?<=[^\W\d_] )\d{1,3}[-_ ,.]+\*)(?:(?<![^\W_])[0-9]+|(?<![0-9])[0-9]{2,})"
)
"""But not the 2 of `Gate 2` just before a time."""
_CARD_FOLDER = re.compile(r"[1-9]\d\d[A-Z_][A-Z0-9_]{4}")
"""Cameras fill such folders as DCIM/100RECNX."""
_AROUND_A_NAME = " *_-.,"


def group(
    segments: Iterable[Segment], settings: Archive, known: Mapping[SegmentKey, str] | None = None
) -> dict[SegmentKey, str]:
    """The name of each segment's camera. Those in `known` keep theirs."""
    segments, known = list(segments), known or {}
    if all(segment.key in known for segment in segments):
        return {segment.key: known[segment.key] for segment in segments}
    segments.sort(key=lambda each: (names.natural(each.source), each.track, each.first))
    order = {segment.key: number for number, segment in enumerate(segments)}
    taken: Taken = {name.casefold(): (name, (0, 0)) for name in known.values()}
    taken |= {
        name.casefold(): (name, segment.shape)
        for segment in segments
        if (name := known.get(segment.key))
    }
    homes = {**known, **dict(_by_pattern(segments, settings.camera_pattern, known, taken))}
    by_size: dict[Shape, list[tuple[Segment, str | None]]] = defaultdict(list)
    for segment in segments:
        by_size[segment.shape].append((segment, homes.get(segment.key)))
    cameras = [camera for shape in sorted(by_size) for camera in _cameras(by_size[shape])]
    for camera in sorted(
        cameras, key=lambda each: min(order[segment.key] for segment in each.segments)
    ):
        if camera.name is None:
            camera.name = _take(_names(camera, settings, taken), camera.segments[0], taken)
    return {segment.key: camera.name or "" for camera in cameras for segment in camera.segments}


def title(name: str, segments: Sequence[Segment], settings: Archive) -> str:
    """A camera's name as it was typed in its paths, given some of its segments."""
    if not segments:
        return name
    typed = _matched(segments[0], settings.camera_pattern)
    texts = [typed] if typed else _words(segments, settings)[::-1]
    for text in (text for text in texts if text.isprintable() and names.view_of(text) == text):
        is_typed = typed or any(text in segment.source for segment in segments)
        for start in valid_name(text), valid_name(text, marks=False):
            if name.casefold().startswith(start.casefold()) and is_typed:
                # Where typed names differ, the number that tells their folders apart is not needed.
                ending = name[len(start) :]
                return text + (re.sub(r"^-\d+(?=-|$)", "", ending) if typed else ending)
    return name


def _cameras(segments: list[tuple[Segment, str | None]]) -> list[Camera]:
    if any(name is None for _, name in segments):
        return link(segments)
    return [Camera(name, segments=[segment]) for segment, name in segments]


def _by_pattern(
    segments: list[Segment], pattern: str | None, known: Mapping[SegmentKey, str], taken: Taken
) -> Iterator[tuple[SegmentKey, str]]:
    """What is typed alike, but for letter case, is one camera for each size and track."""
    homes: dict[tuple[str, Shape, int], str] = {}
    bases: dict[str, str] = {}
    for segment in sorted(segments if pattern else (), key=lambda each: each.key not in known):
        if typed := _matched(segment, pattern):
            text, name = typed.casefold(), known.get(segment.key)
            if (kind := (text, segment.shape, segment.track)) not in homes:
                base = bases.get(text, valid_name(typed)) + _track(segment)
                homes[kind] = name or _home(base, text in bases, segment, taken, homes.values())
                bases.setdefault(text, homes[kind])
            yield segment.key, name or homes[kind]


def _home(base: str, is_own: bool, segment: Segment, taken: Taken, others: Collection[str]) -> str:
    """A stored camera of this name and size, unless `others` have it, or else a new one.

    `is_own` says that the name already belongs to the same typed text, at another size.
    """
    for name in base, "{2}-{1}x{0}".format(*segment.shape, base):
        held, shape = taken.get(name.casefold(), (name, segment.shape))
        if held not in others and shape in (segment.shape, (0, 0)):
            taken[held.casefold()] = held, segment.shape
            return held
        if held in others and not is_own:
            break
    return _take(_numbered(base), segment, taken)


def _matched(segment: Segment, pattern: str | None) -> str | None:
    match = re.search(pattern, segment.source) if pattern else None
    return match and ("-".join(filter(None, match.groups())) or match[0] or "camera")


def _take(candidates: Iterable[str], segment: Segment, taken: Taken) -> str:
    name = next(name for name in candidates if name.casefold() not in taken)
    taken[name.casefold()] = name, segment.shape
    return name


def _numbered(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}-{number}" for number in count(2))


def _track(segment: Segment) -> str:
    return f"-track{segment.track + 1}" if segment.track else ""


def _names(camera: Camera, settings: Archive, taken: Taken) -> Iterator[str]:
    """Names for a camera, best first."""
    segment, words = camera.segments[0], _words(camera.segments, settings)
    name = valid_name(words[-1]) + _track(segment)
    yield name
    if taken[name.casefold()][1] != segment.shape:
        yield "{2}-{1}x{0}".format(*segment.shape, name)
    own_name = words[-1] not in segment.source.rpartition("/")[0]
    if len(camera.families) == 1 and len(words) > 1 and own_name:
        yield f"{valid_name(words[-2])}-{name}"
    yield from _numbered(name)


def _words(segments: Sequence[Segment], settings: Archive) -> list[str]:
    """The telling parts of a path that all of a camera's files would have. The last tells most."""
    families = {segment.source: names.family(segment.source) for segment in segments[:200]}
    sizes = Counter(families.values())
    segment = min(
        segments[:200], key=lambda c: (-sizes[families[c.source]], len(c.source), c.source)
    )
    if stated := stated_camera(names.any_file(segment)):
        return [stated]
    is_folder = segment.images and names.suffix(segment.source) not in IMAGES
    path = segment.source if is_folder else names.stem(segment.source)
    *folders, last = without_dates(path, settings.name_format).split("/")
    label = names.label(last)
    plain = label[0] if label else _COUNTER.sub(" ", names.without_codes(last))
    if is_folder and not label and len(families) == 1 and _is_telling(plain):
        plain = last  # The number of a folder of images is the site's, as with a folder of videos.
    folders = [part for part in folders if not _CARD_FOLDER.fullmatch(part)]
    plain = "" if _CARD_FOLDER.fullmatch(last) else plain
    parts = (part.replace("*", " ").strip(_AROUND_A_NAME) for part in (*folders, plain))
    return list(filter(_is_telling, parts)) or ["camera"]


def _is_telling(text: str) -> bool:
    name = valid_name(text)
    plain = name.isascii() and _PLAIN_WORDS.fullmatch(name)
    return bool(re.search(r"[^\W\d_]", text)) and not plain
