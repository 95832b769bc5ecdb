"""The obvious script: PyAV, MOG2, a median and a closing, and masks to Zarr, a process to a file.

python benchmarks/mog2.py OUT VIDEO...      (with "-" for OUT, the files are only decoded)
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import av

CHUNK = 16


def decode(stream: av.VideoStream):
    stream.thread_count = 1
    return stream.container.decode(stream)


def decode_only(video: str) -> None:
    with av.open(video) as file:
        for _ in decode(file.streams.video[0]):
            pass


def subtract(video: str) -> None:
    import cv2
    import numpy as np
    import zarr

    cv2.setNumThreads(1)
    model, square = cv2.createBackgroundSubtractorMOG2(), np.ones((7, 7), np.uint8)
    converter = av.video.reformatter.VideoReformatter()
    with av.open(video) as file:
        stream = file.streams.video[0]
        chunk = np.empty((CHUNK, stream.height, stream.width), np.uint8)
        masks = zarr.create_array(
            Path(sys.argv[1], Path(video).stem),
            shape=(stream.frames, *chunk.shape[1:]),
            chunks=chunk.shape,
            dtype=np.uint8,
            compressors=zarr.codecs.ZstdCodec(level=1),
        )
        for number, frame in enumerate(decode(stream)):
            picture = converter.reformat(frame, format="bgr24", threads=1).to_ndarray()
            mask = cv2.threshold(model.apply(picture), 254, 1, cv2.THRESH_BINARY)[1]
            row = number % CHUNK
            cv2.morphologyEx(cv2.medianBlur(mask, 5), cv2.MORPH_CLOSE, square, chunk[row])
            if row == CHUNK - 1 or number == stream.frames - 1:
                masks[number - row : number + 1] = chunk[: row + 1]


if __name__ == "__main__":
    with ProcessPoolExecutor(2) as pool:
        list(pool.map(decode_only if sys.argv[1] == "-" else subtract, sys.argv[2:]))
