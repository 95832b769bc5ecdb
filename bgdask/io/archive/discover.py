"""Find the recordings among files, folders, globs and URLs. No file is opened."""

import hashlib
import mimetypes
import os
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from glob import has_magic
from typing import NamedTuple

from bgdask.errors import UsageError
from bgdask.io.archive import names
from bgdask.io.files.location import Location, Stat, locate
from bgdask.io.footage.recording import Source
from bgdask.settings import AnyPath

VIDEOS = frozenset(
    re.split(
        r"\s+",
        """mp4 m4v mov qt 3gp 3g2 f4v mkv webm avi divx ts mts m2ts m2t mpg mpeg mpe ps vob mod tod
        m1v m2v asf wmv flv dav 264 h264 avc 265 h265 hevc mjpeg mjpg ivf mxf nut ogv y4m dv""",
    )
)
IMAGES = frozenset({"jpg", "jpeg", "png", "bmp", "tif", "tiff"})
_CLUTTER = frozenset({"log", "db", "ini", "idx", "thm", "lrv", "tmp", "nfo", "md5", "toml", "yaml"})
_THUMBNAIL = re.compile(
    r"(?<![a-z])(thumb(nail)?s?|previews?|posters?)(?![a-z])|\d-analyse\.", re.I
)
_EXPORT = re.compile(
    r".+_frame\d{6,}((_overlay|_part\d+)?\.(mp4|mkv|asf)|_plate\.png)|bin\d{6,}\.png", re.S
)
"""The names that `bgdask export` gives. Such files repeat footage, under other times."""
_HIDDEN = re.compile(r"/(\.|(@eaDir|__MACOSX|\$RECYCLE\.BIN|#recycle|lost\+found)(/|$))")


UNREACHABLE = Stat(0, 0)


class Found(NamedTuple):
    sources: list[Source]
    passed_over: Counter[str]
    """How many files of each kind were not taken for footage."""


def discover(footage: Iterable[AnyPath]) -> Found:
    """Every recording that the arguments name, once each, in natural order."""
    videos: dict[str, Stat] = {}
    images: dict[str, dict[str, Stat]] = defaultdict(dict)
    others: dict[str, str] = {}
    named = set()
    for argument in footage:
        root, files = _files(argument)
        named.add(root)
        kinds = list(_sorted_out(root, files))
        exports = {url for url in files if _EXPORT.fullmatch(url.rpartition("/")[2])}
        has_more = any(kind in ("video", "image") and url not in exports for url, _, kind in kinds)
        for url, stat, kind in kinds:
            if has_more and url in exports:
                others[url] = "exports"
            elif kind == "video":
                videos[url] = stat
            elif kind == "image":
                folder, _, name = url.rpartition("/")
                images[folder][name] = stat
            else:
                others[url] = kind
    passed_over = Counter(kind for url, kind in others.items() if url not in videos)
    sources = [Source(url, fingerprint(stat)) for url, stat in videos.items()]
    beside: dict[str, set[str]] = defaultdict(set)
    for url in videos if images else ():
        folder, _, name = url.rpartition("/")
        beside[folder].add(names.stem(name))
    for folder, stats in images.items():
        found = _image_sources(folder, stats, beside[folder], alone=folder in named)
        passed_over["still pictures"] += len(stats) - sum(len(each.images) for each in found)
        sources += found
    return Found(sorted(sources, key=lambda source: names.natural(source.url)), +passed_over)


def fingerprint(stat: Stat) -> str:
    return f"{stat.size}-{stat.modified_ns}"


def is_present(url: str, expected: str) -> bool:
    """Whether a recording is still there, with the same fingerprint."""
    if ends := expected.split("/")[1:]:  # Of a series of images, the first and the last.
        return all((folder_of(url) / name).is_file() for name in ends)
    where = locate(url)
    return where.is_file() and fingerprint(where.stat()) == expected


def folder_of(url: str) -> Location:
    """The folder of a series of images, whose address may end in a pattern such as `left*.png`."""
    where = locate(url)
    return where.parent if "*" in where.name and names.suffix(where.name) in IMAGES else where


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


def _sorted_out(root: str, files: dict[str, Stat]) -> Iterator[tuple[str, Stat, str]]:
    """Each file with its kind: `video`, `image`, or the words for why it is passed over."""
    groups = {url.removesuffix("zarr.json") for url in files if url.endswith("/zarr.json")}
    stores = tuple(url for url in groups if url[:-1].rpartition("/")[0] + "/" not in groups)
    sequences = {url.rpartition("/input/")[0] for url in files if "/input/" in url}
    for url, stat in files.items():
        below, name = url[len(root) :], url.rpartition("/")[2]
        suffix = names.suffix(name)
        if url.startswith(stores):
            if url.removesuffix("zarr.json") not in stores:
                continue
            kind = "stores"
        elif name.startswith("._") or _HIDDEN.search(below):
            kind = "hidden files"
        elif suffix in IMAGES and url.rpartition("/groundtruth/")[0] in sequences:
            kind = "labels"
        elif suffix in IMAGES:
            kind = "still pictures" if _THUMBNAIL.search(below) else "image"
        elif suffix in VIDEOS or stat is UNREACHABLE or (not below and _may_be_video(name)):
            kind = "video"
        else:
            kind = "other files"
        yield url, stat, kind


def _may_be_video(name: str) -> bool:
    """A file that is named outright is tried whatever its suffix, unless that is a known one."""
    kind = mimetypes.guess_type(name)[0] or "video/"
    unknown = kind.startswith("video/") or kind == "application/octet-stream"
    return unknown and names.suffix(name) not in _CLUTTER and not name.startswith(".")


def _image_sources(
    folder: str, stats: dict[str, Stat], videos: set[str], *, alone: bool
) -> list[Source]:
    """Each numbered series in a folder. Beside videos, a picture or two for each is no series."""
    series = names.series_in(
        name for name in stats if videos.isdisjoint({stem := names.stem(name), names.stem(stem)})
    )
    least = 1 if alone and len(stats) == 1 and not videos else 2 + 2 * len(videos)
    kept = {key: files for key, files in series.items() if "*" in key and len(files) >= least}
    sources = []
    for key, files in kept.items():
        files.sort(key=lambda name: (names.natural(names.stem(name)), name))
        listing = repr([(name, *stats[name]) for name in files]).encode()
        url = folder if len(kept) == 1 else f"{folder}/{key}.{names.suffix(files[0])}"
        digest = hashlib.sha256(listing).hexdigest()[:24]
        fingerprints = tuple(zlib.crc32(fingerprint(stats[name]).encode()) for name in files)
        sources.append(Source(url, f"{digest}/{files[0]}/{files[-1]}", tuple(files), fingerprints))
    return sources
