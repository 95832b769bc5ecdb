"""Spoil seeded copies of recordings, read them, and print what was found as lines of JSON.

It runs as a process of its own, under caps on memory and time.
"""

import json
import resource
import sys
from pathlib import Path

import av
import numpy as np

from tests.io.archives import FORMATS, footage_of, index, laid, plainly_decoded, read, same, street

KINDS = ("truncated", "zeroed", "noise", "flipped", "cut out", "header")
FRAMES = 100


def spoil(data, kind, random):
    data = bytearray(data)
    at = int(random.uniform(0.15, 0.85) * len(data))
    size = int(random.uniform(0.01, 0.1) * len(data))
    if kind == "truncated":
        del data[int(random.uniform(0, 0.97) * len(data)) :]
    elif kind == "cut out":
        del data[at : at + size]
    elif kind == "flipped":
        for place in random.integers(len(data), size=8):
            data[place] ^= 1 << random.integers(8)
    elif kind == "header":
        for place in random.integers(-600, 600, size=6):
            data[place] = random.integers(256)
    else:
        data[at : at + size] = bytes(size) if kind == "zeroed" else random.bytes(size)
    return bytes(data)


def examine(path, clean, random):
    [recording] = index(path)
    found = {"state": recording.state, "reason": recording.reason, "reported": True, "stable": True}
    frames, said = [], False
    for shape in {segment.shape for segment in recording.segments}:
        timeline = laid(segment for segment in recording.segments if segment.shape == shape)
        footage = footage_of(timeline, range(len(timeline)))
        own = read(footage)
        rows = np.unique(random.integers(len(own), size=5))
        found["stable"] &= same(read(footage, rows), [own[row] for row in rows])
        found["ordered"] = bool((np.diff(footage.seconds) >= 0).all())
        frames += own
        said |= bool(footage.losses())
    try:
        plain = len(plainly_decoded(path))
    except (av.FFmpegError, IndexError, AttributeError, ValueError):
        plain = 0
    sound = {frame.tobytes() for frame in clean}
    decoded = [frame for frame in frames if frame is not None]
    return found | {
        "reported": said or recording.state != "ok",
        "rows": len(frames),
        "decoded": len(decoded),
        "intact": sum(frame.tobytes() in sound for frame in decoded),
        "plain": plain,
    }


def main(folder, copies):
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
    for number, (name, options) in enumerate(FORMATS.items()):
        path = street(FRAMES / 25, width=96, height=64).save(folder / name, g=12, **options)
        data, clean = path.read_bytes(), plainly_decoded(path)
        for copy in range(copies):
            random, kind = np.random.default_rng([number, copy]), KINDS[copy % len(KINDS)]
            spoilt = path.with_stem(f"{path.stem}_{copy}")
            spoilt.write_bytes(spoil(data, kind, random))
            found = {"name": spoilt.name, "kind": kind} | examine(spoilt, clean, random)
            print(json.dumps(found), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
