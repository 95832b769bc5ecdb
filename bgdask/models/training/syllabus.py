"""Which variations are made of which sequences."""

from bgdask.io.labelled import LabelledSequence
from bgdask.models.training.lessons import Recipe

LESSONS = 216
"""In all, shared out among the sequences."""


def recipes(sequences: list[LabelledSequence]) -> list[Recipe]:
    """Each sequence as it is, and then with the objects of each sequence in turn."""
    each = max(LESSONS // len(sequences), 3)
    return [
        Recipe(host, sequences[(place + number) % len(sequences)], number)
        for number in range(each)
        for place, host in enumerate(sequences)
    ]
