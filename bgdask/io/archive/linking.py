"""Link segments of one frame size that show the same view.

A segment is compared with a few looks of each camera, so the cost stays linear.
Views that are plainly alike are linked first. Weaker likeness then counts only between files that
are named alike and were not recorded at the same time.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from bgdask.errors import UsageError
from bgdask.io.archive import names
from bgdask.io.footage import limits, view
from bgdask.io.footage.recording import NS, Segment

_ALIKE = 0.5
_ALIKE_IN_FAMILY = 0.33
_ALIKE_SHAKEN = 0.43
_ALIKE_BY_INFRARED = 0.2
_KNOWN_LOOK = 0.7
"""A camera keeps each look that is less like its others than this: dawn, night, snow."""
_MAX_LOOKS = 64


@dataclass(eq=False)
class Camera:
    """The segments that are known so far to be one camera's."""

    name: str | None = None
    label: int | str | None = None
    """The number in `cam2` or `ch02`, or the camera's folder in a recorder's layout."""
    track: int | None = None
    """Segments of different labels, or of different tracks, are different cameras."""
    segments: list[Segment] = field(default_factory=list)
    families: set[str] = field(default_factory=set)
    looks: list[bytes] = field(default_factory=list)

    @classmethod
    def of(cls, segment: Segment) -> "Camera":
        label, family = names.identity(segment), names.family(segment.source)
        return cls(None, label, segment.track, [segment], {family})

    def admits(self, other: "Camera") -> bool:
        labels_agree = None in (self.label, other.label) or self.label == other.label
        tracks_agree = self.track == other.track
        return (
            labels_agree and tracks_agree and other is not self and not (self.name and other.name)
        )

    def take(self, other: "Camera") -> None:
        self.name = self.name or other.name
        self.label = other.label if self.label is None else self.label
        self.track = other.track
        self.segments += other.segments
        self.families |= other.families
        self.looks += other.looks


def link(segments: list[tuple[Segment, str | None]]) -> list[Camera]:
    """Cameras for segments, each given with its camera's name if that is settled."""
    linker = _Linker()
    segments = sorted(segments, key=lambda pair: pair[1] is None)
    for start in range(0, len(segments), 256):
        batch = segments[start : start + 256]
        vectors = view.vectors([segment.view or bytes(view.LENGTH) for segment, _ in batch])
        for (segment, name), vector in zip(batch, vectors, strict=True):
            linker.add(segment, name, vector)
    linker.join_kin()
    return linker.cameras


