"""The default method as scikit-learn estimators."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, field
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from raysl.core.errors import InputError
from raysl.core.limits import check_limit
from raysl.core.method import Outcome
from raysl.core.pool import Pool
from raysl.core.rows import stack_rows
from raysl.core.weak import Places
from raysl.data.features.encoder import Encoder
from raysl.data.labels.known_rows import KnownRows
from raysl.ensemble.metrics import for_classes, try_metric
from raysl.learners.combine.tags import OneAgainstRest
from raysl.learners.names import make_learner
from raysl.methods.auto import blend
from raysl.methods.auto.candidates import whole_pool
from raysl.methods.auto.candidates.base import Name, Supervised
from raysl.methods.auto.growth import WHOLE_ROWS
from raysl.methods.auto.lineup import Lineup
from raysl.methods.auto.members.offer import Offer
from raysl.methods.auto.method import Auto
from raysl.methods.auto.portfolio import Candidates
from raysl.methods.auto.summary import account
from raysl.methods.auto.weak.advice import Advisers, has_benefit_of_doubt
from raysl.methods.auto.weak.alone import WeakAlone
from raysl.methods.auto.weak.sources import encoded_sources
from raysl.methods.base import checks
from raysl.methods.base.estimator import CommitteeClassifier, CommitteeEstimator, CommitteeRegressor
from raysl.methods.base.parameters import parameters
from raysl.methods.base.result import HeldOut
from raysl.methods.base.types import (
    ColumnLike,
    EstimatorLike,
    Label,
    MatrixLike,
    PathLike,
    PoolSource,
    TargetLike,
    WeakSource,
)
from raysl.methods.committees.members import with_coded_weights
from raysl.methods.committees.rounds import whole_pool_size
from raysl.methods.setup import weak as weak_setup
from raysl.methods.setup.training import Training, prepare_weak_alone

POOL_SIZE = 5_000


@parameters
class AutoCommittee(CommitteeEstimator):
    _labels_pool = False  # choosing not to use the pool is a valid result, so it gets no warning
    _keeps_labeled_words = False  # supervised candidates have a separate vocabulary
    _small: ClassVar[dict[str, Any]] = {"pool_size": 100, "n_estimators": 3}

    _: KW_ONLY
    scoring: str | None = None
    n_estimators: int = 100
    max_iter: int = 3
    pool_size: int | str = "auto"
    positive: Label | None = field(default=None, kw_only=True)
    candidates: dict[str, EstimatorLike] | None = field(default=None, kw_only=True)
    members: list[dict[str, Any]] | None = field(default=None, kw_only=True)

    def _method(self, data: Training) -> Auto | WeakAlone:
        if len(data.y) < 2:
            raise InputError("auto cross-validates, so 1 sample with a label is too few.")
        if not isinstance(self.scoring, str | None):
            raise InputError(f"scoring must name a scikit-learn metric, not {self.scoring!r}.")
        scoring = for_classes(self.scoring, data.classes, data.y, self.positive)
        try_metric(scoring, data.y, data.n_classes)
        size = whole_pool_size(self.pool_size, data)
        has_media = bool(data.encoder.views())
        is_whole = data.survey is not None if has_media else self._learns_from(data.pool)
        trees = checks.whole("n_estimators", self.n_estimators)
        check_limit("members", trees)
        rounds = checks.whole("max_iter", self.max_iter, 0)
        whole_rows = min(size, data.pool.n_rows) * is_whole
        lineup = Lineup.of(data, trees, whole_rows, self._user_candidates(data))
        advisers = None
        if data.pool.weak and rounds:
            on_pool = lineup.stages[-1][1] if whole_rows else []
            sources = encoded_sources(data, self.backend)
            advisers = Advisers(*sources, data.encoder.views(), on_pool, has_benefit_of_doubt(data))
        if data.is_weak_alone:
            views = data.encoder.views()
            return WeakAlone(min(rounds, 1), advisers or Advisers((), None, views, []))
        return Auto(
            advisers=advisers,
            places=Places(data.labeled.provenance.groups, data.labeled.provenance.times),
            max_iter=rounds,
            pool_size=min(size, POOL_SIZE),
            scoring=scoring,
            ties=data.ties,
            lineup=lineup,
            members=Offer.of(lineup, data.pool.n_rows, rounds).entries(self.members),
            must_use_all=self.pool_size != "auto",
            rules=blend.SEARCHED if self.members else blend.PLAIN,
        )

    def _user_candidates(self, data: Training) -> Candidates:
        given = self.candidates or {}
        if not isinstance(given, dict):
            raise InputError('candidates must name each estimator, as in {"mine": estimator}.')
        classes = (
            [0, 1] if data.y.ndim == 2 else [] if data.classes is None else data.classes.tolist()
        )
        learners = {
            name: make_learner(with_coded_weights(estimator, classes), data.task)
            for name, estimator in given.items()
        }
        return {
            Name(f"{name} (yours)"): Supervised(OneAgainstRest(each) if data.y.ndim == 2 else each)
            for name, each in learners.items()
        }

    def _learns_from(self, pool: Pool) -> bool:
        size = self.pool_size if isinstance(self.pool_size, Integral) else pool.n_rows
        enough = min(int(size), pool.n_rows) >= whole_pool.FEWEST_ROWS
        return enough and self.max_iter != 0

    def _uses_part_of(self, pool: Pool) -> bool:
        if isinstance(self.pool_size, Integral):
            return 2 * int(self.pool_size) < pool.n_rows
        return self.pool_size == "auto" and pool.n_rows > WHOLE_ROWS

    def _held_out(self, outcome: Outcome, data: Training) -> HeldOut | None:
        if data.is_weak_alone:
            return None
        selection, folds = outcome.state.selection, outcome.state.folds
        return HeldOut(folds.scored, selection.held_out, folds.has_seen_class(data.y))

    def _details(self, method: Any, outcome: Outcome, data: Training) -> dict[str, Any]:
        if data.is_weak_alone:
            return {"weak_sources": outcome.history[-1]["weak_sources"] if outcome.history else []}
        weak = {} if outcome.state.weak is None else {"weak_sources": outcome.state.weak}
        return weak | {
            "selection": account(outcome.state, data, method.scoring, bool(method.members))
        }

    def _weakly_known(
        self, method: Any, details: dict[str, Any], data: Training, encoder: Encoder
    ) -> KnownRows | None:
        used = {each["name"] for each in details.get("weak_sources", ()) if each["used"]}
        if not (sources := [v for v in method.advisers.sources if v.name in used] if used else []):
            return None
        is_encoded = encoder.main is data.encoder
        X = [v.X if is_encoded else encoder.main.transform(v.rows) for v in sources]
        return KnownRows(np.unique(KnownRows.of(stack_rows(X)).sketches, axis=0))

    def _seconds(self, method: Any, data: Training) -> float:
        if data.is_weak_alone:
            return 2e-4 * min(data.pool.n_rows, WHOLE_ROWS)
        sample = min(method.pool_size, data.pool.n_rows) if method.max_iter else 0
        rows = method.lineup.stages[-1][1][0].pool_rows
        return (
            2e-3 * (len(data.y) + sample)
            + 2e-4 * min(rows, whole_pool.NODES)
            + 1e-5 * rows
            + 1e-8 * data.pool.n_rows * min(data.X.shape[-1], 100)
        )


class AutoCommitteeClassifier(AutoCommittee, CommitteeClassifier):
    """A blend of strong classifiers that uses the pool only where the labels show that it helps.

    Trees, kernel, neighbour and linear models are trained on the labels alone. Each round then
    adds candidates that learn from the pool: self-trained discriminants, neighbour graphs and a
    co-trained committee on a sample, and then graphs and EM on the whole pool. Cross-validation on
    the real labels gives each its weight.

    Parameters
    ----------
    scoring : str, optional
        The scikit-learn metric to aim at and report. Accuracy by default. For metrics that weigh
        the classes equally, such as ``"balanced_accuracy"`` and ``"f1_macro"``, the probabilities
        are shifted towards the rare classes.
    positive : optional
        The class that a metric such as ``"f1"`` scores. By default the second of 0 and 1, -1
        and +1, no and yes, or false and true, and otherwise the rarer of two classes.
    candidates : dict of {name: estimator}, optional
        Further scikit-learn classifiers, which are validated and blended with the others.
    members : list of dict, optional
        Further members with their settings, as `raysl.sweep` finds them.
    n_estimators : int, default=100
        Trees in the labels-only forest. The rounds of boosting follow in proportion.
    max_iter : int, default=3
        Rounds, each with a stage of candidates. 0 gives the blend of the labels alone.
    pool_size : int, "all" or "auto", default="auto"
        The rows for the last round: as many as pay, all of them, or a uniform sample of so many.
        The earlier rounds see at most 5,000.
    preprocess, missing_label, backend, random_state, verbose
        As in `CoBCClassifier`. With ``preprocess=None``, X must be finite numbers.

    Attributes
    ----------
    selection_ : dict
        Every candidate's score and weight, the pool's estimated gain with its interval, and a
        ``"verdict"`` in words.
    weak_sources_ : list of dict
        After a fit with weak labels: each source's estimated accuracy, and what it added.
    history_ : list of dict
        One record a round.
    pseudo_labels_ : pyarrow.Table
        The sample as the model labels it. Empty if the model does not use the pool.
    n_iter_ : int
    termination_condition_ : str

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = AutoCommitteeClassifier(random_state=0).fit(X[:50], y[:50], unlabeled=X[50:400])
    >>> model.predict(X[1500:]).shape
    (297,)
    """

    _name = "auto"
    _takes_weak_labels = True

    def fit(
        self,
        X: MatrixLike | None,
        y: TargetLike | None,
        unlabeled: PoolSource | None = None,
        *,
        checkpoint: PathLike | None = None,
        time_limit: float | None = None,
        groups: ColumnLike | None = None,
        time: ColumnLike | None = None,
        weak: Sequence[WeakSource] | None = None,
        class_names: Mapping[Label, str | Sequence[str]] | None = None,
    ) -> Self:
        """Train on the labeled rows of ``X``, on the pool, and on any weak labels.

        Parameters
        ----------
        X, y, unlabeled, checkpoint, time_limit, groups, time
            As in `CoBCClassifier.fit`. With ``weak`` or ``class_names``, X and y may be None.
        weak : list of (X, y), optional
            Sources of labels that may be wrong. A source abstains where its y is None. With
            ``groups`` or ``time``, it has those columns too, or is (X, y, groups, time).
        class_names : dict of {class: list of str}, optional
            Names, keywords or made-up examples of the classes of a text.
        """
        labels = None
        if weak is not None or class_names is not None:
            labels = weak_setup.from_python(weak, class_names, self, X, groups, time)
            if X is None and y is None:
                data = prepare_weak_alone(self, labels, unlabeled)
                return self._fit(data, checkpoint, time_limit)
        data = self._prepared(X, y, unlabeled, groups, time, labels)
        return self._fit(data, checkpoint, time_limit)


class AutoCommitteeRegressor(AutoCommittee, CommitteeRegressor):
    """A blend of strong regressors that uses the pool only where the labels show that it helps.

    Trees, Gaussian processes, an SVM, neighbours and ridge regression are trained on the labels
    alone. The rounds add Gaussian processes on the pool's ranks, co-trained trees, and graphs.
    ``predict(X, return_std=True)`` gives a spread that is sized by the cross-validated errors.

    Parameters
    ----------
    scoring : str, optional
        The scikit-learn metric to report, RMSE by default. With one of absolute errors, the
        weights minimise those.
    positive : None
        Only for classes.
    candidates : dict of {name: estimator}, optional
        Further scikit-learn regressors, which are validated and blended with the others.
    members, n_estimators, max_iter, pool_size
        As in `AutoCommitteeClassifier`.
    preprocess, missing_label, backend, random_state, verbose
        As in `AutoCommitteeClassifier`, whose attributes it also has.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = AutoCommitteeRegressor(random_state=0).fit(X[:50], y[:50], unlabeled=X[50:400])
    >>> values, spread = model.predict(X[400:], return_std=True)
    """

    _name = "auto"
