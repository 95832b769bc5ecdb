"""What the page may ask of a session, and what it is told."""

import base64
from typing import Annotated, Any, Literal

import numpy as np
from PIL import Image, ImageDraw
from pydantic import BaseModel, ConfigDict, Field

from bgdask.survey.classes import COLOURS, NAMES
from bgdask.survey.segments import LEAST_AREAS
from bgdask.survey.teaching.session import Place, Session

_Coordinate = Annotated[float, Field(ge=-1e5, le=1e5)]


class Action(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    do: Literal["look", "brush", "segment", "accept", "undo", "redo", "next", "previous"]
    place: tuple[Annotated[int, Field(ge=0)], Annotated[int, Field(ge=0)]] | None = None
    """The part that the page shows, which is not the open one if another tab has moved on."""
    value: Literal[0, 1, 2, 255] = 0
    points: list[tuple[_Coordinate, _Coordinate]] = Field([], max_length=100_000)
    """A stroke, as (x, y) in the part."""
    width: int = Field(1, ge=1, le=128)
    scale: int = Field(0, ge=0, lt=len(LEAST_AREAS))


def perform(session: Session, action: Action) -> None:
    if action.place is not None:
        session.open(Place(*action.place))
    match action.do:
        case "brush":
            session.correct(_stroke(session, action), action.value)
        case "segment":
            segments = _segments(session, action.scale)
            session.correct(np.isin(segments, segments[_stroke(session, action)]), action.value)
        case "accept":
            session.accept()
            session.move(1)
        case "next" | "previous":
            session.move(1 if action.do == "next" else -1)
        case "undo":
            session.undo()
        case "redo":
            session.redo()


def report(session: Session, with_picture: bool) -> dict[str, Any]:
    """The session's state. Planes are the bytes of the part's core, row by row, in Base64."""
    height, width = session.prediction.shape
    state = {
        "place": session.place,
        "name": session.pictures[session.place.image].name,
        "images": len(session.pictures),
        "parts": len(session.sheet.parts),
        "width": width,
        "height": height,
        "prediction": _text(session.prediction),
        "corrections": _text(session.corrections),
        "colours": COLOURS.tolist(),
        "known": [NAMES[target] for target in session.model.known],
        "canUndo": bool(session.past),
        "canRedo": bool(session.future),
        "passedOver": session.passed_over,
    }
    if with_picture:
        state["rgb"] = _text(session.sheet.rgb[session.part.core])
        state["segments"] = [_text(_segments(session, s)) for s in range(len(LEAST_AREAS))]
    return state


def _segments(session: Session, scale: int) -> np.ndarray:
    return session.image.outline(scale)[session.part.inner]


def _stroke(session: Session, action: Action) -> np.ndarray:
    """The pixels under a round brush that is drawn through the action's points."""
    stencil = Image.new("1", session.prediction.shape[::-1])
    pen, radius = ImageDraw.Draw(stencil), (action.width - 1) / 2
    points = [(x // 1, y // 1) for x, y in action.points]
    pen.line(points, 1, action.width)
    pen.point(points, 1)
    for point in points:
        pen.circle(point, radius, 1)
    return np.asarray(stencil.convert("L")) > 0


def _text(plane: np.ndarray) -> str:
    return base64.b64encode(plane.tobytes()).decode()
