"""Reading a store."""

from collections.abc import Iterator
from functools import cached_property

from bgdask.errors import UsageError
from bgdask.io.files.location import Location, locate
from bgdask.io.footage.recording import Recording
from bgdask.io.store import paths
from bgdask.io.store.camera import StoredCamera
from bgdask.io.store.schema.recordings import RECORDING
from bgdask.io.store.state import State
from bgdask.io.store.status import RecordingState, recording_states
from bgdask.io.store.transaction import read_document
from bgdask.settings import AnyPath, Settings


class Store:
    def __init__(self, root: Location, state: State) -> None:
        self.root, self.state = root, state

    @classmethod
    def open(cls, where: AnyPath | Location) -> "Store":
        root = locate(where)
        return cls(root, State.read(root))

    @property
    def settings(self) -> Settings:
        return self.state.recipe.settings

    @cached_property
    def cameras(self) -> dict[str, StoredCamera]:
        return {camera.name: camera for camera in self.each_camera()}

    def each_camera(self) -> Iterator[StoredCamera]:
        """The cameras, read afresh, with only one in memory at a time."""
        return (StoredCamera(self.root, self.state, name) for name in sorted(self.state.groups))

    def camera(self, name: str) -> StoredCamera:
        if name not in self.cameras:
            raise UsageError(f"no camera is named {name!r}; there are: {', '.join(self.cameras)}")
        return self.cameras[name]

    def unusable(self) -> list[Recording]:
        """The files that gave no rows."""
        return [RECORDING.load(found) for found in read_document(self.root, paths.UNUSABLE)]

    def recordings(self) -> list[RecordingState]:
        return recording_states(self.each_camera(), self.unusable())
