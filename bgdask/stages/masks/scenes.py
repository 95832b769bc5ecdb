"""Follow a span frame by frame: pose each frame, and cut where the light or the view changes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bgdask.io.footage.chunks import Chunk, FrameArray, packed, whole_picture
from bgdask.io.footage.frames import Footage
from bgdask.io.footage.window import WINDOW
from bgdask.kernels.forms import POSE, mark_lost
from bgdask.kernels.lanes import Array
from bgdask.models.aligner import Aligner, Fit, amplified
from bgdask.models.background import Background
from bgdask.models.samples import Anchor
from bgdask.tasks import Parallel, Task

_SETTLING_SECONDS = 0.5
_FREE_CUTS, _ROWS_A_CUT = 6, 750
_GAIN_LIMIT = 2
"""Beyond this ratio, clipping and noise differ too much from the model's for a gain to do."""


class Passage(NamedTuple):
    """A run of frames in one chunk and under one model. It may be empty."""

    part: slice
    """Counted from the span's first row."""
    ends_at_cut: bool


@dataclass
class SceneCutDetector:
    """Divides a span into passages, and fills in `poses` as it goes.

    Ask for the passages in order. After one that ends at a cut, call `start_scene`, fit a model to
    the anchor that it gives, and pass that model to `expect`.
    """

    footage: Footage
    rows: range
    end: int
    """The row at which the margin after the span ends."""
    period: float
    """Seconds from one frame to the next."""
    frames: FrameArray
    parallel: Parallel
    known: NDArray[np.void] | None
    """The poses and cuts that an earlier run found, which are then not looked for again."""

    def __post_init__(self) -> None:
        self.poses = np.zeros(len(self.rows), POSE)
        self.poses["lost"] = True
        self._ready = 0
        self._settling = int(np.clip(round(_SETTLING_SECONDS / self.period), 1, WINDOW // 2))
        self._aligner: Aligner | None = None
        self._boost = 1.0
        self._fit: tuple[int, Fit] | None = None
        self._cuts = self._next_try = self._failed_tries = 0

    def passage(self, at: int) -> Passage:
        """The frames from `at` up to the next cut or the end of their chunk."""
        part = self._rest_of_chunk(at)
        self._read_to(at)
        cuts = self._find(part) if self.known is None else self._replay(part, self.known)
        cut = next(cuts, part.stop)
        return Passage(slice(at, cut), cut < part.stop)

    def start_scene(self, at: int) -> Anchor | None:
        """Note a cut. Returns the frame in which the change has settled.

        If that has been lost since an earlier run found the cut, one soon after it stands in.
        """
        settled = at + (self._wait(at) if self._cuts else 0)
        self.poses["cut"][at], self._cuts = True, self._cuts + 1
        row = self.rows.start + settled
        if (frame := self._whole_frame(settled)) is not None:
            return Anchor(row, frame)
        later = np.arange(row + 1, min(row + WINDOW, self.end))
        others = zip(later.tolist(), self.footage.read(later), strict=True)
        return next((Anchor(row, packed(other), True) for row, other in others if other), None)

    def expect(self, background: Background) -> None:
        """Pose the frames from now on against this model, as it is now."""
        if self.known is None:
            self._aligner, self._boost, self._fit = background.aligner(), background.boost, None

    def ahead_of(self, part: slice) -> list[Task]:
        """What may run beside work on a passage: decoding the next but one, and posing the next."""
        posing = [partial(self._pose, part.stop)] if part.stop < self._ready else []
        return [*self._reading_to(part.stop + WINDOW), *posing]

    def _find(self, part: slice) -> Iterator[int]:
        """Pose some frames, and give the cuts among them. The span's first frame is one."""
        self._pose(part.start)
        present = ~self._chunk(part).lost
        if not (self._aligner and self._fit):
            return _places(part, present)
        fit, aligner = self._fit[1], self._aligner
        self._set_poses(part, amplified(fit.poses, self._boost), ~present)
        strange = _places(part, present & self._is_strange(fit))
        return (at for at in strange if self._is_cut(aligner, at))

    def _replay(self, part: slice, known: NDArray[np.void]) -> Iterator[int]:
        """Copy the poses of some frames, and give the cuts among them that are still to make."""
        self._set_poses(part, known[part], known["lost"][part])
        return _places(part, known["cut"][part] & ~self.poses["cut"][part])

    def _set_poses(self, part: slice, poses: NDArray[np.void], lost: NDArray[np.bool_]) -> None:
        cuts = self.poses["cut"][part].copy()
        self.poses[part] = poses
        self.poses["cut"][part] = cuts
        mark_lost(self.poses[part], lost)

    def _reading_to(self, at: int) -> list[Task]:
        self._ready = max(self._ready, self._rest_of_chunk(at).stop)
        return self.frames.read_ahead(self.rows.start + self._ready)

    def _read_to(self, at: int) -> None:
        if tasks := self._reading_to(at):
            self.parallel(tasks)

    def _chunk(self, part: slice) -> Chunk:
        return self.frames.chunk(self.rows[part], whole_picture(self.footage.shape))

    def _pose(self, at: int) -> None:
        if self._aligner and not (self._fit and self._fit[0] == at):
            self._fit = at, self._aligner.fit(self._chunk(self._rest_of_chunk(at)).frames)

    def _rest_of_chunk(self, at: int) -> slice:
        return slice(at, min((at // WINDOW + 1) * WINDOW, len(self.rows)))

    def _is_strange(self, fit: Fit) -> Array:
        gain = fit.poses["gain"]
        return fit.relit | (np.maximum(gain, 1 / gain) > _GAIN_LIMIT)

    def _is_cut(self, aligner: Aligner, at: int) -> bool:
        """Fitting is dear, and so is looking ahead, so a scene that never settles gets less."""
        if at < self._next_try or self._cuts > _FREE_CUTS + at / _ROWS_A_CUT:
            return False
        settles = self._settles(aligner, at)
        self._failed_tries = 0 if settles else self._failed_tries + 1
        self._next_try = at + (2 * self._settling if settles else self._failed_tries // 8)
        return settles

    def _settles(self, aligner: Aligner, at: int) -> bool:
        """Whether the frames after `at` agree with one another, and not with the model."""
        if (wait := self._wait(at)) < self._settling / 4:
            return False
        soon, later = self._whole_frame(at + wait), self._whole_frame(at + 2 * wait)
        if soon is None or later is None:
            return False
        if not self._is_strange(aligner.fit(np.stack([soon, later]))).all():
            return False
        fit = Aligner(soon, self.footage.shape).fit(later[None])
        pose, far = fit.poses[0], 0.03 * max(self.footage.shape)
        pans = max(abs(pose["dy"]), abs(pose["dx"])) > far
        return not (fit.relit[0] or pans) and abs(np.log(pose["gain"])) < 0.1

    def _wait(self, at: int) -> int:
        """The rows that a change gets to settle, which are fewer as the footage ends."""
        return min(self._settling, (self.end - 1 - self.rows[at]) // 2)

    @cached_property
    def _beyond(self) -> list[Array | None]:
        """The frames in which a change near the end of the span settles."""
        rows = np.arange(self.rows.stop, min(self.rows.stop + 2 * self._settling, self.end))
        return [frame and packed(frame) for frame in self.footage.read(rows)]

    def _whole_frame(self, at: int) -> Array | None:
        if at >= len(self.rows):
            return self._beyond[at - len(self.rows)]
        self._read_to(at)
        (frame,), (lost,) = self._chunk(slice(at, at + 1))
        return None if lost else frame


def _places(part: slice, chosen: NDArray[np.bool_]) -> Iterator[int]:
    return iter((part.start + np.flatnonzero(chosen)).tolist())
