"""Score a classifier on labelled sequences."""

from pathlib import Path
from typing import TYPE_CHECKING

from bgdask.api.training import fit_classifiers, gather, sequences_in
from bgdask.errors import UsageError
from bgdask.io.archive.labelled import LabelledSequence
from bgdask.io.archive.reader import open_footage
from bgdask.models.classifier import Classifier
from bgdask.runtime.pool import connect, node_threads
from bgdask.runtime.tiles import on_threads
from bgdask.settings import AnyPath, Compute, Method, Paths, Rate, takes
from bgdask.stages.masks.score import Counts, score_footage

if TYPE_CHECKING:
    from pandas import DataFrame


@takes(Method, Compute)
def evaluate(
    labelled: Paths,
    *,
    classifier: AnyPath | None = None,
    leave_one_out: bool = False,
    fps: Rate | None = None,
    sensitivity: float | None = None,
    absorb: float | None = None,
    workers: int | None = None,
    cluster: AnyPath | None = None,
    scheduler: str | None = None,
) -> "DataFrame":
    """CDnet's measures, a row for each sequence, indexed by category and sequence.

    With `leave_one_out`, each sequence is scored by a classifier trained on the others alone.

    >>> bgdask.evaluate("labelled", classifier="site.json").mean()
    """
    method, compute = Method.among(locals()), Compute.among(locals())
    sequences = sequences_in(labelled)
    if leave_one_out and classifier:
        raise UsageError("--leave-one-out trains its own classifiers, so it takes no --classifier")
    if leave_one_out and len(sequences) < 2:
        raise UsageError("--leave-one-out needs at least two sequences")
    classifiers = [Classifier.load(Path(classifier) if classifier else None)] * len(sequences)
    with connect(compute, preload=(__name__,)) as pool:
        if leave_one_out:
            classifiers = fit_classifiers(pool, sequences, [s.folder for s in sequences], compute)
        pairs = list(zip(sequences, classifiers, strict=True))
        counts = gather(pool, "evaluating", _score, pairs, method)

    import pandas as pd

    names = [(sequence.category, sequence.name) for sequence in sequences]
    index = pd.MultiIndex.from_tuples(names, names=["category", "sequence"])
    return pd.DataFrame([count.measures() for count in counts], index)


def _score(pair: tuple[LabelledSequence, Classifier], method: Method) -> Counts:
    sequence, classifier = pair
    footage = open_footage(sequence.frames, method.fps)
    return score_footage(footage, sequence, method, classifier, on_threads(node_threads()))
