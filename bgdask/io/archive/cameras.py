"""Group segments into cameras: by size and view, helped by names and folders."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import count

from bgdask.io.archive import names
from bgdask.io.archive.clock import without_dates
from bgdask.io.archive.linking import Camera, link
from bgdask.io.footage.recording import Segment, SegmentKey
from bgdask.settings import Archive

Shape = tuple[int, int]
_PLAIN_WORDS = re.compile(
    r"(in|input|img|image|frame|clip|part|seg|segment|rec|record|recording|vid|video|file|out|"
    r"output|chunk|footage|capture|snapshot|dcim|media|dav|mp4|[^a-z]*)s?",
    re.I | re.A,
)


def group(
    segments: Iterable[Segment], settings: Archive, known: Mapping[SegmentKey, str] | None = None
) -> dict[SegmentKey, str]:
    """The name of each segment's camera. Those in `known` keep theirs."""
    segments, known = list(segments), known or {}
    if all(segment.key in known for segment in segments):
        return {segment.key: known[segment.key] for segment in segments}
    segments.sort(key=lambda segment: (names.natural(segment.source), segment.first))
    order = {segment.key: number for number, segment in enumerate(segments)}
    # Keyed without letter case, by which some file systems cannot tell folders apart.
    taken = {name.casefold(): (name, (0, 0)) for name in known.values()}
    taken |= {
        name.casefold(): (name, segment.shape)
        for segment in segments
        if (name := known.get(segment.key))
    }
    by_size: dict[Shape, list[tuple[Segment, str | None]]] = defaultdict(list)
    for segment in segments:
        name = known.get(segment.key) or _by_pattern(segment, settings.camera_pattern, taken)
        by_size[segment.shape].append((segment, name))
    cameras = [camera for shape in sorted(by_size) for camera in _cameras(by_size[shape])]
    for camera in sorted(
        cameras, key=lambda each: min(order[segment.key] for segment in each.segments)
    ):
        if camera.name is None:
            camera.name = next(
                name for name in _names(camera, taken) if name.casefold() not in taken
            )
            taken[camera.name.casefold()] = camera.name, camera.segments[0].shape
    return {segment.key: camera.name or "" for camera in cameras for segment in camera.segments}


def _cameras(segments: list[tuple[Segment, str | None]]) -> list[Camera]:
    if any(name is None for _, name in segments):
        return link(segments)
    return [Camera(name, segments=[segment]) for segment, name in segments]


def _by_pattern(
    segment: Segment, pattern: str | None, taken: dict[str, tuple[str, Shape]]
) -> str | None:
    match = re.search(pattern, segment.source) if pattern else None
    if not match:
        return None
    wanted = valid_name("-".join(filter(None, match.groups())) or match[0])
    name, shape = taken.setdefault(wanted.casefold(), (wanted, segment.shape))
    if shape != segment.shape:
        name = f"{name}-{segment.shape[1]}x{segment.shape[0]}"
        taken[name.casefold()] = name, segment.shape
    return name


def _names(camera: Camera, taken: dict[str, tuple[str, Shape]]) -> Iterator[str]:
    """Names for a camera, best first, from the parts of its path that all its files would have."""
    families = {segment.source: names.family(segment.source) for segment in camera.segments[:200]}
    sizes = Counter(families.values())
    segment = min(
        camera.segments[:200], key=lambda c: (-sizes[families[c.source]], len(c.source), c.source)
    )
    path = (
        segment.source
        if segment.images and "*" not in segment.source
        else names.stem(segment.source)
    )
    *folders, last = (part.replace("*", " ") for part in without_dates(path).split("/"))
    label = names.label(last)
    plain = label[0] if label else re.sub(r"[hx]26[45]|(?<![^\W_])[0-9]+|[0-9]{2,}", " ", last)
    words = [word for part in (*folders, plain) if (word := _telling(part))] or ["camera"]
    yield words[-1]
    height, width = segment.shape
    if taken[words[-1].casefold()][1] != segment.shape:
        yield f"{words[-1]}-{width}x{height}"
    if len(camera.families) == 1 and len(words) > 1 and _telling(plain):
        yield f"{words[-2]}-{words[-1]}"
    yield from (f"{words[-1]}-{number}" for number in count(2))


def _telling(text: str) -> str | None:
    if not re.search(r"[^\W\d_]", text):
        return None
    name = valid_name(text)
    return None if name.isascii() and _PLAIN_WORDS.fullmatch(name) else name


def valid_name(text: str) -> str:
    """Letters, digits, `_` and `-` only, so that it is safe in Zarr, a path or a command."""
    words = re.findall(r"\w+", unicodedata.normalize("NFC", text))
    return "-".join(words).strip("_-")[:48].rstrip("-") or "camera"
