"""Co-Training, Co-EM and OLTV as scikit-learn classifiers."""

from __future__ import annotations

from dataclasses import KW_ONLY, field, replace
from typing import Any, ClassVar

import numpy as np

from raysl.core.errors import InputError
from raysl.data.labels.split import Labels, split_labels
from raysl.methods.base import checks
from raysl.methods.base.estimator import CommitteeClassifier
from raysl.methods.base.parameters import parameters
from raysl.methods.base.types import Label, MembersLike, ViewsLike
from raysl.methods.committees.committee import CommitteeSpec
from raysl.methods.committees.rounds import require_numbers, round_sizes, sample_size
from raysl.methods.committees.views import make_two_views, view_committee
from raysl.methods.setup.training import Training
from raysl.methods.views.co_em import CoEM
from raysl.methods.views.co_training import CoTraining
from raysl.methods.views.coded import CODES, CodedCoTraining
from raysl.methods.views.oltv import OLTV, SAMPLE_ROWS


@parameters
class CoTrainingClassifier(CommitteeClassifier):
    """Co-Training: one member a view, and each labels the rows that it is surest of for all.

    A. Blum and T. Mitchell, 1998, as Algorithm 7 of Abdel Hady, 2010, for any number of views and
    classes. It suits views that are each sufficient and err independently.

    Parameters
    ----------
    estimator : str, scikit-learn classifier, or a list with one a view, default="svm"
    views : list or int, optional
        Each view is a list of column names, positions or patterns such as ``"pix_*"``. A number
        splits the columns at random into that many views, and the default into two.
    max_iter : int, default=10
        Rounds. 0 gives the committee trained on the labels alone.
    pool_size : int, "all" or "auto", default="auto"
        Candidates that each member sees in a round.
    growth : int or "auto", default="auto"
        Rows that each member picks in a round, shared by the class priors, at least one a class.
    codes : {None, "dense", "sparse", "ddag"}, default=None
        Co-train two-class problems apart: the columns of random codewords, or all pairs of
        classes, which a decision DAG then joins. That counts as one round.
    preprocess, missing_label, backend, random_state, verbose
        As in `CoBCClassifier`, whose ``history_`` and ``pseudo_labels_`` it also has.
    """

    _name = "co-training"
    _space: ClassVar[dict[str, Any]] = {
        "estimator": ["lda", "bayes", "knn", "svm", "linear"],
        "max_iter": {"low": 0, "high": 30},
    }
    _small: ClassVar[dict[str, Any]] = {"max_iter": 3}

    estimator: MembersLike = "svm"
    _: KW_ONLY
    views: ViewsLike = None
    max_iter: int = 10
    pool_size: int | str = "auto"
    growth: int | str = "auto"
    codes: str | None = field(default=None, kw_only=True)

    def _method(self, data: Training) -> CoTraining | CodedCoTraining:
        committee = view_committee(data, self.estimator, self.views)
        max_iter = checks.whole("max_iter", self.max_iter, 0)
        method = CoTraining(committee, max_iter, *round_sizes(self, data, len(committee)))
        codes = checks.choice("codes", self.codes, [None, *CODES])
        return CodedCoTraining(method, codes) if codes else method


@parameters
class CoEMClassifier(CommitteeClassifier):
    """Co-EM: each view in turn is retrained on the pool, with soft labels from the other views.

    K. Nigam and R. Ghani, 2000. No label is final, so an early mistake can be undone.

    Parameters
    ----------
    estimator : str, scikit-learn classifier, or a list with one a view, default="lda"
        It should take weights and give good probabilities.
    views : list or int, optional
        Each view is a list of column names, positions or patterns such as ``"pix_*"``. A number
        splits the columns at random into that many views, and the default into two.
    max_iter : int, default=10
        The most rounds. Every view is retrained once in each.
    pool_size : int, "all" or "auto", default="auto"
        Rows that get soft labels. "auto" is ten a labeled row, from 2,000 to 20,000.
        "all" holds the whole pool in memory.
    unlabeled_weight : float or "auto", default="auto"
        What a pool row counts for, beside a labeled row. The paper's is 1. With "auto" all of
        them together count for a quarter of the labeled rows.
    keep_priors : bool, default=True
        Rescale the soft labels so that the classes keep their shares of the labeled rows.
    tol : float, default=0.001
        Stop when a round moves less than this share of the pool's probability between classes.
    preprocess, missing_label, backend, random_state, verbose
        As in `CoBCClassifier`, whose ``history_`` and ``pseudo_labels_`` it also has.
    """

    _name = "co-em"
    _space: ClassVar[dict[str, Any]] = {
        "estimator": ["lda", "bayes", "linear"],
        "max_iter": {"low": 0, "high": 10},
        "unlabeled_weight": {"low": 0.003, "high": 1.0, "log": True},
    }
    _small: ClassVar[dict[str, Any]] = {"max_iter": 3}

    estimator: MembersLike = "lda"
    _: KW_ONLY
    views: ViewsLike = None
    max_iter: int = 10
    pool_size: int | str = "auto"
    unlabeled_weight: float | str = "auto"
    keep_priors: bool = True
    tol: float = 0.001

    def _method(self, data: Training) -> CoEM:
        return make_co_em(self, data, view_committee(data, self.estimator, self.views))


def make_co_em(params: CoEMClassifier, data: Training, committee: CommitteeSpec) -> CoEM:
    size = sample_size(params.pool_size, data, copies=data.n_classes)
    weight = params.unlabeled_weight
    if weight == "auto":
        weight = min(len(data.y) / max(size, 1) / 4, 1.0)
    return CoEM(
        committee,
        checks.whole("max_iter", params.max_iter, 0),
        size,
        checks.positive("unlabeled_weight", weight),
        checks.flag("keep_priors", params.keep_priors),
        checks.number("tol", params.tol),
    )


@parameters
class OLTVClassifier(CommitteeClassifier):
    """OLTV: learns from as little as one labeled example, given two views.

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
        With one labeled class, the name of the other. By default "other" for text, and else 0,
        or 1 if that is taken.
    prior : float, default=0.5
        With one labeled class, the share of the pool that is thought to belong to it.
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

    estimator: MembersLike = "svm"
    _: KW_ONLY
    views: ViewsLike = None
    n_components: int = 10
    n_seeds: int = 40
    other_label: Label | None = None
    prior: float = 0.5
    max_iter: int = 10
    pool_size: int | str = "auto"
    growth: int | str = "auto"

    def _method(self, data: Training) -> OLTV:
        require_numbers(data, "OLTV")
        make_two_views(data, self.views, "OLTV")
        return OLTV(
            view_committee(data, self.estimator, self.views),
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
        (label,), other = labels.classes.tolist(), self.other_label
        if other is None:
            other = "other" if isinstance(label, str) else type(label)(not label)
        if other == label or isinstance(other, str) != isinstance(label, str):
            raise InputError(
                f"other_label must differ from the labeled class, {label!r}, and be of its type, "
                f"so it cannot be {other!r}."
            )
        classes, codes = np.unique([label, other], return_inverse=True)
        return replace(labels, y=np.full(len(labels.y), codes[0]), classes=classes)
