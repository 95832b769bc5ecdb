"""Peak memory of `run` on one core at 1080p, and on ten times the footage.

python -m benchmarks.memory
"""

import tempfile
from pathlib import Path

from benchmarks import footage
from benchmarks.speed import compile_kernels
from benchmarks.timing import command

if __name__ == "__main__":
    compile_kernels()
    for seconds in 60, 600:
        with tempfile.TemporaryDirectory() as folder:
            video = footage.quiet(seconds)[0]
            cost = command("run", video, "--out", Path(folder, "store"), "--workers", 1)
        print(f"{seconds} s of 1080p: {cost.peak:.2f} GB in driver and worker together (goal 2)")
