"""An archive's life, played at random against a simple model of what its store must hold.

The job is the real one but for the subtraction, so that each frame's mask is known.
"""

import os
import shutil
import tempfile
from collections import Counter
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

import bgdask
from bgdask.runtime.pool import using
from tests import kills, stores
from tests.io.archives import remux
from tests.results.scenes import InThisProcess, WhiteIsForeground, film

FPS, SECONDS, SHAPE = 1, 120, (48, 64)
START = np.datetime64("2024-01-31T23:52:00", "s")
"""The slots lie over several spans, and a midnight."""
SLOTS = st.integers(0, 7)
FILES = st.integers(0, 99)


class Take(NamedTuple):
    """What a file shows: a scene of its own, from some second after START."""

    scene: int
    second: int
    frames: int

    def moments(self):
        return {(self.second + n, self.scene, n) for n in range(self.frames)}


@cache
def masks_of(scene):
    """A block that jumps about, and a line that spells out the scene and the frame."""
    masks = np.zeros((SECONDS, *SHAPE), np.uint8)
    for n, (y, x) in enumerate(
        np.random.default_rng(scene).integers([4, 0], [38, 54], (SECONDS, 2))
    ):
        masks[n, y : y + 10, x : x + 10] = 1
        masks[n, 0, :16] = np.unpackbits(np.array([scene, n], np.uint8))
    return masks


class Life(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        self.root = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.stack.enter_context(using(InThisProcess()))
        for module in "span", "comparing":
            self.stack.enter_context(
                patch(f"bgdask.stages.masks.{module}.Subtraction", WhiteIsForeground)
            )
        self.footage, self.store = self.root / "footage", self.root / "store"
        self.files, self.scenes, self.free = {}, 0, set(range(8))
        self.must, self.may, self.pruned, self.horizon = set(), set(), set(), -1

    def teardown(self):
        with self.stack:
            self.run()
            assert bgdask.verify(self.store).exit_status == 0

    def record(self, second, frames=SECONDS, path=None, scene=None):
        self.scenes += 1
        take = Take(scene or self.scenes, second, frames)
        clock = (START + second).item()
        path = path or self.footage / f"disk{self.scenes}" / f"gate_{clock:%Y%m%d_%H%M%S}.mp4"
        whole = film(self.root / "whole.mp4", masks_of(take.scene), FPS)
        remux(whole, path, keep=lambda packet: packet < frames)
        self.files[path] = take

    def pick(self, number):
        return sorted(self.files)[number % len(self.files)]

    def elsewhere(self, path, suffix=None):
        self.scenes += 1
        (folder := self.footage / f"disk{self.scenes}").mkdir()
        return (folder / path.name).with_suffix(suffix or path.suffix)

    @initialize(slot=SLOTS)
    def begin(self, slot):
        self.add(slot, SECONDS)
        self.run()

    @rule(slot=SLOTS, frames=st.sampled_from([SECONDS, SECONDS, 70]))
    def add(self, slot, frames):
        if slot in self.free:
            self.free.remove(slot)
            self.record(slot * SECONDS, frames)

    @rule(slot=SLOTS)
    def wrong_clock(self, slot):
        self.record(slot * SECONDS + 35)

    @precondition(lambda self: self.files)
    @rule(number=FILES, change=st.sampled_from(["grow", "overwrite", "empty", "delete", "touch"]))
    def change(self, number, change):
        path = self.pick(number)
        take = self.files[path]
        if change == "grow":
            self.record(take.second, SECONDS, path, take.scene)
        elif change == "overwrite":
            self.record(take.second, SECONDS, path)
        elif change == "touch":
            os.utime(path)
        else:
            del self.files[path]
            path.write_bytes(b"") if change == "empty" else path.unlink()

    @precondition(lambda self: self.files)
    @rule(number=FILES, suffix=st.sampled_from([None, ".mkv", ".ts"]), keep=st.booleans())
    def move_copy_or_remux(self, number, suffix, keep):
        path = self.pick(number)
        target = self.elsewhere(path, suffix)
        take = self.files[target] = self.files[path]
        if suffix:
            self.record(take.second, take.frames, target, take.scene)
        else:
            shutil.copy2(path, target)
        if not keep:
            del self.files[path]
            path.unlink()

    @rule(slot=SLOTS)
    def run_while_unmounted(self, slot):
        """With new footage on another disk."""
        files, self.files = self.files, {}
        self.footage.rename(self.root / "away")
        self.footage.mkdir()
        self.add(slot, SECONDS)
        self.run()
        for folder in self.footage.iterdir():
            folder.rename(self.root / "away" / folder.name)
        self.footage.rmdir()
        (self.root / "away").rename(self.footage)
        self.files |= files

    def on_disk(self):
        return {moment for take in self.files.values() for moment in take.moments()}

    def job(self):
        (self.footage / "nothing.mp4").touch()
        return bgdask.run(self.footage, self.store, camera_pattern="gate")

    @rule()
    def run(self):
        self.job()
        self.may |= self.on_disk()
        self.must |= {moment for moment in self.on_disk() if moment[0] >= self.horizon}
        self.check()

    @rule(step=st.integers(0, 400))
    def run_and_be_killed(self, step):
        kills.survives(step, self.job)
        self.may |= self.on_disk()

    @rule(second=st.integers(0, 6 * SECONDS), step=st.none() | st.integers(0, 400))
    def prune(self, second, step):
        before = (START + second).item()
        if step is not None:
            kills.survives(step, bgdask.prune, self.store, before=before)
        bgdask.prune(self.store, before=before)
        self.pruned |= {moment for moment in self.must if moment[0] < second}
        self.must, self.horizon = self.must - self.pruned, max(self.horizon, second)
        assert min((moment[0] for moment in self.check()), default=second) >= second

    def check(self):
        found = Counter()
        for camera in stores.tree(self.store).children.values():
            seconds = (camera["time"].values - START) / np.timedelta64(1, "s")
            assert (np.diff(seconds) > 0).all()
            for second, mask in zip(seconds.tolist(), camera["mask"].values, strict=True):
                if mask[0, 0] != 255:  # Its file went between a killed run and the next.
                    scene, frame = np.packbits(mask[0, :16]).tolist()
                    assert np.array_equal(mask, masks_of(scene)[frame])
                    found[second, scene, frame] += 1
        assert set(found.values()) <= {1}
        assert self.must <= found.keys() <= self.may - self.pruned
        return found


TestLife = Life.TestCase
TestLife.settings = settings(
    max_examples=int(os.environ.get("BGDASK_LIVES", 20)),
    stateful_step_count=20,
    phases=[Phase.generate],  # Shrinking a failure would take many minutes.
    suppress_health_check=list(HealthCheck),
)
