"""The SVM's inputs and what is kept of its scores, on whole pictures."""

import numpy as np
from scipy import ndimage


def costs(features, mean, width, weight, slack=1):
    """d**2 - 2 ln w for each mode. The parameters are (feature, mode, y, x)."""
    distance = (features[:, None] - mean) / (width * slack)
    with np.errstate(divide="ignore"):
        rarity = -2 * np.log(weight / weight.max(axis=1, keepdims=True))
    return distance**2 + rarity


def surprises(*arguments):
    return np.log2(1 + costs(*arguments).min(axis=1)) / 8


def colour_ratios(colours, plate):
    """Darkening, brightening and change of hue, from the log ratio to the plate. Unscaled."""
    ratios = np.log((colours + 8) / (plate + 8))
    light = ratios.mean(axis=0)
    return np.maximum(-light, 0), np.maximum(light, 0), abs(ratios - light).sum(axis=0)


def quadratic_form(svm, inputs):
    """`inputs` is (input, ...)."""
    products = np.einsum("ij,i...,j...->...", np.tril(svm[:-1, :-1]), inputs, inputs)
    return products + np.tensordot(svm[:-1, -1], inputs, 1) + svm[-1, -1]


def cell_means(picture, cell):
    *others, height, width = picture.shape
    return picture.reshape(*others, height // cell, cell, width // cell, cell).mean(axis=(-3, -1))


def smooth(block):
    return ndimage.correlate(block, np.outer([1, 2, 1], [1, 2, 1]) / 16, mode="nearest")
