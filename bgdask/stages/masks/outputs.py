"""What a span leaves beside its masks: poses, a plate and, at a camera's end, the model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bgdask.io.footage.frames import Box, Frame
from bgdask.io.footage.recording import BT601
from bgdask.io.store import variables
from bgdask.io.store.staged import StagedSpan
from bgdask.kernels.forms import FEATURES, PARAMETERS, POSE
from bgdask.stages.masks.subtract import Subtraction
from bgdask.stages.stage import SpanJob
from bgdask.tasks import Parallel


def read_poses(staged: StagedSpan) -> NDArray[np.void]:
    poses = np.empty(len(staged.span.rows), POSE)
    for field, array in variables.POSES.items():
        poses[field] = staged.so_far(array).read(staged.span.rows)
    poses["lost"] = poses["slack"] == 0  # The store has no variable for it.
    return poses


def write_poses(staged: StagedSpan, poses: NDArray[np.void], frozen: NDArray[np.bool_]) -> None:
    if frozen.any():
        poses[frozen] = read_poses(staged)[frozen]
    for field, array in variables.POSES.items():
        staged.put(array, poses[field])


def write_model(
    staged: StagedSpan, job: SpanJob, result: Subtraction, region: Box | None, parallel: Parallel
) -> None:
    """The plate and, for a camera's last span, the mixtures. With no frame, the old stay."""
    shape, features = job.timeline.shape, range(FEATURES)
    plate = variables.plate(shape)
    model = {name: variables.model(name, shape) for name in PARAMETERS if job.stored.is_last}
    if result.plate is None:
        staged.leave(plate)
        for array in model.values():
            staged.leave(array, features)
        return
    picture, matrix = result.plate, job.timeline.placed_at(job.own[-1]).segment.matrix
    if matrix != BT601:
        picture = Frame.from_rgb(picture).to_rgb(matrix)
    part: Any = region and region.slices
    staged.patch(plate, staged.span.part("span"), picture[None], part)
    for name, values in result.model.items():
        if name in model:
            staged.patch(model[name], features, values, part and (..., *part), parallel)
