"""The frames of a segment, whatever kind of file holds them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

import av
import numpy as np
from numpy.typing import NDArray

from bgdask.io.archive.discover import fingerprint
from bgdask.io.archive.images import decode_images
from bgdask.io.files.location import locate
from bgdask.io.footage.deep import Sample, Scale, sample, sampled_rows, scale_of
from bgdask.io.footage.frames import Frame
from bgdask.io.footage.pictures import shown
from bgdask.io.footage.recording import Segment, Unusable
from bgdask.io.footage.video.decode import Decoded, Show, Shown, decode_rows


def frames_of(
    segment: Segment, rows: NDArray[np.int64], scale: Scale | None
) -> Iterator[Decoded[Frame]]:
    """One result for each of a segment's ascending `rows`. A deep segment needs a `scale`."""
    return _decode(segment, rows, partial(shown, orientation=segment.orientation, scale=scale))


def scale_for(parts: Sequence[tuple[Segment, range]]) -> Scale:
    """The scale of the deep pixels in some rows of some segments, from those that can be read."""
    wanted, first = sampled_rows(range(sum(len(rows) for _, rows in parts))), 0
    samples: list[Sample] = []
    for segment, rows in parts:
        own = wanted[(first <= wanted) & (wanted < first + len(rows))] - first + rows.start
        first += len(rows)
        with suppress(Unusable, OSError, av.FFmpegError):
            if len(own):
                samples += [each for each, _ in _decode(segment, own, sample) if each]
    return scale_of(samples)


def _decode(
    segment: Segment, rows: NDArray[np.int64], show: Show[Shown]
) -> Iterator[Decoded[Shown]]:
    if segment.images:
        return decode_images(segment, rows, show)
    if fingerprint(locate(segment.source).stat()) != segment.fingerprint:
        raise Unusable("the file has changed since it was indexed")
    return decode_rows(segment, rows, show)
