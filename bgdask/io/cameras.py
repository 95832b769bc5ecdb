"""Group clips into cameras: by size and view, helped by names and folders."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from bgdask.errors import UsageError
from bgdask.io import limits, names, view
from bgdask.io.clock import without_dates
from bgdask.io.recording import Clip, ClipKey
from bgdask.settings import Archive

_ALIKE = 0.5
"""Views at least this alike are one camera."""
_ALIKE_IN_FAMILY = 0.35
"""Enough for files that are named alike too."""
_KNOWN_LOOK = 0.75
"""A camera keeps each look that is less like its others than this: dawn, night, snow."""
_MAX_LOOKS = 64
_PLAIN_WORDS = re.compile(
    r"(in|input|img|image|frame|clip|part|seg|segment|rec|record|recording|vid|video|file|out|"
    r"output|chunk|footage|capture|snapshot|dcim|media|dav|mp4|[^a-z]*)s?",
    re.I | re.A,
)


@dataclass(eq=False)
class _Camera:
    shape: tuple[int, int]
    name: str | None = None
    label: int | None = None
    clips: list[Clip] = field(default_factory=list)
    families: set[str] = field(default_factory=set)
    looks: int = 0

    def admits(self, label: int | None) -> bool:
        return label is None or self.label in (None, label)


def group(
    clips: Iterable[Clip], settings: Archive, known: Mapping[ClipKey, str] | None = None
) -> dict[ClipKey, str]:
    """The name of each clip's camera. Those in `known` keep theirs."""
    clips, known = list(clips), known or {}
    if all(clip.key in known for clip in clips):
        return {clip.key: known[clip.key] for clip in clips}
    clips.sort(key=lambda clip: (names.natural(clip.source), clip.first))
    named: dict[str, _Camera] = {}
    by_size: dict[tuple[int, int], list[tuple[Clip, _Camera | None]]] = defaultdict(list)
    for clip in sorted(clips, key=lambda clip: clip.key not in known):
        name = known.get(clip.key) or _by_pattern(clip, settings.camera_pattern, named)
        camera = named.setdefault(name, _Camera(clip.shape, name)) if name else None
        by_size[clip.shape].append((clip, camera))
    cameras = [camera for size in sorted(by_size) for camera in _Sorter().sort(by_size[size])]
    taken = {name.casefold() for name in (*named, *known.values())}
    for camera in sorted(cameras, key=lambda camera: names.natural(camera.clips[0].source)):
        if camera.name is None:
            camera.name = next(name for name in _names(camera) if name.casefold() not in taken)
            taken.add(camera.name.casefold())
    return {clip.key: camera.name or "" for camera in cameras for clip in camera.clips}


def _by_pattern(clip: Clip, pattern: str | None, named: dict[str, _Camera]) -> str | None:
    match = re.search(pattern, clip.source) if pattern else None
    if not match:
        return None
    name = valid_name("-".join(filter(None, match.groups())) or match[0])
    # Some file systems cannot tell names apart by their letter case.
    name = name if name in named else next((n for n in named if n.lower() == name.lower()), name)
    if name in named and named[name].shape != clip.shape:
        return f"{name}-{clip.shape[1]}x{clip.shape[0]}"
    return name


