"""The questions that are put both to 0.1.0 and to the present code, through the public interface.

`python -m tests.released.answers STORE...` prints the answers of each store as JSON.
"""

import io
import json
import re
import runpy
import sys
import tempfile
import traceback
from collections import defaultdict
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import av
import numpy as np
from PIL import Image

import bgdask
from tests.released.fixtures import FOOTAGE, SOUND, digest

FILTERS = [
    "",
    "--everything",
    "--region 0,30,20,48",
    "--min-size 60 --min-duration 2",
    "--from 2024-01-31T11:59:58 --to 2024-01-31T12:05:02",
    "--hours 11:54-11:56 --merge 20 --pad 1",
]
MINUTE = "--from", "2024-01-31T11:59:30", "--to", "2024-01-31T12:00:30"
EXPORTS = {"clips": (), "overlay": MINUTE, "masks": MINUTE, "plates": ()}
CRASHED = "crashed"
"""In place of the exit status of a command that ended in a traceback."""


class Said(NamedTuple):
    status: int | str
    out: str
    err: str


def say(*arguments):
    """`python -m bgdask ARGUMENTS`, but in this process, which saves starting one."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    words, status = ["bgdask", *map(str, arguments)], 0
    with mock.patch.object(sys, "argv", words), redirect_stdout(out), redirect_stderr(err):
        try:
            runpy.run_module("bgdask", run_name="__main__")
        except SystemExit as stop:
            status = stop.code or 0
        except Exception:
            traceback.print_exc()
            status = CRASHED
    return Said(status, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image)


def frames_in(path):
    with av.open(str(path)) as video:
        return sum(1 for _ in video.decode(video=0))


def tracks(path):
    """The objects of a MOT file without their numbers: for each, its `frame,x,y,width,height`s."""
    found = defaultdict(list)
    for line in path.read_text().splitlines():
        frame, number, *box = (round(float(field)) for field in line.split(",")[:6])
        found[number].append((frame, *box))
    ordered = sorted(map(sorted, found.values()))
    return [" ".join(",".join(map(str, box)) for box in track) for track in ordered]


def _listing(*arguments):
    said = say(*arguments)
    return {"exit": said.status, "rows": json.loads(said.out or "[]")}


def _export(store, kind, out, *options):
    status = say("export", store, kind, "--out", out, *options).status
    read = {".txt": tracks, ".mp4": frames_in, ".png": lambda path: digest(pixels(path))}
    files = {
        path.relative_to(out).as_posix(): read[path.suffix](path)
        for path in sorted(out.rglob("*"))
        if path.suffix in read
    }
    if kind == "masks":
        files = {"count": len(files), "all": digest(list(files.items()))}
    return {"exit": status, "files": files}


def _report(store, page):
    said = say("report", store, "--out", page)
    if said.status:
        return {"exit": said.status}
    assert "<html" in page.read_text()
    return {"exit": 0, "events": int(re.search(r"(\d+) event", said.out)[1])}


def _forecast(text):
    """For each camera: its name, its size, and the frames to do and in all."""
    return re.findall(r"^(\S+): (\d+x\d+),.* ([\d,]+) of ([\d,]+) frames", text, re.M)


def of_store(store):
    """All that reads a store. It must have the name of its fixture."""
    with tempfile.TemporaryDirectory() as temporary:
        out = Path(temporary)
        answers = {
            "status": _listing("status", store, "--json"),
            "events": {
                words: _listing("events", store, "--format", "json", *words.split())
                for words in FILTERS
            },
            "mot": _export(store, "mot", out / "mot"),
            "report": _report(store, out / "report.html"),
        }
        if store.name in SOUND:
            answers["exports"] = {
                kind: _export(store, kind, out / kind, *options)
                for kind, options in EXPORTS.items()
            }
            answers["verify"] = say("verify", store).status
            said = say("run", *FOOTAGE[store.name], "--out", store, "--dry-run", "--workers", 1)
            answers["dry_run"] = {"exit": said.status, "cameras": _forecast(said.out)}
    return answers


def of_classifier(folder):
    sequence, classifier = folder / "labelled/street/two", folder / "site.json"
    frames = np.stack([pixels(path) for path in sorted((sequence / "input").iterdir())])
    return {
        "masks": digest(bgdask.subtract(frames, fps=4, classifier=classifier)),
        "F": float(bgdask.evaluate(sequence, classifier=classifier)["F"].iloc[0]),
    }


def of_survey(folder, out):
    assert bgdask.survey_run(folder / "new/images", folder / "road.npz", out).exit_status == 0
    return {
        "maps": {path.name: digest(pixels(path)) for path in sorted(out.glob("*.png"))},
        "areas": (out / "areas.csv").read_text().splitlines(),
    }


if __name__ == "__main__":
    print(json.dumps({store.name: of_store(store) for store in map(Path, sys.argv[1:])}))
