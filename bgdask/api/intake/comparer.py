"""Ask the cluster whether segments hold the same moments."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from bgdask.api.intake.holdings import Holdings
from bgdask.io.archive.layer import Judge, Overlap
from bgdask.io.archive.overlaps import true_lag
from bgdask.io.archive.placed import NEW, is_there
from bgdask.io.store.edit import IndexEdit
from bgdask.runtime.pool import Crashed, Pool
from bgdask.runtime.progress import progress

Result = TypeVar("Result")


class _Case(NamedTuple):
    overlap: Overlap
    masks: tuple[Any, ...] | None
    """The fields of `StoredMasks`, if either segment is stored."""


class Comparer:
    def __init__(self, pool: Pool, holdings: Holdings) -> None:
        self._pool, self._holdings = pool, holdings
        self._lags: dict[object, float | None] = {}
        self._open: dict[object, _Case] = {}

    def settle(self, work: Callable[[], Result]) -> Result:
        """Repeat some work, which changes nothing, until its judges raise no new question."""
        while True:
            result = work()
            if not self._open:
                return result
            with progress("comparing", len(self._open), "overlaps") as bar:
                for case, lag in self._pool.map(_lag, self._open.values(), bar=bar):
                    self._lags[case.overlap.key] = None if isinstance(lag, Crashed) else lag
            self._open.clear()

    def judge(self, edit: IndexEdit) -> Judge:
        def lag_of(overlap: Overlap) -> float | None:
            if overlap.key not in self._lags:
                self._open[overlap.key] = _Case(overlap, self._masks(edit, overlap))
            return self._lags.get(overlap.key)

        return lag_of

    def _masks(self, edit: IndexEdit, overlap: Overlap) -> tuple[Any, ...] | None:
        keys = overlap.one.key, overlap.other.key
        stored = [
            placed for placed in edit.placements if placed.row != NEW and placed.segment.key in keys
        ]
        if not stored:
            return None
        camera = self._holdings.cameras[edit.index.camera]
        recipe = camera.state.recipes[camera.group.recipe or camera.state.current]
        return camera.folder, [p for p in stored if p.segment.key == stored[0].segment.key], recipe


def _lag(case: _Case) -> float | None:
    """By their pictures or else, as another rate or a gone file defeats that, by their masks."""
    overlap, masks = case
    lag = true_lag(overlap) if masks is None or all(map(is_there, overlap[:2])) else None
    if lag is None and masks:
        from bgdask.stages.masks.comparing import StoredMasks, lag_by_masks

        return lag_by_masks(overlap, StoredMasks(*masks))
    return lag