class _Sorter:
    """Links clips of one size through a few looks of each camera, so the cost stays linear."""

    def __init__(self) -> None:
        self.cameras: list[_Camera] = []
        self.owners: list[_Camera] = []
        self.looks = np.zeros((64, 2 * view.CELLS[0] * view.CELLS[1]), np.float32)

    def sort(self, clips: list[tuple[Clip, _Camera | None]]) -> list[_Camera]:
        self.cameras = list({id(camera): camera for _, camera in clips if camera}.values())
        seeing = [(clip, camera) for clip, camera in clips if clip.view]
        seeing.sort(key=lambda pair: pair[1] is None)
        for start in range(0, len(seeing), 256):
            batch = seeing[start : start + 256]
            looks = view.vectors([clip.view for clip, _ in batch])
            for (clip, camera), look in zip(batch, looks, strict=True):
                self._place(clip, camera, look)
        self._place_blank([(clip, camera) for clip, camera in clips if not clip.view])
        return self.cameras

    def _place(self, clip: Clip, camera: _Camera | None, look: np.ndarray) -> None:
        family, label = names.family(clip.source), _label(clip)
        likeness = self.looks[: len(self.owners)] @ look
        near = np.flatnonzero(likeness > _ALIKE_IN_FAMILY)
        best: dict[_Camera, float] = {}
        for index in near[np.argsort(-likeness[near], kind="stable")].tolist():
            best.setdefault(self.owners[index], likeness[index])
        if camera is None:
            matches = [
                each
                for each, alike in best.items()
                if each.admits(label) and (alike > _ALIKE or family in each.families)
            ]
            camera = matches[0] if matches else self._new(clip)
            camera.label = camera.label if label is None else label
            for other in matches[1:]:
                camera = self._merge(camera, other) if best[other] > _ALIKE else camera
        _add(camera, clip, family, label)
        if best.get(camera, 0) < _KNOWN_LOOK and camera.looks < _MAX_LOOKS:
            if len(self.owners) == len(self.looks):
                self.looks = np.concatenate([self.looks, np.zeros_like(self.looks)])
            self.looks[len(self.owners)] = look
            self.owners.append(camera)
            camera.looks += 1

    def _place_blank(self, clips: list[tuple[Clip, _Camera | None]]) -> None:
        """A dark or featureless clip goes by its name alone."""
        for clip, camera in sorted(clips, key=lambda pair: pair[1] is None):
            family, label = names.family(clip.source), _label(clip)
            kin = (each for each in self.cameras if family in each.families and each.admits(label))
            _add(camera or next(kin, None) or self._new(clip), clip, family, label)

    def _new(self, clip: Clip) -> _Camera:
        if len(self.cameras) >= limits.MAX_CAMERAS:
            raise UsageError(
                f"the footage shows over {limits.MAX_CAMERAS:,} different views; "
                "if the cameras are fewer, name them with --camera-pattern"
            )
        self.cameras.append(_Camera(clip.shape))
        return self.cameras[-1]

    def _merge(self, one: _Camera, other: _Camera) -> _Camera:
        """Join two cameras that a clip resembles both of, as dusk does day and night."""
        if (one.name and other.name) or not one.admits(other.label):
            return one
        if other.name:
            one, other = other, one
        one.clips += other.clips
        one.families |= other.families
        one.label = other.label if one.label is None else one.label
        self.owners = [one if owner is other else owner for owner in self.owners]
        self.cameras.remove(other)
        return one


def _label(clip: Clip) -> int | None:
    found = names.label(clip.source)
    return found[1] if found else None


def _add(camera: _Camera, clip: Clip, family: str, label: int | None) -> None:
    camera.clips.append(clip)
    camera.families.add(family)
    camera.label = label if camera.label is None else camera.label


def _names(camera: _Camera) -> Iterator[str]:
    """Names for a camera, best first, from the parts of its path that all its files would have."""
    clip = min(camera.clips, key=lambda clip: (len(clip.source), names.natural(clip.source)))
    path = clip.source if clip.images and "*" not in clip.source else names.stem(clip.source)
    *folders, last = (part.replace("*", " ") for part in without_dates(path).split("/"))
    label = names.label(last)
    plain = label[0] if label else re.sub(r"(?<![^\W_])[0-9]+|[0-9]{2,}", " ", last)
    words = [word for part in (*folders, plain) if (word := _telling(part))] or ["camera"]
    yield words[-1]
    height, width = camera.shape
    if clip.first:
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
    return "-".join(words).strip("_-")[:48] or "camera"
