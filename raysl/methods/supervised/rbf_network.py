"""Single RBF networks as plain, supervised scikit-learn estimators."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from raysl.core.errors import InputError
from raysl.core.rows import Floats
from raysl.learners.rbf.network import RBFLearner
from raysl.methods.base import checks
from raysl.methods.base.types import MatrixLike, RandomState, TargetLike


class _Network(BaseEstimator):
    n_centers: Any
    width: Any
    p: Any
    random_state: Any
    _network: Any

    def _as_learner(self) -> RBFLearner:
        """Lets a committee train this as one of its own members."""
        return RBFLearner(
            checks.whole("n_centers", self.n_centers),
            checks.positive("width", self.width),
            checks.number("p", self.p, 1),
        )

    def _learn(self, X: Floats, y: NDArray[Any], n_classes: int, online: bool) -> Self:
        # The output weights are a least-squares fit to every row so far, so the rows are kept.
        if online:
            X, y = np.concatenate([self._rows[0], X]), np.concatenate([self._rows[1], y])
        seed = check_random_state(self.random_state).randint(2**31)
        previous = self._network if online else None
        self._network = self._as_learner().fit(
            X, y, n_classes=n_classes, seed=seed, previous=previous
        )
        self._rows: tuple[Floats, NDArray[Any]] = (np.array(X), np.array(y))
        network = getattr(self._network, "network", self._network)
        self.centers_ = network.centers
        with np.errstate(divide="ignore"):
            self.widths_ = np.sqrt(0.5 / network.gammas)
        return self

    def _output(self, X: Any) -> Floats:
        check_is_fitted(self, "centers_")
        return self._network.predict(validate_data(self, X, reset=False))


class RBFNetworkRegressor(RegressorMixin, _Network):
    """An RBF network: k-means places Gaussian units, and least squares weights them.

    Section 11.2.3 of M. F. Abdel Hady, *Semi-Supervised Learning with Committees*, 2010.
    It measures distances on the columns as given, so scale them first.

    Parameters
    ----------
    n_centers : int, default=20
        Hidden units, or one for each distinct row if those are fewer.
    width : float, default=2.0
        A unit's width, as a multiple of the mean distance to its two nearest centres.
    p : float, default=2
        The order of the Minkowski distance. 2, 3, 4 and 5 are the fastest.
    random_state : int, optional

    Attributes
    ----------
    centers_ : ndarray of shape (n_units, n_features)
    widths_ : ndarray of shape (n_units,)
    """

    def __init__(
        self,
        n_centers: int = 20,
        *,
        width: float = 2.0,
        p: float = 2,
        random_state: RandomState = None,
    ) -> None:
        self.n_centers = n_centers
        self.width = width
        self.p = p
        self.random_state = random_state

    def fit(self, X: MatrixLike, y: TargetLike) -> Self:
        """Train on rows that all have a value."""
        X, y = validate_data(self, X, y, y_numeric=True)
        return self._learn(X, y.astype(np.float64), 0, online=False)

    def predict(self, X: MatrixLike) -> Floats:
        """The predicted value of each row."""
        return self._output(X)


class RBFNetworkClassifier(ClassifierMixin, _Network):
    """An RBF network with Gaussian units placed by k-means within each class.

    Algorithms 12 (`fit`) and 13 (`partial_fit`) of M. F. Abdel Hady, *Semi-Supervised Learning
    with Committees*, 2010. It measures distances on the columns as given, so scale them first.

    Parameters
    ----------
    n_centers : int, default=10
        Hidden units for each class. `partial_fit` may add more.
    width : float, default=1.0
        A unit's width, as a multiple of the distance to the nearest centre of another class.
    p : float, default=2
        The order of the Minkowski distance.
    random_state : int, optional

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    centers_ : ndarray of shape (n_units, n_features)
    widths_ : ndarray of shape (n_units,)
    """

    def __init__(
        self,
        n_centers: int = 10,
        *,
        width: float = 1.0,
        p: float = 2,
        random_state: RandomState = None,
    ) -> None:
        self.n_centers = n_centers
        self.width = width
        self.p = p
        self.random_state = random_state

    def fit(self, X: MatrixLike, y: TargetLike) -> Self:
        """Train on rows that all have a class."""
        X, y = validate_data(self, X, y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        return self._learn(X, codes, len(self.classes_), online=False)

    def partial_fit(self, X: MatrixLike, y: TargetLike, classes: ArrayLike | None = None) -> Self:
        """Add rows. One that lies beyond its nearest unit's width becomes a new unit.

        The first call needs ``classes``: every class that will occur. All rows are kept.
        """
        online = hasattr(self, "centers_")
        X, y = validate_data(self, X, y, reset=not online)
        check_classification_targets(y)
        if not online:
            if classes is None:
                raise InputError("classes must be passed on the first call to partial_fit.")
            self.classes_ = np.unique(classes)
        if len(unknown := np.setdiff1d(y, self.classes_)):
            raise InputError(f"y holds {unknown.tolist()[0]!r}, which is not among the classes.")
        return self._learn(X, np.searchsorted(self.classes_, y), len(self.classes_), online)

    def predict_proba(self, X: MatrixLike) -> Floats:
        """Probabilities of shape (n_rows, n_classes), in the order of ``classes_``."""
        return self._output(X)

    def predict(self, X: MatrixLike) -> NDArray[Any]:
        """The most probable class of each row."""
        best = self._output(X).argmax(axis=1)
        return self.classes_[best]
