"""The plot of accuracy against speed, on the labelled sequences."""

import json
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import bgdask
from benchmarks import accuracy, footage, peers


def ours() -> peers.Measured:
    """Leave-one-out F, and CPU time from frames in memory to masks, as for the peers."""
    if not accuracy.RESULTS.exists():
        accuracy.main()
    seconds = pixels = 0
    for sequence in peers.sequences():
        frames = np.stack(list(footage.enlarged(sequence.frames, 1)))
        started = time.process_time()
        pixels += bgdask.subtract(frames, workers=1).size
        seconds += time.process_time() - started
    return peers.Measured(json.loads(accuracy.RESULTS.read_text()), 1e9 * seconds / pixels)


def plot(path: Path) -> None:
    figure = Figure((6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    for name, (f, ns) in (
        {name: peers.measured(name) for name in peers.PEERS} | {"bgdask": ours()}
    ).items():
        mean, colour = np.mean(list(f.values())), "#d1495b" if name == "bgdask" else "#30638e"
        print(f"{name}: F {mean:.3f}, {ns:.1f} ns a pixel")
        axes.scatter(1000 / ns, mean, 60, colour)
        axes.annotate(name, (1000 / ns, mean), (0, 8), textcoords="offset points", ha="center")
    axes.set(xscale="log", xlim=(1, 300), ylim=(0.65, 1), ylabel="mean F-measure")
    axes.set_xlabel("megapixels a second on one core, without decoding")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=120)
