"""Refuse an MP4 that claims too many frames, before FFmpeg builds an index entry for each."""

import os
import struct
from typing import BinaryIO

from bgdask.io.footage import limits

_NESTING = (b"moov", b"trak", b"mdia", b"minf", b"stbl")
_MAX_BOXES = 200


def check_claims(file: BinaryIO) -> None:
    at, video, end = 0, False, file.seek(0, os.SEEK_END)
    for _ in range(_MAX_BOXES):
        if at > end:
            return
        file.seek(at)
        head = file.read(20)
        if len(head) < 20:
            return
        size, kind, large, last = struct.unpack(">I4sQ4s", head)
        if kind == b"hdlr" and last in (b"vide", b"soun"):
            video = last == b"vide"  # Sound may count each of its samples.
        elif kind == b"stsz" and video:
            limits.check_frames(int.from_bytes(last))
        step = (16 if size == 1 else 8) if kind in _NESTING else (large if size == 1 else size)
        if step < 8 or kind == b"moof":
            return
        at += step
