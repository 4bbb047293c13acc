"""`raysl.evaluate`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any

import pyarrow as pa

from raysl.core.errors import InputError
from raysl.core.weak import WeakLabels
from raysl.data.labels.provenance import from_python
from raysl.data.labels.split import refuse_doubtful_marks
from raysl.data.pool.open import open_pool
from raysl.methods import access, registry
from raysl.methods.base import checks
from raysl.methods.base.estimator import CommitteeEstimator
from raysl.methods.base.types import (
    BackendChoice,
    ColumnLike,
    Label,
    MatrixLike,
    PathLike,
    PoolSource,
    TargetLike,
    WeakSource,
)
from raysl.methods.setup import weak as weak_setup
from raysl.methods.setup.labeled_rows import LabeledRows
from raysl.runs.job import parse_settings
from raysl.runs.listener import Printing, Silent
from raysl.schema.inputs import as_rows
from raysl.schema.layout import Layout
from raysl.workflows.evaluate import conclusions
from raysl.workflows.evaluate.candidates import seeded, task_of
from raysl.workflows.evaluate.comparison import Contest
from raysl.workflows.evaluate.problem import Problem, Protocol
from raysl.workflows.evaluate.run import check, evaluate_into, named, open_run
from raysl.workflows.evaluate.splitter import read_labels

MethodLike = str | CommitteeEstimator  # the name of a method, or an estimator
ONLY_AUTO = "Only auto, for classes, takes weak and class_names."


@dataclass(frozen=True, repr=False)
class Evaluation:
    """What `raysl.evaluate` found. It prints as the table and verdict of the command line."""

    summary: dict[str, Any]
    folds: pa.Table

    def __repr__(self) -> str:
        return "\n".join(conclusions.evaluation_lines(self.summary))


def evaluate(
    methods: MethodLike | Sequence[MethodLike] | Mapping[str, MethodLike],
    X: MatrixLike | None = None,
    y: TargetLike | None = None,
    unlabeled: PoolSource | None = None,
    *,
    groups: ColumnLike | None = None,
    datasets: Mapping[str, tuple[Any, ...]] | None = None,
    folds: int = 5,
    repeats: int = 1,
    labeled_fraction: float | None = None,
    scoring: str | Sequence[str] | None = None,
    task: str | None = None,
    random_state: int = 0,
    backend: BackendChoice = "auto",
    time_limit: float | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    overwrite: bool = False,
    verbose: int = 0,
    positive: Label | None = None,
    time: ColumnLike | None = None,
    weak: Sequence[WeakSource] | None = None,
    class_names: Mapping[Label, str | Sequence[str]] | None = None,
) -> Evaluation:
    """Cross-validate methods, beside themselves without the pool and a labels-only baseline.

    Parameters
    ----------
    methods : raysl estimator or method name, or a list or dict of them
        A dict's keys name the methods in the results.
    X, y, unlabeled, weak, class_names
        As for an estimator's ``fit``.
    groups : array of shape (n_rows,) or column name, optional
        No group is in both the training and the test rows of a fold.
    time : array of shape (n_rows,) or column name, optional
        Dates or numbers. Each fold's test rows are later than its training rows.
    datasets : dict of {name: (X, y[, unlabeled[, groups[, time]]])}, optional
        Several data sets in place of ``X`` and ``y``, for win/tie/loss counts and ranks.
    folds, repeats : int, default=5 and 1
    labeled_fraction : float, optional
        Keep this fraction of each fold's training labels, and move the other rows to the pool.
    scoring : str or list of str, optional
        Names of scikit-learn's metrics. The first is compared; by default accuracy or RMSE.
    task : {"classification", "regression", "multilabel"}, optional
        By default it follows the methods or, failing that, whether ``y`` has fractions.
    random_state : int, default=0
        Seeds the folds, and every estimator that has no seed of its own.
    backend : {"auto", "local", "ray"} or RayOptions, default="auto"
        Where the folds run. The results do not depend on it.
    time_limit : float, optional
        Seconds after which only the finished folds are compared.
    out : path or URI, optional
        A run folder, for ``folds.csv``, ``summary.json`` and ``report.html``.
    resume, overwrite : bool, default=False
        What to do with a run that ``out`` already holds.
    verbose : int, default=0
    positive : optional
        The class that a metric such as ``"f1"`` scores. By default 1, yes or true, or else the
        rarer of two.

    Returns
    -------
    Evaluation
        ``summary`` is the dict of ``summary.json`` and ``folds`` the table of ``folds.csv``.
    """
    began = monotonic()
    listed = list(methods.values()) if isinstance(methods, Mapping) else _listed(methods)
    if not listed:
        raise InputError("Give at least one method.")
    if (X is None) == (not datasets):
        raise InputError("Give either X and y, or datasets.")
    if datasets and (weak is not None or class_names is not None):
        raise InputError("Weak labels belong to one data set. Give it as X and y.")
    settings = {"folds": folds, "repeats": repeats, "labeled_fraction": labeled_fraction}
    contests, labels = [], weak_labels(listed, weak, class_names, (X, y, unlabeled, groups, time))
    for name, data in (datasets or {"data": (X, y, unlabeled, groups, time)}).items():
        if not (isinstance(data, tuple | list) and 2 <= len(data) <= 5):
            raise InputError(
                f"The data set {name!r} must be (X, y[, unlabeled[, groups[, time]]])."
            )
        problem = make_problem(
            str(name), data, listed, task, scoring, settings, random_state, positive, labels
        )
        estimators = [as_estimator(method, problem, scoring) for method in listed]
        names = methods if isinstance(methods, Mapping) else [access.name(e) for e in estimators]
        contests.append(Contest.of(problem, named(list(map(str, names)), estimators)))
    seconds = sum(map(check, contests))
    limits = began, None if time_limit is None else checks.number("time_limit", time_limit)
    with open_run(out, "evaluate", resume, overwrite) as run:
        listener = Printing() if verbose else Silent()
        choice = backend_of(listed, backend)
        summary = evaluate_into(run, contests, choice, seconds, limits, listener)
    return Evaluation(summary, to_table([row for contest in contests for row in contest.rows()]))


def weak_labels(
    methods: list[Any], weak: Any, names: Any, data: Sequence[Any]
) -> WeakLabels | None:
    if weak is None and names is None:
        return None
    made = (registry.find(m, "classification")() if m == "auto" else m for m in methods)
    taking = [each for each in made if not isinstance(each, str) and access.takes_weak_labels(each)]
    if not taking:
        raise InputError(ONLY_AUTO)
    X, _, _, groups, time = data
    return weak_setup.from_python(weak, names, taking[0], X, groups, time)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def make_problem(
    name: str,
    data: Sequence[Any],
    methods: list[Any],
    task: str | None,
    scoring: Any,
    settings: dict[str, Any],
    seed: Any,
    positive: Any = None,
    weak: WeakLabels | None = None,
) -> Problem:
    """Read ``data``, which is (X, y[, unlabeled[, groups[, time]]]), as ``methods`` would."""
    X, y, unlabeled, groups, time = (*data, None, None, None)[:5]
    task = task_of(methods) if task is None else task
    estimators = [method for method in methods if not isinstance(method, str)]
    raw = any(estimator.preprocess is None for estimator in estimators)
    mark = next((e.missing_label for e in estimators if e.missing_label is not None), None)
    metric, *others = _listed(scoring) or [None]
    if not all(isinstance(each, str | None) for each in (metric, *others)):
        raise InputError("scoring takes the names of scikit-learn's metrics, such as 'f1_macro'.")
    X, provenance = from_python(as_rows(X, None if raw else "auto"), groups, time)
    labels = read_labels(y, task, mark)
    if mark is None:
        refuse_doubtful_marks(y, labels, has_pool=unlabeled is not None)
    if weak and (labels.classes is None or labels.tag_form):
        raise InputError(ONLY_AUTO)
    layout = Layout.of(X, raw=raw)
    for estimator in [] if raw else estimators:
        layout = layout.with_features(estimator.preprocess)
    pool = open_pool(unlabeled, layout)
    return Problem.of(
        name,
        LabeledRows.of(X, labels, layout, provenance),
        pool=replace(pool, weak=weak) if weak else pool,
        metric=metric,
        positive=positive,
        protocol=parse_settings(Protocol, settings | {"metrics": others}, "the call"),
        seed=checks.whole("random_state", seed, 0),
    )


def as_estimator(method: Any, problem: Problem, scoring: Any) -> Any:
    estimator = registry.find(method, problem.task)() if isinstance(method, str) else method
    if access.task(estimator) != problem.task:
        raise InputError(f"{type(estimator).__name__} is not a {problem.task} method.")
    return seeded(estimator, problem.seed, problem.metric if scoring else None)


def backend_of(methods: list[Any], backend: Any) -> Any:
    """The backend that was asked for, in the call or else on an estimator."""
    asked = [backend, *(getattr(method, "backend", "auto") for method in methods)]
    return next((choice for choice in asked if choice != "auto"), "auto")


def to_table(rows: list[dict[str, Any]]) -> pa.Table:
    def column(values: list[Any]) -> pa.Array:
        types = {type(value) for value in values if value is not None}
        return pa.array([v if len(types) < 2 or v is None else str(v) for v in values])

    names = dict.fromkeys(name for row in rows for name in row)
    return pa.table({name: column([row.get(name) for row in rows]) for name in names})
