"""One-against-one co-training of tri-class SVMs as a scikit-learn classifier."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import Any, ClassVar

from raysl.core.rows import count_columns
from raysl.methods.base import checks
from raysl.methods.base.estimator import CommitteeClassifier
from raysl.methods.base.parameters import parameters
from raysl.methods.base.types import ViewsLike
from raysl.methods.committees.rounds import round_sizes
from raysl.methods.committees.views import make_views
from raysl.methods.setup.training import Training
from raysl.methods.tri_class.co_training import TriClassCoTraining
from raysl.methods.tri_class.svc import tri_class_learner


@parameters
class TriClassCoTrainingClassifier(CommitteeClassifier):
    """Co-training for each pair of classes, with SVMs that can reject rows of other classes.

    Algorithms 19 and 20 of M. F. Abdel Hady, *Semi-Supervised Learning with Committees*, 2010.
    Every pair has a `TriClassSVC` machine on every view, so the cost grows with the square of
    the number of classes.

    Parameters
    ----------
    views : list of views, or int, optional
        Each view is a list of column names, indices or patterns. A number splits the columns
        at random; the default is two such views.
    self_training : bool, default=False
        Let each machine label rows for itself alone: the counterpart to compare against.
    max_iter : int, default=10
        Rounds. 0 gives the machines trained on the labels alone.
    pool_size : int, "all" or "auto", default="auto"
        Candidates that each pair sees in a round.
    growth : int or "auto", default="auto"
        Rows that each pair picks in a round, shared by the priors of its two classes and of
        the rest, at least one each.
    C : float, default=32.0
    kernel : {"rbf", "linear", "poly", "sigmoid"}, default="rbf"
    gamma : float, "scale" or "auto", default="scale"
    degree : int, default=3
    coef0 : float, default=0.0
    tol : float, default=1e-3
        As in `TriClassSVC`. A named ``gamma`` is settled once a view, on the labeled rows.
    preprocess, missing_label, backend, random_state, verbose
        As in `CoBCClassifier`.

    Attributes
    ----------
    history_ : list of dict
        One record a round.
    pseudo_labels_ : pyarrow.Table
        ``member`` numbers the pairs, (0, 1), (0, 2) and so on; in self-training it counts on
        through the views. A row taken as neither class shows the likeliest other class.
    n_iter_ : int
    termination_condition_ : str
    pool_size_, growth_ : int
        The sizes used, with "auto" settled.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(n_class=4, return_X_y=True)
    >>> model = TriClassCoTrainingClassifier([range(32), range(32, 64)], random_state=0)
    >>> model.fit(X[:40], y[:40], unlabeled=X[40:600]).predict(X[600:]).shape
    (120,)
    """

    _name = "tri-class-co-training"
    _space: ClassVar[dict[str, Any]] = {
        "C": {"low": 0.5, "high": 128.0, "log": True},
        "max_iter": {"low": 0, "high": 15},
    }
    _small: ClassVar[dict[str, Any]] = {"max_iter": 2}

    views: ViewsLike = None
    _: KW_ONLY
    self_training: bool = False
    max_iter: int = 10
    pool_size: int | str = "auto"
    growth: int | str = "auto"
    C: float = 32.0
    kernel: str = "rbf"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    tol: float = 0.001

    def _method(self, data: Training) -> TriClassCoTraining:
        return TriClassCoTraining(
            tri_class_learner(self),
            make_views(data, self.views, least=1),
            checks.flag("self_training", self.self_training),
            checks.whole("max_iter", self.max_iter, 0),
            *round_sizes(self, data, 1),
            data.n_classes,
        )

    def _details(self, method: Any, outcome: Any, data: Training) -> dict[str, Any]:
        return {"pool_size": method.pool_size, "growth": method.growth}

    def _seconds(self, method: Any, data: Training) -> float:
        rows = len(data.y) + min(method.max_iter * method.growth // 2, data.pool.n_rows)
        a_pair = rows**2 * (4e-9 * len(method.views) + 3e-11 * count_columns(data.X))
        rounds = 1 + (method.max_iter if data.pool.n_rows else 0)
        return rounds * data.n_classes**2 / 2 * a_pair + super()._seconds(method, data)
