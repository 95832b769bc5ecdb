"""The pictures of a report, as data URLs."""

import io
from base64 import b64encode
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bgdask.io.footage.frames import Box
from bgdask.io.store.camera import StoredCamera
from bgdask.io.store.records import Span

THUMBNAIL = 224, 140
_PLATE = 1280, 1280
_HEAT = {
    0: (106, 31, 176, 0),
    0.15: (106, 31, 176, 70),
    0.55: (240, 68, 60, 105),
    1: (255, 225, 77, 150),
}


def data_url(image: Image.Image, kind: str = "jpeg", **options: Any) -> str:
    image.save(content := io.BytesIO(), kind, **options)
    return f"data:image/{kind};base64,{b64encode(content.getvalue()).decode()}"


def plate(camera: StoredCamera, spans: list[Span]) -> str:
    """The clearest of a few, so that a day's is taken before a night's."""
    plates = (camera.plate(span) for span in spans[:: len(spans) // 7 + 1])
    found = [plate for plate in plates if plate is not None]
    if not found:
        return data_url(Image.new("L", (8, 8), 60))
    image = Image.fromarray(max(found, key=lambda plate: float(plate[::8, ::8].std())))
    image.thumbnail(_PLATE)
    return data_url(image, quality=85)


def heat_map(camera: StoredCamera, spans: list[Span], visited: NDArray[np.bool_]) -> str:
    """Only where an event `visited`, or a burned-in clock would outshine all else."""
    grids = (r.tables["activity"] for _, r in camera.records(spans) if "activity" in r.tables)
    activity = sum(grids, np.zeros((1, 1)))
    activity *= np.asarray(Image.fromarray(visited).resize(activity.shape[::-1]))
    top = np.percentile(activity[activity > 0], 99) if activity.any() else 1
    heat, colours = np.sqrt(activity / top), np.array(list(_HEAT.values()))
    rgba = np.dstack([np.interp(heat, list(_HEAT), channel) for channel in colours.T])
    return data_url(Image.fromarray(rgba.astype(np.uint8)), "png")


def thumbnails(camera: StoredCamera, shots: dict[int, Box]) -> dict[int, str]:
    """For each of some nearby rows that can still be read, the part of its frame around a box."""
    rows = np.array(sorted(shots))
    frames = camera.footage(range(rows[0], rows[-1] + 1)).read(rows - rows[0])
    made = {}
    for row, frame in zip(rows.tolist(), frames, strict=True):
        if frame is not None:
            image = Image.fromarray(frame.to_rgb(camera.timeline.placed_at(row).segment.matrix))
            made[row] = data_url(_around(image, shots[row]), quality=65)
    return made


def _around(image: Image.Image, box: Box) -> Image.Image:
    aspect = THUMBNAIL[0] / THUMBNAIL[1]
    width = 1.5 * max(box.x1 - box.x0, aspect * (box.y1 - box.y0), image.width / 6)
    width = min(width, image.width, aspect * image.height)
    left = max(0, min((box.x0 + box.x1 - width) / 2, image.width - width))
    top = max(0, min((box.y0 + box.y1 - width / aspect) / 2, image.height - width / aspect))
    window = left, top, min(left + width, image.width), min(top + width / aspect, image.height)
    return image.resize(THUMBNAIL, Image.Resampling.BILINEAR, window)
