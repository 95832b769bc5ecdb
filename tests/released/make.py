"""Make `data/`. With bgdask 0.1.0 installed: `python -m tests.released.make`.

This file alone uses the internals of 0.1.0, and no test imports it. What it made stands for the
files that users have, so never make them again to get a test to pass.

| fixture | holds |
|---|---|
| footage | all that is under /archive, without the recording that was deleted |
| plain | `gate`, over four spans, with a gap, a damaged file, an unreadable one, a copy, a |
| | deleted one and a partial rebuild; `yard`; `shed`, which has no clock; and `lobby`, of images |
| kept | `porch`, with kept frames, a trained classifier, a time zone and an ignored region |
| between-spans | a run that died with spans pending and a draft in scratch |
| mid-commit | a run that died with a journal, with some joins done, but not that of the masks |
| moving-rows | a run that died while late footage was moving rows |
| classifier | `site.json` from `bgdask train`, and a labelled sequence that it has not seen |
| survey | `road.npz` and its corrections from a teaching session, and roads to learn and survey |
"""

import io
import json
import os
import shutil
import socket
import sys
import tarfile
import tempfile
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from importlib.metadata import version
from pathlib import Path
from unittest import mock

import av
import numcodecs
from bgdask.io.location import Local
from bgdask.io.store.change import Change
from PIL import Image

import bgdask
from bgdask.demo.road import render_road
from bgdask.demo.street import Mover, Street
from bgdask.io.store.writer import Writer
from bgdask.survey.teaching.session import Session
from tests.released import answers, fixtures
from tests.released.fixtures import DATA, FOOTAGE, GATE

ARCHIVE = Path("/archive")
START = datetime(2024, 1, 31, 11, 50)
"""Spans start at every 300 seconds from this."""
MODIFIED = 1_706_745_600_123_456_789
SIZE, FPS = (64, 48), 4


def passers_by():
    """One at a time. A walker is halfway across at the start of every span."""
    for second in range(0, 1020, 60):
        yield Mover("walker", second - 6, second + 6, height=0.4)
        yield Mover("car", second + 25, second + 31, 1.3, -0.3, 0.7, 0.22, (30, 90, 190))


def record(street, folder, name, first, last):
    path = ARCHIVE / folder / f"{name}_{START + timedelta(seconds=first):%Y%m%d_%H%M%S}.mp4"
    return street.save(path, first * FPS, last * FPS, crf=24, g=40, bf=0)


def spoil(path):
    """Overwrite the packets of some frames in the middle."""
    with av.open(str(path)) as video:
        packets = [(packet.pos, packet.size) for packet in video.demux() if packet.size]
    content = bytearray(path.read_bytes())
    for at, size in packets[190:200]:
        content[at : at + size] = b"\xff" * size
    path.write_bytes(content)


def make_footage():
    """Returns the recording that is to be deleted."""
    gate = Street(*SIZE, FPS, 1020, seed=0, noise=0, movers=tuple(passers_by()))
    record(gate, "earlier", "gate", 200, 260)
    first, deleted, _, damaged, _ = (
        record(gate, "site/gate", "gate", *seconds)
        for seconds in [(260, 340), (340, 420), (420, 640), (700, 800), (800, 930)]
    )
    record(gate, "later", "gate", 930, 990)
    spoil(damaged)
    (ARCHIVE / "site/gate/gate_20240131_120040.mp4").write_bytes(b"not a video\n" * 100)
    (ARCHIVE / "site/backup").mkdir()
    shutil.copy(first, ARCHIVE / "site/backup")

    record(Street(64, 40, FPS, 630, seed=1, noise=0, walkers=1), "site/yard", "yard", 570, 630)
    shed = Street(40, 32, FPS, 30, seed=2, noise=0, walkers=1)
    for part in 0, 1:
        shed.save(ARCHIVE / f"site/shed/shed{part + 1}.mp4", 60 * part, 60 * part + 60, crf=24)
    (ARCHIVE / "site/lobby").mkdir()
    walker = Mover("walker", 0.2, 1.8, height=0.5)
    for row, frame in enumerate(Street(48, 32, 25, 2, seed=3, noise=0, movers=[walker]).frames()):
        Image.fromarray(frame).save(ARCHIVE / f"site/lobby/{row + 1:04}.png")

    porch = Street(*SIZE, FPS, 640, seed=4, noise=0, movers=tuple(passers_by()))
    record(porch, "porch", "porch", 580, 598)
    record(porch, "porch", "porch", 598, 615)
    record(porch, "porch-later", "porch", 615, 635)
    for number, path in enumerate(sorted(ARCHIVE.rglob("*"))):
        os.utime(path, ns=(MODIFIED, MODIFIED + number * 1_000_000_007))
    return deleted


