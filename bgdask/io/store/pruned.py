"""What has been pruned, so that footage of it that still exists is not taken up again."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from bgdask.io.archive.names import view_of
from bgdask.io.archive.series import images_of
from bgdask.io.footage.recording import Segment
from bgdask.io.store.schema.fields import FLAG, INTEGER, TEXT, map_of, optional, record
from bgdask.io.store.schema.recordings import SEGMENT


class Horizon(NamedTuple):
    """It outlasts its camera."""

    since: int
    before: int
    """Frames of the camera between these times are left out. Both are 0 without a clock."""
    retired: bool
    """No more footage is expected."""
    sample: Segment
    """By whose name and view other footage of the camera is known."""


class Tombstone(NamedTuple):
    fingerprint: str
    digest: int | None
    """Only of footage without a clock, which no horizon keeps out if it is moved."""
    images: dict[str, int]
    """The fingerprint of each of a folder's images that was pruned."""


@dataclass
class Pruned:
    cameras: dict[str, Horizon] = field(default_factory=dict)
    files: dict[str, Tombstone] = field(default_factory=dict)
    """By source. They save reading a file again, and go once it has."""

    def period(self, camera: str) -> range:
        """In nanoseconds. A view's cameras share theirs, as its footage may go to any of them."""
        own = [
            h
            for name, h in self.cameras.items()
            if h.before and (name == camera or (view_of(name) == view_of(camera) and not h.retired))
        ]
        return range(min(h.since for h in own), max(h.before for h in own)) if own else range(0)

    def bury(self, segment: Segment, clocked: bool, rows: slice = slice(None)) -> None:
        images = self.files[segment.source].images if segment.source in self.files else {}
        if segment.images:
            images |= {image.name: image.fingerprint for image in images_of(segment)[rows]}
        digest = None if clocked else segment.digest
        self.files[segment.source] = Tombstone(segment.fingerprint, digest, images)


def sample_of(segment: Segment) -> Segment:
    return replace(
        segment, table=b"", gaps=(), image_fingerprints=b"", image_digests=b"", images=b""
    )


PRUNED = record(
    Pruned,
    cameras=map_of(record(Horizon, since=INTEGER, before=INTEGER, retired=FLAG, sample=SEGMENT)),
    files=map_of(
        record(Tombstone, fingerprint=TEXT, digest=optional(INTEGER), images=map_of(INTEGER))
    ),
)
