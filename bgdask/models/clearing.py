"""Where each sample shows the empty scene, judged on thumbnails before any model exists.

The samples vote for a plate. Something that stood still for most of them wins that vote, so the
earliest and the latest samples vote too. Where the plates differ, the one without an outline round
the difference is the empty scene.
"""

import numpy as np

from bgdask.kernels.lanes import Array
from bgdask.kernels.layout import Shape
from bgdask.kernels.thumbnails import support
from bgdask.models.aligner import edges, thumbnail
from bgdask.models.samples import Samples

_FEWEST = 3
"""Samples that every place keeps, and that vote at each end."""
_LEAST_PATCH = 12
_SQUARE = np.ones((3, 3), np.bool_)


def find_objects(samples: Samples, shape: Shape) -> tuple[Array, Array]:
    """For each sample and thumbnail pixel: whether an object is there, and whether it is clear."""
    thumbs = np.stack(
        [_in_model_light(*pair, shape) for pair in zip(samples.frames, samples.poses, strict=True)]
    )
    tolerance = 8 + 2.5 * _blur(_noise(thumbs))
    plate, _ = _vote(thumbs, tolerance)
    plate = _without_outlines(plate, thumbs[-_FEWEST:], tolerance, 0.8)
    plate = _without_outlines(plate, thumbs[:_FEWEST], tolerance, 1.0)

    # Leaves and waves move edges about, but change the mean colour of a patch very little.
    blurred = _blur(thumbs - plate)
    strays = _size(blurred) / (6 + 3 * _blur(_noise(blurred)) + 0.4 * _blur(edges(plate[0])))
    objects = strays > 1
    unsure = _grow(strays)
    fewest = min(_FEWEST, len(thumbs)) - 1
    limit = np.maximum(np.partition(unsure, fewest, axis=0)[fewest], 1)
    return objects, unsure <= limit


def _in_model_light(frame: Array, pose: Array, shape: Shape) -> Array:
    offsets = np.array([pose["offset"], pose["du"], pose["dv"]])[:, None, None]
    return thumbnail(frame, shape, pose["dy"], pose["dx"]) * pose["gain"] + offsets


def _size(difference: Array) -> Array:
    return abs(difference).sum(axis=-3)


def _around(pictures: Array, combine: np.ufunc) -> Array:
    """Combine each pixel with its eight neighbours."""
    framed = np.pad(pictures, [(0, 0)] * (pictures.ndim - 2) + [(1, 1)] * 2, mode="edge")
    rows = combine(combine(framed[..., :-2, :], framed[..., 2:, :]), framed[..., 1:-1, :])
    return combine(combine(rows[..., :-2], rows[..., 2:]), rows[..., 1:-1])


def _blur(pictures: Array) -> Array:
    return _around(pictures, np.add) / 9


def _grow(pictures: Array) -> Array:
    return _around(pictures, np.maximum)


def _noise(thumbs: Array) -> Array:
    """The lower quartile of the steps between samples, which passing objects do not reach."""
    if len(thumbs) < 2:
        return np.zeros(thumbs.shape[2:], np.float32)
    steps = _size(np.diff(thumbs, axis=0))
    return np.partition(steps, len(steps) // 4, axis=0)[len(steps) // 4]


def _vote(thumbs: Array, tolerance: Array) -> tuple[Array, Array]:
    """At each place, the mean and the number of the samples like the best supported one."""
    votes = support(thumbs.reshape(len(thumbs), 3, -1), tolerance.ravel())
    best = _blur(votes.reshape(-1, *tolerance.shape)).argmax(axis=0)
    winner = np.take_along_axis(thumbs, best[None, None], axis=0)
    agree = (_size(thumbs - winner) < tolerance)[:, None]
    count = agree.sum(axis=0, dtype=np.float32)
    return (thumbs * agree).sum(axis=0) / count, count[0]


def _without_outlines(plate: Array, voters: Array, tolerance: Array, favour: float) -> Array:
    """Take each patch on which `voters` agree and whose outline is under `favour` times ours."""
    rival, agreeing = _vote(voters, tolerance)
    differs = _size(plate - rival) > tolerance
    if differs.sum() < _LEAST_PATCH:
        return plate
    from scipy import ndimage

    patches = _grow(_blur(differs.astype(np.float32)) > 0.4)
    labels, count = ndimage.label(ndimage.binary_fill_holes(patches), _SQUARE)
    inside = ndimage.binary_erosion(labels, _SQUARE, iterations=2, border_value=1)
    outline = (labels * ~inside).ravel()

    def strength(picture: Array) -> Array:
        relative = edges(picture).sum(axis=0) / np.sqrt(np.maximum(picture[0], 0) + 16)
        return np.bincount(outline, relative.ravel(), count + 1)

    better = strength(rival) < favour * strength(plate)
    better &= np.bincount(labels.ravel(), (differs * (agreeing - 0.8 * len(voters))).ravel()) > 0
    better &= np.bincount(labels.ravel(), differs.ravel()) >= _LEAST_PATCH
    better[0] = False
    return np.where(better[labels], rival, plate)
