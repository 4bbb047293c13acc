"""OLTV as a scikit-learn classifier."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from raysl.core.errors import InputError
from raysl.data.labels import Labels, split_labels
from raysl.estimators import checks
from raysl.estimators.base import CommitteeClassifier
from raysl.estimators.rounds import require_numbers, round_sizes
from raysl.estimators.training import Training
from raysl.estimators.views import make_two_views, view_roster
from raysl.methods.oltv import OLTV, SAMPLE_ROWS


class OLTVClassifier(CommitteeClassifier):
    """OLTV: learns from as little as one labelled example, given two views.

    Z.-H. Zhou, D.-C. Zhan and Q. Yang, 2007. The first round labels the rows that are most like
    the examples in the views' canonical projections, and Co-Training follows. If all examples are
    of one class, the rows least like them become a second class.

    Parameters
    ----------
    estimator : str, scikit-learn classifier, or a list of two, default="svm"
    views : list of two views, optional
        As in `CoTrainingClassifier`. By default the columns are split at random.
    n_components : int, default=10
        The most pairs of canonical projections.
    n_seeds : int, default=40
        Rows that the first round labels, shared by the class priors, at least one a class.
    other_label : optional
        With one labelled class, the name of the other. By default "other" for text, and else 0,
        or 1 if that is taken.
    prior : float, default=0.5
        With one labelled class, the share of the pool that is thought to belong to it.
    max_iter : int, default=10
        Rounds, the first included.
    pool_size : int, "all" or "auto", default="auto"
        Candidates that each member sees in a round.
    growth : int or "auto", default="auto"
        Rows that each member picks in a round, shared by the class priors, at least one a class.
    preprocess, missing_label, backend, random_state, verbose
        As in `CoBCClassifier`, whose ``history_`` and ``pseudo_labels_`` it also has.
    """

    _name = "oltv"
    _space: ClassVar[dict[str, Any]] = {
        "estimator": ["svm", "lda", "bayes", "knn"],
        "n_components": {"low": 1, "high": 20},
        "n_seeds": {"low": 10, "high": 200, "log": True},
    }
    _small: ClassVar[dict[str, Any]] = {"max_iter": 3}

    def __init__(
        self,
        estimator: Any = "svm",
        *,
        views: Any = None,
        n_components: int = 10,
        n_seeds: int = 40,
        other_label: Any = None,
        prior: float = 0.5,
        max_iter: int = 10,
        pool_size: int | str = "auto",
        growth: int | str = "auto",
        preprocess: str | None = "auto",
        missing_label: Any = None,
        backend: Any = "auto",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.views = views
        self.n_components = n_components
        self.n_seeds = n_seeds
        self.other_label = other_label
        self.prior = prior
        self.max_iter = max_iter
        self.pool_size = pool_size
        self.growth = growth
        self.preprocess = preprocess
        self.missing_label = missing_label
        self.backend = backend
        self.random_state = random_state
        self.verbose = verbose

    def _method(self, data: Training) -> OLTV:
        require_numbers(data, "OLTV")
        make_two_views(data, self.views, "OLTV")
        return OLTV(
            view_roster(data, self.estimator, self.views),
            checks.whole("max_iter", self.max_iter, 0),
            *round_sizes(self, data, 2),
            checks.whole("n_components", self.n_components),
            checks.whole("n_seeds", self.n_seeds),
            checks.number("prior", self.prior, 0.001, 0.999),
        )

    def _encoder_pool_rows(self) -> int:
        return SAMPLE_ROWS if self.max_iter else 0

    def _split_labels(self, y: Any) -> Labels:
        labels = split_labels(y, task=self._task, missing_label=self.missing_label, training=False)
        assert labels.classes is not None
        if len(labels.classes) > 1:
            return super()._split_labels(y)
        (own,), other = labels.classes.tolist(), self.other_label
        if other is None:
            other = "other" if isinstance(own, str) else type(own)(not own)
        if other == own or isinstance(other, str) != isinstance(own, str):
            raise InputError(
                f"other_label must differ from the labelled class, {own!r}, and be of its type, "
                f"so it cannot be {other!r}."
            )
        classes, codes = np.unique([own, other], return_inverse=True)
        return replace(labels, y=np.full(len(labels.y), codes[0]), classes=classes)
