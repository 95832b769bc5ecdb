"""Which of the files in a folder are footage, and what the others are."""

import mimetypes
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from bgdask.io.archive import names
from bgdask.io.files.location import Stat, locate

VIDEOS = frozenset(
    re.split(
        r"\s+",
        """mp4 m4v m4s cmfv mov qt 3gp 3g2 f4v mkv webm avi divx ts mts m2ts m2t mpg mpeg mpe ps vob
        mod tod m1v m2v asf wmv flv dav 264 h264 avc 265 h265 hevc mjpeg mjpg ivf mxf nut ogv y4m dv
        ser""",
    )
)
IMAGES = frozenset({"jpg", "jpeg", "png", "bmp", "tif", "tiff", "pgm", "ppm"})
UNREACHABLE = Stat(0, 0)

_UNREAD_VIDEOS = frozenset({"lrv", "lrf", "seq", "csq", "cine", "mxg", "ifv", "lvf", "bvr", "g64"})
_CLUTTER = frozenset({"log", "db", "ini", "idx", "thm", "lrv", "tmp", "nfo", "md5", "toml", "yaml"})
_THUMBNAIL = re.compile(
    r"(?<![a-z])(thumb(nail)?s?|previews?|posters?)(?![a-z])|\d-analyse\.", re.I
)
_PREVIEWS = re.compile(r"/(thumb(nail)?s|previews)/", re.I)
_EXPORT = re.compile(
    r".+_frame\d{6,}((_overlay|_part\d+)?\.(mp4|mkv|asf)|_plate\.png)|bin\d{6,}\.png", re.S
)
"""The names that `bgdask export` gives. Such files repeat footage, under other times."""
_HIDDEN = re.compile(r"/(\.|(@eaDir|__MACOSX|\$RECYCLE\.BIN|#recycle|lost\+found)(/|$))")
_EXTRAS = {
    # Frigate, Viseron and ZoneMinder.
    r"/recordings/[\d/-]{13}/[^/]+/\d\d\.\d\d\.mp4$": r"/(?=clips/|exports/)",
    r"/segments/[^/]+/\d+\.m4s$": r"/(?=event_clips/|snapshots/)",
    r"/\d+-video(\.\w+)*\.(mp4|mkv)$": r"/\d+-capture\.jpg$",
}
"""For the end of a recording's path: the paths beside it in which its recorder repeats it."""
_VIDEO_START = re.compile(
    rb"....(ftyp(?!M4A|hei|avif|mif1|crx)|moov|moof|styp)|\x1a\x45\xdf\xa3|RIFF....AVI |FLV\x01|"
    rb"\x30\x26\xb2\x75|\0\0\x01\xba|\0?\0\0\x01[\x09\x27\x40\x46\x67]|DHAV|DAHUA|IMKH|HXV[ST]|"
    rb"(....)?G.{187}(....)?G.{187}(....)?G",
    re.S,
)
_NO_VIDEO = re.compile(r"text/|image/|audio/|application/(json|xml|pdf|zip)")
_TRIED = 20
"""If none of the largest so many files with a suffix holds video, the others are not opened."""


def sorted_out(root: str, files: dict[str, Stat]) -> dict[str, str]:
    """Each file's kind: `video`, `image`, or the words for why it is passed over."""
    kinds = dict(_kinds(root, files))
    footage = [url for url, kind in kinds.items() if kind in ("video", "image")]
    exports = [url for url in footage if _EXPORT.fullmatch(url, url.rfind("/") + 1)]
    return kinds | dict.fromkeys(exports if len(exports) < len(footage) else (), "exports")


def _kinds(root: str, files: dict[str, Stat]) -> Iterator[tuple[str, str]]:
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
            kind = "previews" if _PREVIEWS.search(below) else "video"
        else:
            kind = "other files"
        yield url, kind


def recorders_extras(kinds: dict[str, str]) -> Iterator[str]:
    """The snapshots and clips that a recorder has made of recordings which are there too."""
    one_a_folder = {url.rpartition("/")[0]: url for url, kind in kinds.items() if kind == "video"}
    for recording, extra in _EXTRAS.items():
        matches = filter(None, map(re.compile(recording).search, one_a_folder.values()))
        if roots := {match.string[: match.start()] for match in matches}:
            beside = re.compile(extra)
            for url in (url for url, kind in kinds.items() if kind in ("video", "image")):
                if any(url[: match.start()] in roots for match in beside.finditer(url)):
                    yield url


def _may_be_video(name: str) -> bool:
    """A file that is named outright is tried whatever its suffix, unless that is a known one."""
    kind = mimetypes.guess_type(name)[0] or "video/"
    unknown = kind.startswith("video/") or kind == "application/octet-stream"
    return unknown and names.suffix(name) not in _CLUTTER and not name.startswith(".")


def holding_video(files: dict[str, Stat]) -> Iterator[str]:
    """Those of some files that hold video, by their suffix or else by their first bytes."""
    by_suffix = defaultdict(list)
    for url, stat in files.items():
        name = url.rpartition("/")[2]
        if stat.size and not name.startswith("._"):
            suffix = names.suffix(name)  # Numbers, as of rotated logs, count as one suffix.
            by_suffix["" if suffix.isdigit() and suffix not in VIDEOS else suffix].append(url)
    for suffix, urls in by_suffix.items():
        if suffix in VIDEOS or suffix in _UNREAD_VIDEOS:
            yield from urls
        elif not _NO_VIDEO.match(mimetypes.types_map.get(f".{suffix}", "")):
            urls.sort(key=lambda url: -files[url].size)
            if largest := list(_starting_as_video(urls[:_TRIED])):
                yield from [*largest, *_starting_as_video(urls[_TRIED:])]


def _starting_as_video(urls: Iterable[str]) -> Iterator[str]:
    for url in urls:
        with suppress(OSError):
            if _VIDEO_START.match(locate(url).read_range(0, 400)):
                yield url
