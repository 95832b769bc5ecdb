"""From the timestamps of a file's packets to the times of its rows."""

from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from bgdask.io.footage.recording import LOST
from bgdask.io.footage.video.scan import NONE

_REORDER = 20
"""A frame is shown within so many places of its packet."""
_LONGEST_LOSS = 600
"""Seconds. A longer hole is a gap in the footage, and gets no rows."""


class Timing(NamedTuple):
    """The rows of a recording, in the order shown."""

    packet: NDArray[np.int64]
    seconds: NDArray[np.float64]
    last: float
    """How long the last row is shown."""


def repaired(
    packets: NDArray[np.void], tick: float, period: float, *, joinable: bool
) -> NDArray[np.float64]:
    """Each packet's time in seconds, or NaN, with stray values, wraps and restarts mended.

    A `joinable` format has true decoding times, which show even a short step back.
    """
    times = np.full(len(packets), np.nan)
    known = np.flatnonzero(packets["pts"] != NONE)
    if len(known):
        ticks, dts = packets["pts"][known].astype(np.float64), packets["dts"][known]
        times[known] = _unwrapped((ticks - ticks[0]) * tick, dts * joinable, period)
    return times


def _unwrapped(
    times: NDArray[np.float64], dts: NDArray[np.int64], period: float
) -> NDArray[np.float64]:
    steps = np.diff(times)
    if len(times) < 3 or steps.min() > 0:
        return times
    restarts = (np.diff(dts) < 0) & (dts[1:] != NONE) & (steps < 0)
    moves = abs(np.argsort(times, kind="stable") - np.arange(len(times)))
    if moves.max() <= _REORDER and not restarts.any():
        return times
    period = _median(np.diff(np.sort(times)), period)
    reach = _REORDER * period * max(1.0, _median(abs(steps), period) / (3 * period))
    around = np.median(sliding_window_view(np.pad(times, 2, mode="edge"), 5), axis=1)
    stray = abs(times - around) > reach
    times = np.where(stray, around, times)
    restarts = (restarts & ~stray[1:] & ~stray[:-1]) | (np.diff(times) < -reach)
    runs = np.split(times, np.flatnonzero(restarts) + 1)
    for before, run in pairwise(runs):
        run += before.max() + period - run.min()
    return np.concatenate(runs)


def without_clock_changes(
    times: NDArray[np.float64], local: NDArray[np.float64], period: float
) -> NDArray[np.float64]:
    """For timestamps that are a `local` clock: close the step where it goes to summer time."""
    steps = np.diff(times)
    on_the_hour = (local[1:] + 2) % 1800 < 4
    changes = on_the_hour & ((abs(steps - 3600) < 2) | (abs(steps - 1800) < 2))
    excess = np.where(changes, steps - _median(steps[~changes], period), 0)
    return times - np.cumsum([0, *excess]) if changes.any() else times


def _median(steps: NDArray[np.float64], otherwise: float) -> float:
    steps = np.sort(steps[steps > 0])
    return float(steps[(len(steps) - 1) // 2]) if len(steps) else otherwise


def filled(times: NDArray[np.float64], period: float) -> NDArray[np.float64]:
    """Increasing times from 0, for rows in the order shown. Unknown ones are interpolated."""
    rows = np.arange(len(times))
    known = rows[~np.isnan(times)]
    values, firsts = np.unique(np.sort(times[known]), return_index=True)
    if len(values) < 2:
        return rows.astype(np.float64) * period
    known = known[firsts]
    beyond = rows - np.clip(rows, known[0], known[-1])
    period = _median(np.diff(values) / np.diff(known), period)
    times = np.interp(rows, known, values) + beyond * period
    return times - times[0]


def steadied(timing: Timing, tick: float, stated: Fraction | None) -> Timing:
    """Undo the rounding of a steady rate to whole ticks, which would depend on the container."""
    seconds = timing.seconds
    if len(seconds) < 2:
        return timing
    usual = _median(np.diff(seconds), timing.last)
    mean = np.rint(np.diff(seconds) / usual).sum() / seconds[-1]
    for rate in filter(None, (stated, round(mean), Fraction(round(mean * 1.001) * 1000, 1001))):
        places = np.rint(seconds * float(rate))
        near = abs(seconds - places / float(rate)).max() <= min(tick, 0.001) + 1e-9
        if near and np.diff(places).min() >= 1 and abs(usual * rate - 1) < 0.1:
            return Timing(timing.packet, places / float(rate), 1 / float(rate))
    return timing._replace(last=timing.last if 0.2 < timing.last / usual < 20 else usual)


def with_lost_rows(timing: Timing, packets: NDArray[np.void]) -> Timing:
    """Add rows for the holes in a steady rate that lie beside damage. Other holes are gaps."""
    steps = np.diff(timing.seconds)
    period = _median(steps, timing.last)
    missing = np.maximum(np.rint(steps / period).astype(np.int64) - 1, 0)
    if not missing.any() or np.mean(abs(steps / period - 1) < 0.3) < 0.6:
        return timing
    slack = packets["slack"]
    usual = np.median(slack[slack > 0]) if (slack > 0).any() else 0
    # Bytes that belong to no packet, beyond a container's own padding, once held frames.
    unexplained = slack > 2 * usual + np.median(packets["size"]) * 2 + packets["size"] // 16 + 64
    damaged = np.concatenate([[0], np.cumsum((packets["damage"] != 0) | unexplained)])
    beside = timing.packet[1:, None] + np.array([-6, 7], np.int64)
    missing *= np.diff(damaged[np.clip(beside, 0, len(packets))]).ravel() > 0
    missing *= (steps < _LONGEST_LOSS) & (missing < 1000 + 10 * len(packets))
    if missing.sum() > 1000 + 10 * len(packets):
        return timing
    places = np.concatenate([[0], np.cumsum(missing + 1)])
    packet = np.full(places[-1] + 1, LOST)
    packet[places] = timing.packet
    return Timing(packet, np.interp(np.arange(len(packet)), places, timing.seconds), timing.last)