class _Linker:
    def __init__(self) -> None:
        self.cameras: list[Camera] = []
        self._named: dict[str, Camera] = {}
        self._by_family: dict[str, dict[Camera, None]] = {}
        # A row, an owner and a signature for each look.
        self._vectors = np.zeros((64, view.LENGTH), np.float32)
        self._owners: list[Camera] = []
        self._looks: list[bytes] = []

    def add(self, segment: Segment, name: str | None, vector: NDArray[np.float32]) -> None:
        lone = Camera.of(segment)
        alike = self._alike(lone, segment.view, vector)
        if name:
            camera = self._named.get(name) or self._named.setdefault(name, self._new(name))
        else:
            camera = next((each for each in alike if each.admits(lone)), None) or self._new(None)
        camera.take(lone)
        for family in lone.families:
            self._by_family.setdefault(family, {})[camera] = None
        if alike.get(camera, 0) < _KNOWN_LOOK and len(camera.looks) < _MAX_LOOKS:
            self._keep(camera, segment.view, vector)
        # A segment that resembles two cameras, as dusk does day and night, shows them to be one.
        if not view.is_bare(segment.view) and segment.view:
            for other in alike:
                if camera.admits(other):
                    self._merge(camera, other)

    def _alike(self, lone: Camera, look: bytes, vector: NDArray[np.float32]) -> dict[Camera, float]:
        """The cameras that plainly show this view, best first, and how alike each is."""
        likeness = self._vectors[: len(self._owners)] @ vector
        near = np.flatnonzero(likeness > _ALIKE)
        alike: dict[Camera, float] = {}
        for index in near[np.argsort(-likeness[near], kind="stable")].tolist():
            owner, seen = self._owners[index], self._looks[index]
            # In bare views, the edges that agree may be those of someone in the same spot.
            bare = view.is_bare(look) and view.is_bare(seen)
            if owner not in alike and (not bare or view.same_colours(look, seen)):
                alike[owner] = 1 if bare else likeness[index]
        if not alike and (not look or view.is_bare(look)):
            for camera in self._kin(lone):
                if any(_bare_twins(look, seen) for seen in camera.looks):
                    alike[camera] = 1
        return alike

    def _kin(self, camera: Camera) -> list[Camera]:
        found = (self._by_family.get(family, {}) for family in sorted(camera.families))
        return list(dict.fromkeys(each for kin in found for each in kin if each is not camera))

    def _keep(self, camera: Camera, look: bytes, vector: NDArray[np.float32]) -> None:
        if len(self._owners) == len(self._vectors):
            self._vectors = np.concatenate([self._vectors, np.zeros_like(self._vectors)])
        self._vectors[len(self._owners)] = vector
        self._owners.append(camera)
        self._looks.append(look)
        camera.looks.append(look)

    def _new(self, name: str | None) -> Camera:
        if name is None and len(self.cameras) >= limits.MAX_CAMERAS:
            raise UsageError(
                f"the footage shows over {limits.MAX_CAMERAS:,} different views; "
                "if the cameras are fewer, name them with --camera-pattern"
            )
        self.cameras.append(Camera(name))
        return self.cameras[-1]

    def _merge(self, camera: Camera, other: Camera) -> None:
        camera.take(other)
        self.cameras.remove(other)
        self._owners = [camera if owner is other else owner for owner in self._owners]
        if camera.name:
            self._named[camera.name] = camera
        for family in other.families:
            del self._by_family[family][other]
            self._by_family[family][camera] = None

    def join_kin(self) -> None:
        for camera in sorted(self.cameras, key=lambda camera: len(camera.segments)):
            kin = [other for other in self._kin(camera) if camera.admits(other)]
            for other in self._resembled(camera, kin) if kin else ():
                if not _at_once(camera, other):
                    self._merge(other, camera)
                    break

    def _resembled(self, camera: Camera, kin: list[Camera]) -> Iterator[Camera]:
        """Those of its kin that may show the same view by another light, or shaken. Best first."""
        own = [index for index, owner in enumerate(self._owners) if owner is camera]
        known = self._vectors[: len(self._owners)]
        grey = np.array([view.is_grey(look) for look in self._looks])
        least = np.where(grey[:, None] == grey[own], _ALIKE_IN_FAMILY, _ALIKE_BY_INFRARED)
        margin = (known @ known[own].T - least).max(axis=1)
        shaken = np.concatenate([view.shaken(known[index]) for index in own[:8]])
        margin = np.maximum(margin, (known @ shaken.T).max(axis=1) - _ALIKE_SHAKEN)
        bare = all(map(view.is_bare, camera.looks))
        night, candidates = all(map(view.is_night, camera.looks)), set(kin)
        for index in np.argsort(-margin, kind="stable").tolist():
            other = self._owners[index]
            by_edges = margin[index] > 0 and not (bare and view.is_bare(self._looks[index]))
            if other in candidates and (by_edges or night or _lone_night(other, kin)):
                candidates.remove(other)
                yield other


def _lone_night(other: Camera, kin: list[Camera]) -> bool:
    return len(kin) == 1 and all(map(view.is_night, other.looks))


def _bare_twins(one: bytes, other: bytes) -> bool:
    if not one or not other:
        return one == other
    return view.is_bare(other) and view.same_colours(one, other)


def _at_once(one: Camera, other: Camera) -> bool:
    """Whether two cameras were recording at the same time, beyond the rounding of clocks."""
    (starts, ends), (other_starts, other_ends) = _stretches(one), _stretches(other)
    begun = np.searchsorted(other_starts, ends - 1.5)
    latest = np.concatenate([[-np.inf], np.maximum.accumulate(other_ends)])[begun]
    return bool((latest > starts + 1.5).any())


def _stretches(camera: Camera) -> NDArray[np.float64]:
    """The start of each segment that has a clock, in order, and its end."""
    clocked = [(c.clock / NS + c.start, c.duration) for c in camera.segments if c.clock is not None]
    return np.array(sorted(clocked)).reshape(-1, 2).cumsum(axis=1).T
