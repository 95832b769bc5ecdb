"""What the store costs: its size for an hour, writing masks, verifying, and rebuilding a region.

python -m benchmarks.store FOLDER size|write|rebuild [--clip FILE]

Footage is made in FOLDER the first time, and used again after that.
"""

import shutil
import time
from pathlib import Path

import click
import zarr

from benchmarks.footage import save_copies
from benchmarks.timing import command
from bgdask.demo.street import Street
from bgdask.io.archive.reader import open_footage
from bgdask.io.files.location import locate
from bgdask.io.store import Store, variables
from bgdask.io.store.records import MASKS, Span
from bgdask.io.store.staged import StagedSpan


def repeated(folder: Path, clip: Path | None, seconds: float, size: tuple[int, int]) -> Path:
    """One clip, by default 20 s of the rendered street, repeated end to end."""
    footage = folder / f"{clip.stem if clip else size[1]}-{seconds}"
    if not footage.exists():
        if clip is None:
            Street(*size, seconds=20).save(clip := folder / "street.mp4")
        times = open_footage(clip).seconds
        length = times[-1] + times[1]
        save_copies(footage, clip, round(seconds / length), length)
    return footage


def timed(*arguments: object) -> float:
    return command(*arguments).seconds


def pixels(store: Path) -> int:
    return sum(len(c) * c.shape[0] * c.shape[1] for c in Store.open(store).cameras.values())


def size(folder: Path, clip: Path | None) -> None:
    footage, store = repeated(folder, clip, 3600, (320, 240)), folder / "hour.zarr"
    shutil.rmtree(store, ignore_errors=True)
    print(f"run: {timed('run', footage, '--out', store):.1f} s")
    files = [path for path in store.rglob("*") if path.is_file()]
    total = sum(path.stat().st_size for path in files if "/model_" not in path.as_posix())
    print(f"apart from the model: {total / pixels(store):.4f} bytes a pixel (goal: under 0.01)")
    print(f"files: {len(files)} (goal: a few thousand at most)")
    print(f"verify: {timed('verify', store):.2f} s; status: {timed('status', store):.2f} s")
    print(f"a second run: {timed('run', footage, '--out', store):.2f} s")


def write(folder: Path, _clip: Path | None) -> None:
    """CPU time to compress and write masks, beside zarr-python in chunks of one window."""
    window, rows = Street(1920, 1080).masks(0, 32), range(1024)
    array, root = variables.mask(window.shape[1:]), folder / "written"
    shutil.rmtree(root, ignore_errors=True)

    started = time.process_time()
    staged = StagedSpan(locate(root), "camera", Span(0, 0, rows), MASKS)
    appender = staged.appender(array)
    for _ in rows[:: len(window)]:
        appender.append(array.encode(window))
    staged.transaction.commit()
    ours = time.process_time() - started

    peer = zarr.create_array(
        root / "peer",
        shape=(len(rows), *window.shape[1:]),
        chunks=window.shape,
        dtype="uint8",
        fill_value=255,
        compressors=zarr.codecs.ZstdCodec(level=1, checksum=True),
    )
    started = time.process_time()
    for row in rows[:: len(window)]:
        peer[row : row + len(window)] = window
    theirs = time.process_time() - started
    each = 1e9 / (len(rows) * window[0].size)
    print(f"ns a pixel: {ours * each:.2f}, zarr-python {theirs * each:.2f} ({theirs / ours:.1f}x)")


def rebuild(folder: Path, clip: Path | None) -> None:
    footage = repeated(folder, clip, 300, (1920, 1080))
    store = folder / f"{footage.name}.zarr"
    if not store.exists():
        timed("run", footage, "--out", store, "--keep-frames")
    height, width = next(iter(Store.open(store).cameras.values())).shape
    whole = timed("rebuild", store, "--sensitivity", 0.6)
    print(f"everything: {whole:.1f} s")
    for name, (x, y) in {"in a corner": (0, 0), "on the road": (3 / 8, 5 / 8)}.items():
        corners = x * width, y * height, (x + 1 / 4) * width, (y + 1 / 4) * height
        region = ",".join(str(round(corner)) for corner in corners)
        part = timed("rebuild", store, "--region", region, "--sensitivity", 0.5)
        print(f"a sixteenth, {name}: {part:.1f} s, {part / whole:.2f} of that (goal: at most 0.2)")


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("what", type=click.Choice(["size", "write", "rebuild"]))
@click.option("--clip", type=click.Path(exists=True, path_type=Path), help="Repeat this video.")
def main(folder: Path, what: str, clip: Path | None) -> None:
    {"size": size, "write": write, "rebuild": rebuild}[what](folder, clip)


if __name__ == "__main__":
    main()
