"""Follow a span frame by frame: pose each frame, and cut where the light or the view changes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from bgdask.io.footage.frames import Footage
from bgdask.io.footage.window import WINDOW, RollingWindow, packed
from bgdask.kernels.forms import POSE
from bgdask.kernels.lanes import Array
from bgdask.models.aligner import Aligner, Fit, amplified
from bgdask.models.background import Background
from bgdask.models.samples import Anchor
from bgdask.tasks import Parallel, Task

_SETTLING_SECONDS = 0.5
_FREE_CUTS, _ROWS_A_CUT = 6, 750
_GAIN_LIMIT = 2
"""Beyond this ratio, clipping and noise differ too much from the model's for a gain to do."""


@dataclass
class SceneCutDetector:
    """The passages of a span: runs of frames in one chunk of the window and under one model."""

    footage: Footage
    rows: range
    end: int
    """The row at which the margin after the span ends."""
    period: float
    """Seconds from one frame to the next."""
    window: RollingWindow
    background: Background
    refit: Callable[[Anchor, float], None]
    """Fits `background` to the scene that an anchor shows, which starts at the given time."""
    parallel: Parallel

    def __post_init__(self) -> None:
        self.poses = np.zeros(len(self.rows), POSE)
        self._settling = int(np.clip(round(_SETTLING_SECONDS / self.period), 1, WINDOW // 2))
        self._aligner: Aligner | None = None
        self._fit: tuple[int, Fit] | None = None
        self._cuts = self._next_try = self._failed_tries = 0

    def follow(self) -> Iterator[slice]:
        """Find the poses and the cuts."""
        at = 0
        while at < len(self.rows):
            part = self._rest_of_chunk(at)
            self._decode_to(at)
            self._pose(at)
            present = self.window.present[part]
            cuts: Iterator[Any] = iter(at + np.flatnonzero(present))
            if self._aligner and self._fit:
                fit, aligner = self._fit[1], self._aligner
                fit.poses["cut"] = self.poses["cut"][part]
                self.poses[part][present] = amplified(fit.poses[present], self.background.boost)
                strange = at + np.flatnonzero(present & self._is_strange(fit))
                cuts = (i for i in strange.tolist() if self._is_cut(aligner, i))
            cut = int(next(cuts, part.stop))
            if cut > at:
                yield slice(at, cut)
            if cut < part.stop:
                self._start_scene(cut)
                self._aligner, self._fit = self.background.aligner(), None
            at = cut

    def ahead_of(self, part: slice) -> list[Task]:
        """What may run beside work on a passage: decoding the next but one, and posing the next."""
        posing = [partial(self._pose, part.stop)] if part.stop < self.window.decoded else []
        return [*self.window.decoding(part.stop + WINDOW), *posing]

    def replay(self, poses: Array) -> Iterator[slice]:
        """Go by the poses and cuts that an earlier run found."""
        self.poses[:], at = poses, 0
        while at < len(self.rows):
            if poses["cut"][at]:
                self._start_scene(at)
            part = self._rest_of_chunk(at)
            cuts = at + 1 + np.flatnonzero(poses["cut"][at + 1 : part.stop])
            part = slice(at, int(min(cuts, default=part.stop)))
            self._decode_to(at)
            self.poses["slack"][part] *= self.window.present[part]
            yield part
            at = part.stop

    def _decode_to(self, at: int) -> None:
        if tasks := self.window.decoding(at):
            self.parallel(tasks)

    def _pose(self, at: int) -> None:
        if self._aligner and not (self._fit and self._fit[0] == at):
            self._fit = at, self._aligner.fit(self.window[self._rest_of_chunk(at)])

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

    def _start_scene(self, at: int) -> None:
        """Fit a new model to the footage that looks as it does once a change has settled."""
        settled = at + (self._wait(at) if self._cuts else 0)
        self.poses["cut"][at], self._cuts = True, self._cuts + 1
        if (frame := self._whole_frame(settled)) is not None:
            anchor = Anchor(self.rows.start + settled, frame)
            self.refit(anchor, self.footage.seconds[self.rows[at]])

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
        if self.window.box is None:
            self._decode_to(at)
            return self.window[at : at + 1][0] if self.window.present[at] else None
        (frame,) = self.footage.read(np.array([self.rows[at]]))
        return frame and packed(frame)
