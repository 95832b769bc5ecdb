"""Two small labelled sequences, on which `train` and `evaluate` can be tried."""

from pathlib import Path

from PIL import Image

from bgdask.demo.street import Street

_SEEDS = {"one": 11, "two": 12}


def write_labelled(folder: Path) -> None:
    """Write them in the layout of CDnet."""
    for name, seed in _SEEDS.items():
        street, sequence = Street(240, 180, seconds=3, seed=seed), folder / "street" / name
        for part in "input", "groundtruth":
            (sequence / part).mkdir(parents=True, exist_ok=True)
        for row in range(len(street)):
            Image.fromarray(street.frame(row)).save(
                sequence / f"input/in{row + 1:06}.jpg", quality=90
            )
            Image.fromarray(255 * street.mask(row)).save(
                sequence / f"groundtruth/gt{row + 1:06}.png"
            )
