"""The demonstration: a minute of a rendered street, through the same job as real footage."""

from pathlib import Path

import numpy as np
from PIL import Image

from bgdask.api.run import run
from bgdask.demo.labelled import write_labelled
from bgdask.demo.street import Mover, Street
from bgdask.errors import UsageError
from bgdask.io.files.location import locate
from bgdask.io.footage.frames import Box
from bgdask.results.exports.boxes import boxes_in
from bgdask.results.exports.output import whole
from bgdask.results.exports.overlay import mark
from bgdask.results.exports.video import frames_of
from bgdask.results.listing import all_records, as_table
from bgdask.results.report import report
from bgdask.results.search import Answer, Search
from bgdask.runtime.progress import say

_RED, _BLUE, _YELLOW, _GREEN = (200, 44, 48), (30, 90, 190), (240, 190, 40), (20, 140, 110)
STREET = Street(
    640,
    360,
    fps=20,
    seconds=60,
    seed=2,
    light_change=48,
    dim_seconds=4,
    movers=(
        Mover("walker", -2, 5, 1.05, -0.05, 0.95, 0.23, _RED),
        Mover("car", 7, 10, -0.15, 1.15, 0.79, 0.18, _YELLOW),
        Mover("walker", 12, 18, -0.03, 0.62, 0.47, 0.15, _BLUE),
        Mover("car", 20.5, 23, 1.15, -0.15, 0.62, 0.14, _RED),
        Mover("walker", 26, 34, -0.05, 1.05, 0.95, 0.23, _YELLOW),
        Mover("car", 28, 31.5, 1.15, -0.15, 0.62, 0.14, _BLUE),
        Mover("car", 36, 38.5, -0.15, 1.15, 0.79, 0.18, _GREEN),
        Mover("walker", 40.5, 44.5, 0.62, 1.03, 0.47, 0.15, _RED),
        Mover("car", 46.5, 49.5, -0.15, 1.15, 0.79, 0.18, _BLUE),
        Mover("car", 54.5, 58, 1.15, -0.15, 0.62, 0.14, _YELLOW),
    ),
)
_FILES = {"street_20240615_080000.mp4": (0, 600), "street_20240615_080030.mp4": (600, 1200)}
_SHOWN_ROW = 596


def demo(folder: Path, workers: int | None = None) -> str:
    """Fill a folder, and say what is in it. A second call finds the work done."""
    footage, store, picture = folder / "footage", folder / "store", folder / "result.png"
    if set(locate(folder).names()) and not footage.is_dir():
        raise UsageError(
            f"{folder} holds other things; run the demo from another folder, or give --out"
        )
    recordings = [_render(footage / name, *frames) for name, frames in _FILES.items()]
    write_labelled(folder / "labelled")
    say("Finding what moved...")
    run(recordings, out=store, workers=workers)
    search = Search(store)
    _picture(search.answers[0]).save(picture)
    page = report(store, folder / "report.html").path
    return (
        f"{as_table(all_records(search))}\n\n"
        f"Footage:  {footage}\nStore:    {store}\nPicture:  {picture}\n\n"
        f"Now try:  bgdask events {store} --region 360,110,430,160\n"
        f"Open the report:  {page.as_uri()}"
    )


def _render(path: Path, start: int, stop: int) -> Path:
    if not path.exists():
        say(f"Rendering {path}...")
        with whole(path) as draft:
            STREET.save(draft, start, stop, container="mp4", preset="superfast")
    return path


def _picture(answer: Answer) -> Image.Image:
    """A frame and the plate, over its mask and the two together."""
    rows = range(_SHOWN_ROW, _SHOWN_ROW + 1)
    (frame,) = frames_of(answer.camera, rows)
    (mask,), ((_, boxes),) = answer.camera.masks(rows), boxes_in(answer, [rows])
    plate = answer.camera.plate(answer.camera.spans[0])
    assert plate is not None
    marked = mark(frame, mask, [Box(*box) for box in boxes["box"].tolist()]).to_rgb()
    halves = [np.hstack([frame.to_rgb(), plate]), np.hstack([np.dstack([255 * mask] * 3), marked])]
    return Image.fromarray(np.vstack(halves))
