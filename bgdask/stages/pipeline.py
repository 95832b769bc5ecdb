"""The stages, in order.

Their code is imported when it is first called, as Numba is slow to load.
"""

from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name
from typing import Any

from bgdask.io.archive.spans import Margins, margins
from bgdask.io.store import variables
from bgdask.io.store.arrays import StoredArray
from bgdask.io.store.records import MASKS, OBJECTS
from bgdask.io.store.state import State
from bgdask.settings import Settings
from bgdask.stages.stage import Stage

TRACKING_SECONDS = 30
"""An object is followed, and judged, from this long before its span until this long after."""


def _call(name: str, *arguments: Any) -> Any:
    return resolve_name(f"bgdask.stages.{name}")(*arguments)


def _later(name: str) -> Callable[..., Any]:
    return partial(_call, name)


def warm_up() -> None:
    """Compile the kernels, or load them from this node's cache."""
    _call("masks.subtract:warm_up")


def sample_margins(state: State) -> Margins:
    """The widest that any of a store's recipes needs."""
    before, after = zip(*(margins(r.settings) for r in state.recipes.values()), strict=True)
    return max(before), max(after)


STAGES = {
    MASKS: Stage(
        MASKS,
        version=1,
        process=_later("masks.span:process"),
        margins=sample_margins,
        variables=lambda shape, settings: variables.of_masks(shape, settings.keep_frames),
        working_bytes=_later("masks.subtract:working_bytes"),
    ),
    OBJECTS: Stage(
        OBJECTS,
        version=2,
        process=_later("objects.span:process"),
        reads=MASKS,
        margins=lambda _: (TRACKING_SECONDS, TRACKING_SECONDS),
    ),
}


def arrays_of(settings: Settings, shape: tuple[int, int]) -> list[StoredArray]:
    """All that a camera is to have."""
    return [array for stage in STAGES.values() for array in stage.variables(shape, settings)]
