"""The diverse linear ensemble as a scikit-learn classifier."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import Any, ClassVar

from raysl.core.limits import check_limit
from raysl.methods.base import checks
from raysl.methods.base.estimator import CommitteeClassifier
from raysl.methods.base.parameters import parameters
from raysl.methods.committees.rounds import sample_size
from raysl.methods.diverse_linear.training import DiverseLinear
from raysl.methods.setup.training import Training


@parameters
class DiverseLinearClassifier(CommitteeClassifier):
    """Linear members that fit the labels and disagree as much as they can on the pool.

    From Z.-H. Zhou's talk *When Semi-Supervised Learning Meets Ensemble Learning*. It gives no
    pseudo-labels: the pool only measures diversity.

    Parameters
    ----------
    n_estimators : int, default=10
    C : float, default=0.1
        The weight of the squared hinge loss, against the size of the coefficients.
    diversity : float, default=1.0
        The weight of a member's mean agreement with the others, against its mean hinge loss.
    max_iter : int, default=5
        The most rounds, of 20 steps of L-BFGS each. 0 seeks diversity on the labeled rows only.
    pool_size : int, "all" or "auto", default="auto"
        Rows on which diversity counts. "auto" is ten a labeled row, from 2,000 to 20,000.
        "all" holds the whole pool in memory.
    preprocess, missing_label, backend, random_state, verbose
        As in `CoBCClassifier`, whose ``history_`` and ``pseudo_labels_`` it also has.
    """

    _name = "diverse-linear"
    _space: ClassVar[dict[str, Any]] = {
        "C": {"low": 0.001, "high": 10.0, "log": True},
        "diversity": {"low": 0.1, "high": 10.0, "log": True},
    }
    _small: ClassVar[dict[str, Any]] = {"n_estimators": 2, "max_iter": 2}
    _labels_pool = False

    _: KW_ONLY
    n_estimators: int = 10
    C: float = 0.1
    diversity: float = 1.0
    max_iter: int = 5
    pool_size: int | str = "auto"

    def _method(self, data: Training) -> DiverseLinear:
        count = checks.whole("n_estimators", self.n_estimators)
        check_limit("members", count)
        return DiverseLinear(
            count,
            checks.whole("max_iter", self.max_iter, 0),
            sample_size(self.pool_size, data),
            checks.positive("C", self.C),
            checks.number("diversity", self.diversity),
        )
