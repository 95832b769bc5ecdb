"""The passes that made a span's masks, and those that must be run to make them again."""

from bgdask.io.store.records import Pass


def extended(made: list[Pass], new: Pass | None) -> list[Pass]:
    """With a rebuild, which takes the place of any earlier one of the same part."""
    return [*(old for old in made if old[1:] != new[1:] or old.is_whole), new] if new else made


def since_whole(passes: list[Pass]) -> list[Pass]:
    """Leave out the passes that a later one overwrote entirely."""
    return passes[max(number for number, made in enumerate(passes) if made.is_whole) :]