def make_classifier(folder):
    for name, seed in ("one", 11), ("two", 12):
        street = Street(96, 72, FPS, 8, seed=seed, noise=0)
        sequence = folder / "labelled/street" / name
        for part in "input", "groundtruth":
            (sequence / part).mkdir(parents=True)
        for row in range(len(street)):
            Image.fromarray(street.frame(row)).save(sequence / f"input/in{row + 1:06}.png")
            Image.fromarray(255 * street.mask(row)).save(
                sequence / f"groundtruth/gt{row + 1:06}.png"
            )
    bgdask.train(folder / "labelled/street/one", folder / "site.json")
    shutil.rmtree(folder / "labelled/street/one")
    pack(folder)
    save("classifier", answers.of_classifier(folder))


def make_survey(folder):
    """A simulated operator corrects and accepts two roads, and leaves a third half corrected."""
    for seed, name in enumerate(["taught"] * 3 + ["more"] * 2 + ["new"] * 2):
        for kind, pixels in zip(("images", "labels"), render_road(seed, 160, 112), strict=True):
            (folder / name / kind).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(folder / name / kind / f"{seed:03}.png")
    session = Session(folder / "taught/images", folder / "road.npz")
    for number, path in enumerate(sorted((folder / "taught/labels").iterdir())):
        truth = answers.pixels(path)
        for value in 1, 2:
            session.correct(truth == value, value)
        if number < 2:
            session.correct((truth == 0) & (session.shown() != 0), 0)
            session.accept()
            session.move(1)
    shutil.rmtree(folder / "taught/labels")
    pack(folder)
    found = {"as taught": answers.of_survey(folder, folder / "found")}
    for images, labels in ("more/images", "more/labels"), ("taught/images", "road.npz.labels"):
        bgdask.survey_learn(folder / images, folder / labels, folder / "road.npz")
        found[f"after {labels}"] = answers.of_survey(folder, folder / "found")
    assert len({json.dumps(each) for each in found.values()}) == 3
    save("survey", found)


def make_plain(store, deleted):
    bgdask.run(FOOTAGE["plain"], store)
    deleted.unlink()
    bgdask.run(FOOTAGE["plain"], store)
    period = {"start": "2024-01-31 11:54:50", "end": "2024-01-31 11:58:30"}
    assert bgdask.rebuild(
        store, camera="gate", region=(16, 8, 48, 44), sensitivity=0.9, **period
    ).frozen


class Killed(BaseException):
    pass


@contextmanager
def dying(owner, method, is_time):
    """From the first call of `method` for which `is_time` holds, this process changes no file."""
    dead = []

    def mortal(operation):
        def call(location, *arguments, **options):
            if dead and "locks" not in location.url:
                raise Killed
            return operation(location, *arguments, **options)

        return call

    def watched(*arguments, real=getattr(owner, method), **options):  # noqa: B008
        if is_time(*arguments):
            dead.append(True)
            raise Killed
        return real(*arguments, **options)

    names = "write_bytes", "move_to", "delete", "delete_tree"
    with (
        mock.patch.multiple(Local, **{name: mortal(getattr(Local, name)) for name in names}),
        mock.patch.object(owner, method, watched),
        suppress(Killed),
    ):
        yield
    assert dead


