"""What must be known of an MP4 before FFmpeg opens it."""

import io
import os
import struct
from typing import Any, BinaryIO, cast

from bgdask.io.footage import limits

_NESTING = (b"moov", b"trak", b"mdia", b"minf", b"stbl")
_MAX_BOXES = 200


def is_fragment(head: bytes) -> bool:
    """Whether a file that starts so is a piece of a stream, which lacks the stream's header."""
    return head[4:8] in (b"styp", b"moof", b"sidx", b"emsg", b"prft")


def is_header(data: bytes) -> bool:
    """Whether a file describes a fragmented stream, and holds none of it."""
    return data[4:8] == b"ftyp" and b"mvex" in data and b"mdat" not in data


def after(header: bytes, file: BinaryIO) -> BinaryIO:
    """One file, made of a header and then another file."""
    return cast(BinaryIO, io.BufferedReader(_Joined(header, file)))


class _Joined(io.RawIOBase):
    def __init__(self, header: bytes, file: BinaryIO) -> None:
        self._header, self._file, self._position = header, file, 0
        self._size = len(header) + file.seek(0, os.SEEK_END)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._header[self._position : self._position + len(buffer)]
        if not data and self._position < self._size:
            self._file.seek(self._position - len(self._header))
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def check_claims(file: BinaryIO) -> None:
    """Refuse a claim of too many frames, before FFmpeg builds an index entry for each."""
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
