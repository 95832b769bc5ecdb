"""The store: a Zarr v3 hierarchy that holds a job's results and its progress."""

from bgdask.io.store.camera import Hole, StoredCamera
from bgdask.io.store.reader import Store
from bgdask.io.store.records import Span
from bgdask.io.store.status import RecordingState

__all__ = ["Hole", "RecordingState", "Span", "Store", "StoredCamera"]