def make_interrupted(work):
    def records(name):
        return list((work / name).glob(".bgdask/cameras/gate/spans/*"))

    with dying(Writer, "commit", lambda *_: len(records("between-spans")) == 2):
        bgdask.run(GATE, work / "between-spans", workers=1)

    joined = []

    def between_joins(change, key, step):
        if records("mid-commit") and step.join and (change.root / key).is_file():
            joined.append(key)
        return len(joined) > 1 and "/mask/" in joined[-1]

    with dying(Change, "_take", between_joins):
        bgdask.run(GATE, work / "mid-commit", workers=1)

    def between_moved_masks(change, key, step):
        return change.moves_rows and key.startswith("gate/mask/c/1")

    bgdask.run([GATE[0], GATE[2]], work / "moving-rows")
    with dying(Change, "_take", between_moved_masks):
        bgdask.run(GATE, work / "moving-rows", workers=1)

    for name in fixtures.INTERRUPTED:
        own = work / name / ".bgdask"
        assert any((own / "scratch").iterdir())
        assert (own / "journal").exists() == (name != "between-spans")
        # The lock as a kill leaves it, but of a made-up machine.
        claim = {"host": "recorder", "pid": 4242, "started": 60.0, "renewed": MODIFIED / 1e9}
        max((own / "locks").iterdir()).write_text(json.dumps(claim))


def check_anonymous(path):
    """Neither the file nor any Zstandard frame in it names this machine."""
    content, magic = path.read_bytes(), b"\x28\xb5\x2f\xfd"
    texts = [content]
    for frame in content.split(magic)[1:]:
        for end in -4, None:
            with suppress(RuntimeError, ValueError):
                texts.append(bytes(numcodecs.Zstd().decode(magic + frame[:end])))
    places = tempfile.gettempdir(), Path.home(), fixtures.CHECKOUT, sys.prefix
    for secret in *map(str, places), f'"{socket.gethostname()}"', f"on {socket.gethostname()}":
        assert not any(secret.encode() in text for text in texts), (path, secret)


def pack(folder, name=None):
    with tarfile.open(DATA / f"{name or folder.name}.tar.xz", "w:xz", preset=9) as archive:
        for path in sorted(folder.rglob("*")):
            member = tarfile.TarInfo(path.relative_to(folder).as_posix())
            modified = path.stat().st_mtime_ns if folder == ARCHIVE else MODIFIED
            member.pax_headers = {"mtime": f"{modified // 10**9}.{modified % 10**9:09}"}
            if path.is_dir():
                member.type, member.mode = tarfile.DIRTYPE, 0o755
                archive.addfile(member)
            else:
                check_anonymous(path)
                member.size = path.stat().st_size
                archive.addfile(member, io.BytesIO(path.read_bytes()))


def save(name, document):
    (DATA / f"{name}.json").write_text(json.dumps(document, indent=1) + "\n")
    check_anonymous(DATA / f"{name}.json")


def record_answers(work):
    for name in fixtures.STORES:
        store = fixtures.unpack(name, work / "asked")
        found = {"hashes": fixtures.hashes(store), **answers.of_store(store)}
        save(name, found | {"verify": bgdask.verify(store).exit_status})
    changes = {}
    for name, (fixture, *_) in fixtures.CHANGES.items():
        store = fixtures.unpack(fixture, work / "changed" / name)
        before = fixtures.snapshot(store)
        status = answers.say(*fixtures.change_command(name, store)).status
        assert bgdask.verify(store).exit_status == 0
        changes[name] = {
            "exit": status,
            "untouched": fixtures.untouched_masks(before, fixtures.snapshot(store)),
            "hashes": fixtures.hashes(store),
        }
    save("changes", changes)


def make(work):
    DATA.mkdir(exist_ok=True)
    deleted = make_footage()
    make_survey(work / "survey")
    make_classifier(work / "classifier")
    make_plain(work / "plain", deleted)
    settings = {"timezone": "Europe/London", "ignore": ["0,0,64,6"], "absorb": 60}
    classifier = work / "classifier/site.json"
    bgdask.run(FOOTAGE["kept"], work / "kept", keep_frames=True, classifier=classifier, **settings)
    make_interrupted(work)
    pack(ARCHIVE, "footage")
    for name in fixtures.STORES:
        shutil.rmtree(work / name / ".bgdask/logs")
        pack(work / name)
    record_answers(work)


if __name__ == "__main__":
    assert version("bgdask") == "0.1.0"
    with tempfile.TemporaryDirectory() as temporary:
        if sys.argv[1:] == ["inside"]:
            make(Path(temporary))
        else:
            again = [sys.executable, "-m", "tests.released.make", "inside"]
            done = fixtures.at_archive(temporary, again, timeout=None)
            print(done.stdout, done.stderr)
            sys.exit(done.returncode)
