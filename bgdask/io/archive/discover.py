"""Find the recordings among files, folders, globs and URLs. No recording is opened."""

import hashlib
import os
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from glob import has_magic
from typing import NamedTuple

from bgdask.errors import UsageError
from bgdask.io.archive import clock, names
from bgdask.io.archive.kinds import (
    IMAGES,
    UNREACHABLE,
    VIDEOS,
    holding_video,
    recorders_extras,
    sorted_out,
)
from bgdask.io.files.location import Location, Stat, locate
from bgdask.io.footage.recording import Source
from bgdask.io.footage.tiff import SUFFIXES as TIFFS
from bgdask.settings import AnyPath

_HEADER = re.compile(r"(init|header)(?![a-z]).*\.(mp4|m4s|m4v|cmfv)$")


class Found(NamedTuple):
    sources: list[Source]
    passed_over: Counter[str]
    """How many files of each kind were not taken for footage."""
    unread: dict[str, str]
    """Those of them that hold video, each with its kind."""


def discover(footage: Iterable[AnyPath], name_formats: Sequence[str] = ()) -> Found:
    """Every recording that the arguments name, once each, in natural order."""
    stats: dict[str, Stat] = {}
    kinds: dict[str, str] = {}
    named = set()
    for argument in footage:
        root, files = _files(argument)
        named.add(root)
        stats |= files
        for url, kind in sorted_out(root, files).items():
            if kinds.get(url) not in ("video", "image"):
                kinds[url] = kind
    kinds |= dict.fromkeys(set(recorders_extras(kinds)) - named, "recorders' clips and snapshots")
    videos: dict[str, dict[str, Stat]] = defaultdict(dict)
    images: dict[str, dict[str, Stat]] = defaultdict(dict)
    others = {}
    for url, kind in kinds.items():
        if kind in ("video", "image"):
            folder, _, name = url.rpartition("/")
            (videos if kind == "video" else images)[folder][name] = stats[url]
        else:
            others[url] = stats[url]
    passed_over = Counter(map(kinds.__getitem__, others))
    sources = [source for folder, own in videos.items() for source in _video_sources(folder, own)]
    for folder, own in images.items():
        beside = set(map(names.stem, videos.get(folder, ())))
        found = _image_sources(folder, own, beside, name_formats, alone=folder in named)
        passed_over["still pictures"] += len(own) - sum(len(each.images) for each in found)
        sources += found
    sources.sort(key=lambda source: names.natural(source.url))
    unread = {url: kinds[url] for url in sorted(holding_video(others), key=names.natural)}
    return Found(sources, +passed_over, unread)


def fingerprint(stat: Stat) -> str:
    return f"{stat.size}-{stat.modified_ns}"


def is_present(url: str, expected: str) -> bool:
    """Whether a recording is still there, with the same fingerprint."""
    if ends := expected.split("/")[1:]:  # Of a series of images, the first and the last.
        return all((folder_of(url) / name).is_file() for name in ends)
    where = locate(url)
    return where.is_file() and fingerprint(where.stat()) == expected


def folder_of(url: str) -> Location:
    """The folder of a series of images, whose address may end in `left*.png` or in a stack."""
    where = locate(url)
    suffix = names.suffix(where.name)
    is_file = suffix in IMAGES and ("*" in where.name or (suffix in TIFFS and not where.is_dir()))
    return where.parent if is_file else where


def _files(argument: AnyPath) -> tuple[str, dict[str, Stat]]:
    """The folder or file at which an argument starts, and all the files that it names."""
    if not os.fspath(argument):
        raise UsageError("a footage argument is empty")
    where = locate(argument)
    if where.is_file():
        return where.url, {where.url: where.stat()}
    if where.is_dir():
        return where.url, dict(_below(where))
    root = where
    while has_magic(root.url) and not root.is_dir():
        root = root.parent
    files = dict(_glob(root, where.url[len(root.url) :].strip("/")))
    if not files:
        raise UsageError(f"{argument}: no such file or folder")
    return root.url, files


def _glob(root: Location, pattern: str) -> Iterator[tuple[str, Stat]]:
    """The files below `root` that match, or that lie in a folder that does."""
    from fsspec.utils import glob_translate  # It is slow to import.

    if not has_magic(pattern):
        return
    parts = [part if part == "**" else re.sub(r"\*+", "*", part) for part in pattern.split("/")]
    first, whole, inside = (
        re.compile(glob_translate("/".join(each))) for each in (parts[:1], parts, [*parts, "**"])
    )
    # On a disk, entering only the folders that can match saves walking all the others.
    tops = [root]
    if root.path and parts[0] != "**":
        tops = [root / name for name in root.names() if first.match(name)]
    start = len(root.url.rstrip("/")) + 1
    for top in tops:
        for url, stat in [(top.url, top.stat())] if top.path and top.is_file() else _below(top):
            if whole.match(url, start) or inside.match(url, start):
                yield url, stat


def _below(root: Location) -> Iterator[tuple[str, Stat]]:
    """Every file below. A folder or a video that cannot be reached is given as UNREACHABLE."""
    unreachable: list[str] = []
    for file, stat in root.walk(closed_by="zarr.json", unreachable=unreachable):
        yield file.url, stat
    for url in unreachable:
        if names.suffix(url) in VIDEOS or os.path.isdir(url):  # noqa: PTH112 (never raises)
            yield url, UNREACHABLE


def _video_sources(folder: str, stats: dict[str, Stat]) -> Iterator[Source]:
    """Each with the header that it would need as a fragment: the one that is named most alike."""
    headers = _headers(stats)
    if not headers and any(name.endswith(".m4s") for name in stats):  # As `*.m4s` names them.
        headers = _headers(locate(folder).names())
    counted = clock.are_counted(stats)
    for name, stat in stats.items():
        header = names.most_alike(name, headers) if headers else ""
        yield Source(f"{folder}/{name}", fingerprint(stat), (), (), header, counted)


def _headers(files: Iterable[str]) -> list[str]:
    return sorted(name for name in files if _HEADER.search(name.lower()))


def _image_sources(
    folder: str, stats: dict[str, Stat], videos: set[str], formats: Sequence[str], *, alone: bool
) -> list[Source]:
    """Each numbered series in a folder, and each other TIFF, which may be a stack.

    Beside videos, a picture or two for each is no series.
    """
    own = [
        name for name in stats if videos.isdisjoint({stem := names.stem(name), names.stem(stem)})
    ]
    least = 1 if alone and len(stats) == 1 and not videos else 2 + 2 * len(videos)
    series = names.series_in(own, formats)
    kept = {key: files for key, files in series.items() if "*" in key and len(files) >= least}
    found = {}
    for key, files in kept.items():
        files.sort(key=lambda name: (names.natural(names.stem(name)), name))
        found[folder if len(kept) == 1 else f"{folder}/{key}.{names.suffix(files[0])}"] = files
    rest = set(stats).difference(*kept.values())
    found |= {f"{folder}/{name}": [name] for name in rest if names.suffix(name) in TIFFS}
    counted = clock.are_counted(stats)
    return [_image_source(url, files, stats, counted) for url, files in found.items()]


def _image_source(url: str, files: list[str], stats: dict[str, Stat], counted: bool) -> Source:
    listing = repr([(name, *stats[name]) for name in files]).encode()
    whole = f"{hashlib.sha256(listing).hexdigest()[:24]}/{files[0]}/{files[-1]}"
    each = tuple(zlib.crc32(fingerprint(stats[name]).encode()) for name in files)
    return Source(url, whole, tuple(files), each, counted=counted)
