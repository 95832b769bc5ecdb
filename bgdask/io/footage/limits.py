"""The limits on input. docs/limits.md lists them."""

from bgdask.io.footage.recording import Unusable

MAX_SIDE = 8192
MAX_PIXELS = MAX_SIDE * (MAX_SIDE + 256)
"""For FFmpeg, which counts the padding of its buffers too."""
MAX_FRAMES = 10_000_000
"""In one recording: over four days at 25 frames a second."""
MAX_SECONDS = 10 * 366 * 86400
MAX_SIZE_CHANGES = 1000
MAX_TRACKS = 64
MAX_HEADER_BYTES = 1 << 18
"""Of the `init.mp4` of a fragmented stream."""
MAX_CAMERAS = 2000
HANG_SECONDS = 60


def check_size(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise Unusable(f"frames of {width}x{height} are over the limit of {MAX_SIDE}x{MAX_SIDE}")


def check_size_changes(changes: int) -> None:
    if changes > MAX_SIZE_CHANGES:
        raise Unusable(f"its frame size changes over {MAX_SIZE_CHANGES:,} times")


def check_tracks(tracks: int) -> None:
    if tracks > MAX_TRACKS:
        raise Unusable(f"its {tracks:,} video tracks are over the limit of {MAX_TRACKS}")


def check_frames(frames: int) -> None:
    if frames > MAX_FRAMES:
        raise Unusable(f"its frame count of {frames:,} is over the limit of {MAX_FRAMES:,}")
