"""DECORATE (Melville and Mooney; thesis 5.7.6.3): members made diverse by artificial rows."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from raysl.core.limits import check_limit
from raysl.core.members import FitJob, Learner, Member
from raysl.core.method import Context, Step
from raysl.core.rows import Matrix, is_sparse, stack_rows
from raysl.ensemble.shares import normalised
from raysl.learners.combine.committee import Committee
from raysl.learners.names import make_learner
from raysl.methods.base import checks
from raysl.methods.base.estimator import CommitteeClassifier
from raysl.methods.base.parameters import parameters
from raysl.methods.base.types import EstimatorLike
from raysl.methods.committees.rounds import require_numbers
from raysl.methods.setup.training import Training

Members = tuple[Member, ...]


def artificial_rows(X: Matrix, count: int, rng: np.random.Generator) -> Matrix:
    """Each column by itself: Gaussian, or by its frequencies if it is sparse or has two values."""
    if is_sparse(X):
        from scipy import sparse

        filled = rng.binomial(count, np.diff((X := X.tocsc()).indptr) / X.shape[0])
        columns = np.repeat(np.arange(X.shape[1]), filled)
        values = X.data[rng.integers(X.indptr[columns], X.indptr[columns + 1])]
        rows = np.concatenate([rng.choice(count, n_filled, replace=False) for n_filled in filled])
        return sparse.csr_matrix((values, (rows, columns)), (count, X.shape[1]))
    drawn = np.take_along_axis(X, rng.integers(len(X), size=(count, X.shape[1])), axis=0)
    binary = ((X.min(axis=0) == X) | (X.max(axis=0) == X)).all(axis=0)
    gaussian = rng.normal(X.mean(axis=0), X.std(axis=0), drawn.shape)
    return np.where(binary, drawn, gaussian).astype(np.result_type(X, np.float32))


@dataclass(frozen=True)
class Decorate:
    learner: Learner
    n_members: int
    max_iter: int
    artificial: float

    def start(self, context: Context) -> Members:
        return self._fit(context, context.X, context.y)

    def step(self, state: Members, context: Context) -> Step[Members]:
        if len(state) == self.n_members:
            return Step(state, stop="committee_full", idle=True)
        rng, X, y = context.rng("artificial"), context.X, context.y
        rows = artificial_rows(X, max(1, round(self.artificial * len(y))), rng)
        against = normalised(1 / Committee(state).predict(rows).clip(1e-6))
        labels = rng.multinomial(1, against).argmax(axis=1)
        larger = state + self._fit(context, stack_rows([X, rows]), np.r_[y, labels])
        before, after = (
            np.mean(Committee(members).predict(X).argmax(1) != y) for members in (state, larger)
        )
        state = larger if after <= before else state
        return Step(state, record={"members": len(state), "error": float(min(before, after))})

    def model(self, state: Members) -> Committee:
        return Committee(state)

    def _fit(self, context: Context, X: Matrix, y: Any) -> Members:
        job = FitJob(self.learner, X, y, context.n_classes, context.seed("member"))
        return tuple(context.fit([job]))


@parameters
class DecorateClassifier(CommitteeClassifier):
    """DECORATE: each new member also learns artificial rows, labeled against the committee.

    Supervised: unlabeled rows are ignored. Section 5.7.6.3 of M. F. Abdel Hady, *Semi-Supervised
    Learning with Committees*, 2010. Active-DECORATE is ``raysl query --strategy margin`` on it.

    Parameters
    ----------
    estimator : str or scikit-learn classifier, default="tree"
    n_estimators : int, default=15
    max_iter : int, default=50
        The most tries. A member that raises the committee's error on the labels is dropped.
    artificial : float, default=1.0
        The artificial rows of a try, as a multiple of the labeled rows.
    preprocess, missing_label, backend, random_state, verbose
        As in `CoBCClassifier`.
    """

    _name = "decorate"
    _labels_pool = False
    _space: ClassVar[dict[str, Any]] = {
        "n_estimators": {"low": 5, "high": 30},
        "artificial": {"low": 0.25, "high": 2.0},
    }
    _small: ClassVar[dict[str, Any]] = {"n_estimators": 3, "max_iter": 4}

    estimator: EstimatorLike = "tree"
    _: KW_ONLY
    n_estimators: int = 15
    max_iter: int = 50
    artificial: float = 1.0

    def _method(self, data: Training) -> Decorate:
        require_numbers(data, "decorate")
        check_limit("members", count := checks.whole("n_estimators", self.n_estimators))
        return Decorate(
            make_learner(self.estimator, data.task),
            count,
            checks.whole("max_iter", self.max_iter, 0),
            checks.number("artificial", self.artificial, 0, 100),
        )

    def _seconds(self, method: Any, data: Training) -> float:
        return 0.0  # its members are trained one after another
