"""Reading a store."""

import json
from functools import cached_property
from typing import Any

from bgdask.errors import BgdaskError, UsageError
from bgdask.io.archive.names import camera_named
from bgdask.io.files.location import Location, locate
from bgdask.io.footage.recording import Recording
from bgdask.io.store import paths
from bgdask.io.store.bookkeeping import Bookkeeping, Lost
from bgdask.io.store.camera import StoredCamera
from bgdask.io.store.format1 import Format1
from bgdask.io.store.pruned import PRUNED, Pruned
from bgdask.io.store.schema.recordings import RECORDING
from bgdask.io.store.schema.state import STATE
from bgdask.io.store.state import FORMAT_VERSION, State
from bgdask.io.store.status import RecordingState, recording_states
from bgdask.settings import AnyPath, Settings


class Store:
    def __init__(self, root: Location, state: State) -> None:
        self.root, self.state = root, state
        self.books = Format1(root, state) if state.format_version == 1 else Bookkeeping(root)
        self._opened: dict[str, StoredCamera] = {}

    @classmethod
    def open(cls, where: AnyPath | Location) -> "Store":
        root = locate(where)
        return cls(root, read_state(root))

    @property
    def settings(self) -> Settings:
        return self.state.recipe.settings

    @cached_property
    def broken(self) -> dict[str, str]:
        """The cameras whose index is lost, each with the cause and the remedy."""
        found = {}
        for name in sorted(self.state.groups):
            try:
                self.camera(name)
            except Lost as error:
                found[name] = str(error)
        return found

    @property
    def cameras(self) -> dict[str, StoredCamera]:
        """All but the broken."""
        return {
            name: self.camera(name)
            for name in sorted(self.state.groups.keys() - self.broken.keys())
        }

    @property
    def titles(self) -> dict[str, str]:
        """Each camera's name as it is shown, by that of its group."""
        return {name: group.title or name for name, group in self.state.groups.items()}

    def camera(self, name: str) -> StoredCamera:
        """By either of its names."""
        name = name if name in self.state.groups else camera_named(name, self.titles)
        if name not in self._opened:
            try:
                camera = StoredCamera(self.books, self.state, name)
                camera.index.check()
            except Lost as error:
                raise Lost(
                    f"camera {name} cannot be used, as {error}; restore {paths.camera(name)} from a"
                    f" backup, or remove the camera with `bgdask prune --camera {name} --retire`"
                    " and run its footage again. Its masks still open in xarray"
                ) from None
            self._opened[name] = camera
        return self._opened[name]

    @property
    def has_history(self) -> bool:
        """Whether it has ever held a frame. Until then, its settings may still change."""
        return bool(self.state.groups or self.pruned().cameras)

    def unusable(self) -> list[Recording]:
        """The files that gave no rows."""
        return list(map(RECORDING.load, self.document(paths.UNUSABLE)))

    def pruned(self) -> Pruned:
        found: Pruned = PRUNED.load(self.document(paths.PRUNED))
        return found

    def document(self, key: str) -> Any:
        try:
            return self.books.document(key)
        except Lost as error:
            raise Lost(f"{error}; `bgdask verify` starts them afresh") from None

    def recordings(self) -> list[RecordingState]:
        return recording_states(self.cameras.values(), self.unusable())


def read_state(root: Location) -> State:
    books = Bookkeeping(root)
    if not books.has(paths.STATE):
        check_stated_format(root)
        raise UsageError(f"{root} is not a bgdask store")
    _check_version(root, _stated_attributes(root).get("format_version"))
    try:
        found = books.document(paths.STATE)
    except Lost as error:
        raise Lost(f"{error}; restore one from a backup. The masks still open in xarray") from None
    _check_version(root, found["format_version"])
    state: State = STATE.load(found)
    return state


def check_stated_format(root: Location) -> None:
    """Explain a folder that says it is a store, and has no state that we know."""
    attributes = _stated_attributes(root)
    _check_version(root, attributes.get("format_version"))
    if attributes.get("format") == "bgdask" and not (root / paths.JOURNAL).is_file():
        raise BgdaskError(
            f"{root} lacks its hidden folder {paths.OWN}/, or the state in it; copy the store again"
            " with its hidden files, as `rsync -a` does. Its masks still open in xarray"
        )


def _stated_attributes(root: Location) -> dict[str, Any]:
    """Every later format will keep its version in the root's attributes."""
    try:
        return dict(json.loads((root / "zarr.json").read_bytes())["attributes"])
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return {}


def _check_version(root: Location, version: Any) -> None:
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise UsageError(
            f"{root} has the newer format version {version}, and this bgdask knows"
            f" version {FORMAT_VERSION}; upgrade bgdask"
        )
