"""A camera's frames, as pictures to encode."""

import av
import numpy as np

from bgdask.io.footage import Frame


def blank(shape: tuple[int, int]) -> Frame:
    """Plain grey, to stand for a frame that is lost."""
    chroma = np.full([(side + 1) // 2 for side in shape], 128, np.uint8)
    return Frame(np.full(shape, 128, np.uint8), chroma, chroma)


def as_picture(frame: Frame) -> av.VideoFrame:
    """Odd sides grow by a pixel, as encoders demand."""
    luma = np.pad(frame.y, [(0, side % 2) for side in frame.y.shape], "edge")
    planes = np.concatenate([plane.ravel() for plane in (luma, frame.u, frame.v)])
    return av.VideoFrame.from_ndarray(planes.reshape(-1, luma.shape[1]), format="yuv420p")
