"""What a store holds, as a run looks it up, and the edits that the run is making to it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import NamedTuple

from bgdask.io.archive import names
from bgdask.io.archive.placed import PlacedSegment
from bgdask.io.files.location import locate
from bgdask.io.footage.recording import Source
from bgdask.io.store import Store
from bgdask.io.store.bookkeeping import Bookkeeping
from bgdask.io.store.days import File
from bgdask.io.store.edit import IndexEdit
from bgdask.io.store.index import NO_DAYS, RecordingIndex
from bgdask.io.store.pruned import Pruned


class Entry(NamedTuple):
    camera: str
    day: int
    file: File


class Held(NamedTuple):
    """A stored segment."""

    edit: IndexEdit
    placed: PlacedSegment
    """Any one of its placements."""

    def update(self, change: Callable[[PlacedSegment], PlacedSegment]) -> None:
        self.edit.update(self.placed.row, change)


class Holdings:
    def __init__(self, store: Store | None) -> None:
        self.store, self.cameras = store, store.cameras if store else {}
        self.pruned = store.pruned() if store else Pruned()
        self.edits: dict[str, IndexEdit] = {}
        self._entries = [
            Entry(name, day, file)
            for name, camera in self.cameras.items()
            for day, catalog in enumerate(camera.index.catalogs)
            for file in catalog.files
        ]

    def unseen(self, sources: Iterable[Source]) -> list[Source]:
        """Those that are not as they were when they were indexed. No file is read."""
        files = [(entry.file.source, entry.file.fingerprint) for entry in self._entries]
        files += [
            (source, tombstone.fingerprint) for source, tombstone in self.pruned.files.items()
        ]
        # After the slash, a folder's fingerprint names the images of just one segment.
        seen = {(source, fingerprint.partition("/")[0]) for source, fingerprint in files}
        return [s for s in sources if (s.url, s.fingerprint.partition("/")[0]) not in seen]

    def edit(self, camera: str) -> IndexEdit:
        if camera not in self.edits:
            if camera in self.cameras:
                self.edits[camera] = IndexEdit(self.cameras[camera].index)
            else:  # An index without days reads nothing, wherever it is.
                books = self.store.books if self.store else Bookkeeping(locate("/"))
                self.edits[camera] = IndexEdit(RecordingIndex(books, camera, NO_DAYS))
        return self.edits[camera]

    @cached_property
    def pruned_images(self) -> set[tuple[str, int]]:
        """The name and fingerprint of each, which stay the same if its folder is moved."""
        return {image for each in self.pruned.files.values() for image in each.images.items()}

    @cached_property
    def by_source(self) -> dict[Hashable, list[Entry]]:
        return self._by(lambda file: [file.source])

    @cached_property
    def by_checksum(self) -> dict[Hashable, list[Entry]]:
        """By digest and by clue."""
        return self._by(lambda file: {file.digest, file.clue})

    @cached_property
    def by_stem(self) -> dict[Hashable, list[Entry]]:
        return self._by(lambda file: [stem_of(file.source)])

    def _by(self, keys: Callable[[File], Iterable[Hashable]]) -> dict[Hashable, list[Entry]]:
        found = defaultdict(list)
        for entry in self._entries:
            for key in keys(entry.file):
                found[key].append(entry)
        return found

    def held(self, entries: Iterable[Entry]) -> list[Held]:
        """The segments of these files, each once, with the edits made so far."""
        found: dict[object, Held] = {}
        for camera, day, file in (entry for entry in entries if entry.file.row >= 0):
            edit = self.edit(camera)
            edit.reach(day, day)
            placed = edit.at(edit.index.first_rows[day] + file.row)
            found.setdefault((camera, placed.segment.key), Held(edit, placed))
        return list(found.values())


def stem_of(source: str) -> str:
    return names.stem(source.rpartition("/")[2])
