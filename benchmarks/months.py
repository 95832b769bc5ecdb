"""Months of one camera in five-minute files, and their store, made in minutes.

Every file shows the same pictures. One is processed, and each span gets that one's results.
"""

import shutil
import zlib
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import av
import numpy as np

import bgdask
from benchmarks import week
from bgdask.demo.street import Mover, Street
from bgdask.io.archive.discover import discover
from bgdask.io.archive.spans import SPAN_SECONDS
from bgdask.io.footage.recording import NS, Content, Segment
from bgdask.io.store import Store, StoredCamera, coordinates
from bgdask.io.store.arrays import Block, StoredArray
from bgdask.io.store.schema.objects import TABLES

CAMERA, FILES_A_DAY = "street", 86400 // SPAN_SECONDS
STREET = Street(
    48, 32, seconds=SPAN_SECONDS, noise=0, movers=[Mover("car", 100, 104, y=0.8, height=0.3)]
)


class Archive:
    """A folder for each day. Each file's first packet holds its start, so no two are equal."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.footage = folder.resolve(), folder.resolve() / "footage"
        self.store = self.folder / "store"

    def add(self, number: int) -> Path:
        """The file of one span, counted from `week.START`."""
        path = self._path(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self._first.replace(_stamp(0), _stamp(number)))
        return path

    def build(self, files: int) -> None:
        """The first so many files, and a store in which they are done."""
        shutil.rmtree(self.footage, ignore_errors=True)
        for number in range(files):
            self.add(number)
        one, unfinished = self.folder / "one", self.folder / "unfinished"
        for store in one, unfinished:
            shutil.rmtree(store, ignore_errors=True)
        bgdask.run(self._path(0), one)
        with week.new_store(unfinished) as store:
            camera = week.add_camera(store, CAMERA, self._segments())
            _repeat_results(Store.open(one).camera(CAMERA), camera)
        unfinished.rename(self.store)

    def _path(self, number: int) -> Path:
        return self.footage / f"{week.start_of(number):%Y-%m-%d/{CAMERA}_%Y%m%d_%H%M%S}.mp4"

    @cached_property
    def _first(self) -> bytes:
        plain, stamped = self.folder / "plain.mp4", self.folder / "stamped.mp4"
        if not stamped.exists():
            STREET.save(plain, codec="mpeg4", g=250)
            with av.open(plain) as video, av.open(stamped, "w") as out:
                stream = out.add_stream_from_template(video.streams.video[0])
                for number, packet in enumerate(p for p in video.demux() if p.size):
                    copy = av.Packet(bytes(packet) if number else _stamp(0) + bytes(packet))
                    for name in "pts", "dts", "duration", "time_base", "is_keyframe":
                        setattr(copy, name, getattr(packet, name))
                    copy.stream = stream
                    out.mux(copy)
        return stamped.read_bytes()

    def _segments(self) -> list[Segment]:
        """What indexing would find. The last file is indexed, to show that it would."""
        with av.open(self._path(0)) as video:
            head, *middle, tail = (bytes(packet) for packet in video.demux() if packet.size)
        first, body, segments = week.segment_of(self._path(0)), b"".join(middle), []
        for number, source in enumerate(discover([self.footage]).sources):
            start = zlib.crc32(head.replace(_stamp(0), _stamp(number)))
            whole = zlib.crc32(tail, all_but_last := zlib.crc32(body, start))
            segment = replace(
                first,
                source=source.url,
                fingerprint=source.fingerprint,
                clock=first.clock + number * SPAN_SECONDS * NS,
                digest=(first.rows << 32) + whole,
                content=Content(first.rows, start, all_but_last, whole),
            )
            segments.append(segment)
        assert segments[-1] == week.segment_of(self._path(len(segments) - 1))
        return segments


def _stamp(number: int) -> bytes:
    """MPEG-4's user data, which changes a packet and not its picture."""
    return b"\0\0\1\xb2" + f"{week.start_of(number):%Y%m%d%H%M%S}".encode()


def _repeat_results(one: StoredCamera, camera: StoredCamera) -> None:
    (span,) = one.spans
    stored = one.stored(span)
    for name, array in camera.group.arrays.items():
        if name not in coordinates.NAMES:
            rows = np.concatenate(list(stored.reader(array).blocks(stored.part(array))))
            _repeat_rows(camera, array, rows)
    objects = {table: dict(one.table(table, [span]))[span] for table in TABLES.values()}
    week.mark_done(camera, one.record(span), objects)


def _repeat_rows(camera: StoredCamera, array: StoredArray, rows: Block) -> None:
    """Files that hold the same of `rows` are links to one."""
    written: dict[tuple[int, int], Path] = {}
    for number, part in array.files(range(camera.group.lengths[array.dims[0]])):
        key, start = f"{camera.name}/{array.key(number)}", number * array.rows_per_file % len(rows)
        if (start, part.stop) in written:
            week.write(camera, key, written[start, part.stop])
        else:
            block = array.empty()
            block[part] = rows.take(range(start, start + part.stop), axis=0, mode="wrap")
            written[start, part.stop] = week.write(camera, key, array.pack(block))
