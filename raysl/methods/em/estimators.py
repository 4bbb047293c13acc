"""Generative EM as a scikit-learn estimator."""

from __future__ import annotations

from dataclasses import KW_ONLY, replace
from typing import Any, ClassVar

import numpy as np

from raysl.core.errors import InputError
from raysl.core.limits import check_limit
from raysl.core.pool import Pool
from raysl.core.rows import Ints, Matrix, is_sparse
from raysl.data.features.encoder import Encoder
from raysl.methods.base import checks
from raysl.methods.base.estimator import CommitteeClassifier
from raysl.methods.base.parameters import parameters
from raysl.methods.committees.rounds import require_numbers, whole_pool_size
from raysl.methods.em.densities import Counts, Gaussians
from raysl.methods.em.method import EM
from raysl.methods.setup.training import Training


def for_weighted_words(X: Matrix, rounds: int, columns: Ints | None = None) -> EM:
    """For rows such as TF-IDF's, whose weights are far smaller than counts."""
    words = X if columns is None else X[:, columns]
    length = float(np.sqrt(np.square(words.data).sum() / words.shape[0])) or 1.0
    density = Counts.of(X, 0.02 * length, columns)
    return EM(rounds, density, pool_weight=0.2, sharpness=3 / length, balance=True)


@parameters
class EMClassifier(CommitteeClassifier):
    """Naive Bayes or a Gaussian mixture, improved by EM over the whole pool.

    Section 5.4 of M. F. Abdel Hady, *Semi-Supervised Learning with Committees*, 2010. A round is
    one pass. It suits words and other counts. Where the model is wrong, the pool does harm.

    Parameters
    ----------
    distribution : {"auto", "multinomial", "gaussian"}, default="auto"
        "auto" is multinomial for text and for sparse rows without negative values. Gaussians have
        independent columns.
    n_components : int, default=1
        Components of each class, at most the number of labeled rows.
    pool_weight : float or "auto", default="auto"
        The weight of a pool row, from 0 to 1. "auto" makes the pool weigh as much as the labels,
        or is 0.2 for weighted words.
    alpha : float or "auto", default="auto"
        Added to every count, or the rows of overall variance added to each Gaussian. "auto" is 1.
        For weighted words such as TF-IDF, "auto" smooths less, sharpens the densities, and holds
        the classes to the labels' shares.
    max_iter : int, default=30
    tol : float, default=1e-4
        Stop when the objective changes by less than this share.
    pool_size : int or "all", default="all"
        A number limits the work to a uniform sample, which is held in memory.
    preprocess, missing_label, backend, random_state, verbose
        As in `CoBCClassifier`. Counts are left unscaled.

    Attributes
    ----------
    history_ : list of dict
        One record a round, with the ``objective`` of the model that it began with.
    pseudo_labels_ : pyarrow.Table
        Up to 5,000 pool rows as the model labels them. ``predict`` gives the rest.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = EMClassifier(distribution="multinomial").fit(X[:50], y[:50], unlabeled=X[50:1500])
    >>> model.score(X[1500:], y[1500:]) > 0.7
    True
    """

    _name = "em"
    _space: ClassVar[dict[str, Any]] = {
        "n_components": {"low": 1, "high": 4},
        "pool_weight": {"low": 0.001, "high": 1.0, "log": True},
    }
    _small: ClassVar[dict[str, Any]] = {"max_iter": 3}

    _: KW_ONLY
    distribution: str = "auto"
    n_components: int = 1
    pool_weight: float | str = "auto"
    alpha: float | str = "auto"
    max_iter: int = 30
    tol: float = 1e-4
    pool_size: int | str = "all"

    def _learns_from(self, pool: Pool) -> bool:
        return self.max_iter != 0

    def _adjusted(self, encoder: Encoder) -> Encoder:
        if encoder.raw or not (self.distribution == "multinomial" or encoder.layout.is_sparse):
            return encoder
        count = len(encoder.scale)
        return replace(encoder, center=np.zeros(count), scale=np.ones(count))

    def _method(self, data: Training) -> EM:
        require_numbers(data, "em")
        X, rounds = (
            data.X if data.survey is None else data.survey,
            checks.whole("max_iter", self.max_iter, 0),
        )
        name = checks.choice("distribution", self.distribution, ["auto", "multinomial", "gaussian"])
        words = data.encoder.words()
        counts = is_sparse(X) and (words is not None or min(X.min(), data.X.min()) >= 0)
        alpha = 1.0 if self.alpha == "auto" else checks.number("alpha", self.alpha)
        if name == "gaussian" or (name == "auto" and not counts):
            method = EM(rounds, Gaussians.of(X, alpha))
        elif self.alpha == "auto" and is_sparse(X) and (X.data % 1).any():
            method = for_weighted_words(X, rounds, words)
        else:
            method = EM(rounds, Counts.of(X, checks.positive("alpha", alpha), words))
        if self.pool_weight != "auto":
            method = replace(
                method, pool_weight=checks.number("pool_weight", self.pool_weight, 0, 1)
            )
        count = checks.whole("n_components", self.n_components)
        if count > len(data.y):  # a component that starts without a row never gains one
            raise InputError(
                f"n_components is {count:,}, but each starts from a labeled row, and there are "
                f"{len(data.y):,}."
            )
        check_limit("components", count * len(np.unique(data.y)))
        return replace(
            method,
            n_components=count,
            pool_size=whole_pool_size(self.pool_size, data),
            tol=checks.number("tol", self.tol),
        )

    def _seconds(self, method: Any, data: Training) -> float:
        return 2e-6 * method.max_iter * method.pool_size
