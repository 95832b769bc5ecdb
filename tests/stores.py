"""Small archives that cover several spans, and ways to look at the stores made from them."""

import subprocess
import sys
from datetime import datetime, timedelta

import pandas as pd
import xarray as xr

from bgdask.demo.street import Street

WIDTH, HEIGHT, FPS = 64, 48, 2
START = datetime(2024, 1, 31, 11, 58, 20)
"""A hundred seconds before a span starts."""
SPAN_ROWS = 300 * FPS


def record(folder, first, last, *, seed=0, name="gate", size=(WIDTH, HEIGHT)):
    """Save the seconds `first` to `last` of a street, losslessly, under the time of the first."""
    street = Street(*size, fps=FPS, seconds=last, seed=seed, noise=1)
    path = folder / f"{name}_{START + timedelta(seconds=first):%Y%m%d_%H%M%S}.mp4"
    street.save(path, first * FPS, last * FPS, crf=0, g=10)
    return path


def tree(store):
    return xr.open_datatree(store, engine="zarr")


def camera(store):
    """The only camera of a store, in memory, as plain xarray reads it."""
    (group,) = tree(store).children.values()
    return group.to_dataset().load()


def masks(store):
    """The masks of the only camera, as plain xarray reads them."""
    (group,) = tree(store).children.values()
    return group["mask"].values


def objects(store):
    """The tables of objects, as plain pandas reads them."""
    tables = {
        name: pd.read_parquet(store / f"{name}.parquet") for name in ("objects", "steps", "boxes")
    }
    return {name: table.to_csv(index=False) for name, table in tables.items()}


def files(store):
    """The contents of all that a run leaves, apart from its logs and lock."""
    return {
        path.relative_to(store).as_posix(): path.read_bytes()
        for path in store.rglob("*")
        if path.is_file() and path.parent.name not in ("logs", "locks")
    }


def flip_bit(path, at=-10):
    content = bytearray(path.read_bytes())
    content[at] ^= 4
    path.write_bytes(content)


def spoil(path, at=-10):
    """Beyond what a checksum can mend."""
    content = bytearray(path.read_bytes())
    content[at] ^= 0xFF
    path.write_bytes(content)


def command(*arguments):
    return [sys.executable, "-m", "bgdask", *map(str, arguments)]


def call(*arguments):
    return subprocess.run(command(*arguments), capture_output=True, text=True, timeout=180)
