"""The online forest as a scikit-learn classifier."""

from dataclasses import replace
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from bgdask.survey.forest import LEAVES, TREES, Forest

RATE, PATIENCE = 2, 0.02
"""Its trees grow sooner than the cascade's, whose samples are many and far from independent."""


class OnlineForestClassifier(ClassifierMixin, BaseEstimator):
    """A cost-sensitive online random forest of Hoeffding trees; one for each of several classes.

    Every class weighs the same, however rare. It keeps no samples, and its size is fixed.

    >>> forest = bgdask.OnlineForestClassifier().partial_fit(X, y, classes=[0, 1])
    >>> forest.predict(X)
    """

    def __init__(
        self,
        n_estimators: int = TREES,
        max_leaves: int = LEAVES,
        max_features: int = 32,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_estimators, self.max_leaves = n_estimators, max_leaves
        self.max_features, self.random_state = max_features, random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        if hasattr(self, "forests_"):
            del self.forests_
        return self.partial_fit(X, y)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Go on learning. The first call must name `classes`, unless `y` holds them all."""
        first = not hasattr(self, "forests_")
        samples, labels = validate_data(self, X, y, reset=first, dtype=np.float32, order="F")
        check_classification_targets(labels)
        if first:
            self._plant(unique_labels(labels if classes is None else classes))
        if not np.isin(labels, self.classes_).all():
            raise ValueError(f"y holds labels that are not among the classes {self.classes_}")
        for label, forest in zip(self.classes_[::-1], self.forests_, strict=False):
            forest.learn(samples.T, labels == label)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        table = validate_data(self, X, reset=False, dtype=np.float32, order="F").T
        scores = [forest.score(table).astype(float).clip(1e-9, 1) for forest in self.forests_[::-1]]
        if len(self.classes_) == 2:
            scores.insert(0, 1 - scores[0])
        return np.column_stack(scores) / np.sum(scores, axis=0)[:, None]

    def predict(self, X: ArrayLike) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _plant(self, classes: np.ndarray) -> None:
        """The forests are those of the last class first. Two classes need only that one."""
        if min(self.n_estimators, self.max_leaves, self.max_features) < 1:
            raise ValueError("n_estimators, max_leaves and max_features must be at least 1")
        sizes = self.n_features_in_, self.n_estimators, self.max_leaves
        count = 1 if len(classes) == 2 else len(classes)
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        self.classes_ = classes
        forests = (Forest.plant(*sizes, seed + i, self.max_features) for i in range(count))
        self.forests_ = [replace(forest, rate=RATE, patience=PATIENCE) for forest in forests]
