"""Binary Hoeffding trees (Domingos and Hulten) over numeric features.

A sample goes from a node to `child + (x[feature] > threshold)`. A leaf is its own child and has a
threshold that nothing exceeds, so a batch can descend in step, with no branch to mispredict.
"""

import math
from typing import NamedTuple

import numpy as np

from bgdask.kernels.jit import inline, kernel

NEVER = float(np.finfo(np.float32).max)
CUTS = 7
"""Thresholds tried for each feature."""
LOG_DOUBT = math.log(1e3)
"""ln(1 / δ) in the Hoeffding bound."""
INHERITED = 0.25
"""The share of its parent's votes that a new leaf starts with."""
BATCH = 32


class Trees(NamedTuple):
    """A forest's whole state. The first axis of each array is the tree."""

    subset: np.ndarray  # (k): the features that the tree may test
    size: np.ndarray  # nodes in use
    feature: np.ndarray  # (node)
    threshold: np.ndarray  # (node)
    child: np.ndarray  # (node)
    votes: np.ndarray  # (node, class): weight seen, and inherited
    slot: np.ndarray  # (node): a leaf's row in the arrays below
    samples: np.ndarray  # (slot): samples seen
    weight: np.ndarray  # (slot, class): weight seen
    moments: np.ndarray  # (slot, class, 2, k): mean, and sum of squared deviations


@inline
def _impurity(no: float, yes: float) -> float:
    """Gini impurity, scaled to reach 1, times the weight."""
    return 4 * no * yes / (no + yes + 1e-12)


@inline
def share_below(cut: float, mean: float, spread: float) -> float:
    """An algebraic curve within 0.02 of the normal distribution function."""
    z = (cut - mean) / spread
    z *= 0.78 + 0.22 * z * z
    return 0.5 + 0.5 * z / math.sqrt(1 + z * z)


@inline
def _best_cut(weight: np.ndarray, moments: np.ndarray, k: int) -> tuple[float, float, float, float]:
    """Gain, threshold and each class's share below it, with feature `k` Gaussian in each class."""
    no, yes = weight[0], weight[1]
    mean0, mean1 = moments[0, 0, k], moments[1, 0, k]
    floor = 1e-3 * abs(mean1 - mean0) + 1e-12
    spread0 = math.sqrt(max(moments[0, 1, k], 0) / no) + floor
    spread1 = math.sqrt(max(moments[1, 1, k], 0) / yes) + floor
    low, high = min(mean0 - spread0, mean1 - spread1), max(mean0 + spread0, mean1 + spread1)
    best = (0.0, 0.0, 0.0, 0.0)
    for step in range(1, CUTS + 1):
        cut = low + (high - low) * step / (CUTS + 1)
        below0, below1 = share_below(cut, mean0, spread0), share_below(cut, mean1, spread1)
        left = _impurity(no * below0, yes * below1)
        right = _impurity(no * (1 - below0), yes * (1 - below1))
        gain = (_impurity(no, yes) - left - right) / (no + yes)
        if gain > best[0]:
            best = (gain, cut, below0, below1)
    return best


@kernel
def _try_split(trees: Trees, t: int, node: int, patience: float) -> None:
    """Split a leaf whose best feature surely beats the second, or ties with it for too long."""
    slot, first = trees.slot[t, node], trees.size[t]
    weight, moments, samples = trees.weight[t, slot], trees.moments[t, slot], trees.samples[t, slot]
    if min(weight[0], weight[1]) == 0:
        return
    best, second, chosen = (0.0, 0.0, 0.0, 0.0), 0.0, 0
    for k in range(trees.subset.shape[1]):
        found = _best_cut(weight, moments, k)
        second = max(second, min(found[0], best[0]))
        if found[0] > best[0]:
            best, chosen = found, k
    gain, cut, below0, below1 = best
    sure = gain - second > math.sqrt(LOG_DOUBT / (2 * samples))
    if not sure and gain * samples < patience * first:
        return
    trees.feature[t, node], trees.threshold[t, node] = trees.subset[t, chosen], cut
    trees.child[t, node], trees.size[t] = first, first + 2
    trees.slot[t, first], trees.slot[t, first + 1] = slot, (first + 1) // 2
    for label, below in ((0, below0), (1, below1)):
        inherited = INHERITED * trees.votes[t, node, label]
        trees.votes[t, first, label] = inherited * below
        trees.votes[t, first + 1, label] = inherited * (1 - below)
    trees.samples[t, slot] = 0
    weight[:] = 0
    moments[:] = 0


@kernel
def learn(
    trees: Trees, x: np.ndarray, y: np.ndarray, weights: np.ndarray, grace: int, patience: float
) -> None:
    """Show each tree the samples in turn, with `weights[tree, sample]`."""
    picked = np.empty(trees.subset.shape[1], np.float32)
    votes, slots, samples = trees.votes, trees.slot, trees.samples
    totals, moments, size = trees.weight, trees.moments, trees.size
    for t in range(len(size)):
        feature, threshold, child = trees.feature[t], trees.threshold[t], trees.child[t]
        subset = trees.subset[t]
        for i in range(len(x)):
            weight, label = weights[t, i], y[i]
            if weight == 0:
                continue
            node = 0
            while child[node] != node:
                node = child[node] + (x[i, feature[node]] > threshold[node])
            votes[t, node, label] += weight
            if size[t] == len(child):
                continue
            slot = slots[t, node]
            samples[t, slot] += 1
            totals[t, slot, label] += weight
            share = np.float32(weight / totals[t, slot, label])
            for k in range(len(subset)):
                picked[k] = x[i, subset[k]]
            for k in range(len(subset)):
                deviation = picked[k] - moments[t, slot, label, 0, k]
                moments[t, slot, label, 0, k] += share * deviation
                moments[t, slot, label, 1, k] += weight * (np.float32(1) - share) * deviation**2
            if samples[t, slot] % grace == 0:
                _try_split(trees, t, node, patience)


@kernel
def vote(trees: Trees, x: np.ndarray) -> np.ndarray:
    """The mean over the trees of the share of class 1 in each sample's leaf."""
    total = np.zeros(len(x), np.float32)
    nodes = np.empty(BATCH, np.uint32)
    count = len(trees.size)
    for start in range(0, len(x), BATCH):
        batch, out = x[start : start + BATCH], total[start : start + BATCH]
        for t in range(count):
            feature, threshold, child = trees.feature[t], trees.threshold[t], trees.child[t]
            votes = trees.votes[t]
            nodes[:] = 0
            moved = True
            while moved:
                moved = False
                for i in range(len(batch)):
                    node = nodes[i]
                    nodes[i] = child[node] + np.uint32(batch[i, feature[node]] > threshold[node])
                    moved |= nodes[i] != node
            for i in range(len(batch)):
                no, yes = votes[nodes[i], 0], votes[nodes[i], 1]
                out[i] += (yes + 1e-6) / (no + yes + 2e-6) / count
    return total
