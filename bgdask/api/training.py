"""Fit one classifier for all scenes to labelled sequences."""

import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bgdask.errors import BgdaskError, UsageError
from bgdask.io.archive.labelled import LabelledSequence, find_sequences
from bgdask.io.files.location import locate
from bgdask.kernels.lanes import Array
from bgdask.models.classifier import Classifier
from bgdask.models.training.fitting import SVM_PIXELS, fit_context, fit_svm
from bgdask.models.training.scenes import (
    Augmentation,
    TrainingFrame,
    TrainingScene,
    augmentations_of,
)
from bgdask.runtime.pool import Crashed, Pool, connect, node_threads
from bgdask.runtime.progress import progress, say
from bgdask.runtime.tiles import on_threads
from bgdask.settings import AnyPath, Compute, Paths, takes

FEW_FRAMES = 200
"""With fewer labelled frames than this, training adjusts the shipped network."""
_SCENES, _MOST_SCENES_EACH, _FEW_SCENES = 216, 24, 8


@takes(Compute)
def train(
    labelled: Paths,
    out: AnyPath,
    *,
    workers: int | None = None,
    cluster: AnyPath | None = None,
    scheduler: str | None = None,
) -> Classifier:
    """Fit a classifier to the CDnet-style folders at or below `labelled`, and write it to `out`.

    >>> bgdask.train("labelled", "site.json")
    >>> bgdask.run("/recordings", "gate.zarr", classifier="site.json")
    """
    compute, sequences = Compute.among(locals()), sequences_in(labelled)
    _check_destination(Path(out))
    few = sum(len(sequence.labels) for sequence in sequences) < FEW_FRAMES
    if few:
        say(f"There are under {FEW_FRAMES} labelled frames, so the shipped network is adjusted.")
    with connect(compute, preload=(__name__,)) as pool:
        start = Classifier.load().context if few else None
        (classifier,) = fit_classifiers(pool, sequences, [None], compute, start)
    locate(out).write_bytes(json.dumps(classifier.to_json()).encode() + b"\n")
    return classifier


def sequences_in(labelled: Paths) -> list[LabelledSequence]:
    given = [labelled] if isinstance(labelled, str | os.PathLike) else labelled
    if not (found := find_sequences([os.fspath(folder) for folder in given])):
        raise UsageError("no labelled folder was given")
    return found


def _check_destination(out: Path) -> None:
    """Refuse now what could not be written after minutes of work, or should not be."""
    if out.exists():
        try:
            Classifier.load(out)
        except UsageError:
            raise UsageError(f"{out} exists and is not a classifier; choose another name") from None
    folder = next(parent for parent in out.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UsageError(f"cannot write in {folder}")


def fit_classifiers(
    pool: Pool,
    sequences: list[LabelledSequence],
    left_out: list[Path | None],
    compute: Compute,
    start: Array | None = None,
) -> list[Classifier]:
    """One classifier for each folder `left_out`, which sees no frame or object of that sequence."""
    each = max(min(_SCENES // len(sequences), _MOST_SCENES_EACH), 3)
    augmentations = augmentations_of(sequences, each if start is None else min(each, _FEW_SCENES))
    first = augmentations[: max(len(augmentations) // 5, 2 * len(sequences))]

    pixels = gather(pool, "sampling", _pixels, first, 2 * SVM_PIXELS // len(first))
    svms = []
    for folder in left_out:
        inputs, labels = zip(*_without(folder, first, pixels), strict=True)
        svms.append(fit_svm(np.concatenate(inputs), np.concatenate(labels)))

    scenes = gather(pool, "scoring", _training_frames, augmentations, left_out, svms)
    with progress("fitting", len(left_out), "networks") as bar:
        fits = [
            partial(
                fit_context, _without(folder, augmentations, scenes), number, start, bar.advance
            )
            for number, folder in enumerate(left_out)
        ]
        networks = on_threads(compute.workers or node_threads())(fits)
    return [Classifier(*parts) for parts in zip(svms, networks, strict=True)]


def _without(
    folder: Path | None, augmentations: list[Augmentation], results: list[Any]
) -> list[Any]:
    pairs = zip(augmentations, results, strict=True)
    return [result for augmentation, result in pairs if not augmentation.uses(folder)]


def gather(
    pool: Pool, doing: str, function: Callable[..., Any], items: list[Any], *shared: Any
) -> list[Any]:
    """The results of `function` on the cluster, in the order of `items`."""
    with progress(doing, len(items), "scenes") as bar:
        tasks = pool.map(
            lambda pair, *rest: function(pair[1], *rest), enumerate(items), *shared, bar=bar
        )
        results = {number: result for (number, _), result in tasks}
    for result in results.values():
        if isinstance(result, Crashed):
            raise BgdaskError(f"{doing} a labelled sequence failed: {result.reason}")
    return [results[number] for number in range(len(items))]


def _pixels(augmentation: Augmentation, count: int) -> tuple[Array, Array]:
    return TrainingScene(augmentation).pixels(count)


def _training_frames(
    augmentation: Augmentation, left_out: list[Path | None], svms: list[Array]
) -> list[TrainingFrame]:
    wanted = [
        None if augmentation.uses(folder) else svm
        for folder, svm in zip(left_out, svms, strict=True)
    ]
    return (
        TrainingScene(augmentation).frames(wanted) if any(svm is not None for svm in wanted) else []
    )
