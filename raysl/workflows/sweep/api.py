"""`raysl.sweep`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any

import numpy as np
import optuna
import pyarrow as pa

from raysl.core.errors import InputError
from raysl.core.rows import count_rows, take_rows
from raysl.data.dataset import Dataset
from raysl.data.labels.provenance import Provenance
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
from raysl.methods.setup.training import known_labels
from raysl.runs.job import Job, parse_settings
from raysl.runs.listener import Printing, Silent
from raysl.schema.conform import conform
from raysl.schema.inputs import as_rows
from raysl.workflows.evaluate.api import (
    MethodLike,
    as_estimator,
    backend_of,
    make_problem,
    to_table,
    weak_labels,
)
from raysl.workflows.evaluate.problem import Problem
from raysl.workflows.evaluate.run import open_run
from raysl.workflows.inputs import Inputs
from raysl.workflows.sweep import conclusions
from raysl.workflows.sweep.policy import SweepSettings
from raysl.workflows.sweep.refit import Refit
from raysl.workflows.sweep.run import Sweeping
from raysl.workflows.sweep.space import methods_in
from raysl.workflows.sweep.study import require_url


@dataclass(frozen=True, repr=False)
class SweepResult:
    """What `raysl.sweep` found. It prints as the table and verdict of the command line."""

    best_estimator: CommitteeEstimator
    best_params: dict[str, Any]
    best_score: float
    trials: pa.Table
    folds: pa.Table
    study: optuna.Study
    summary: dict[str, Any]

    def __repr__(self) -> str:
        return "\n".join(conclusions.campaign_lines(self.summary))


def sweep(
    estimator: MethodLike,
    X: MatrixLike,
    y: TargetLike,
    unlabeled: PoolSource | None = None,
    *,
    space: Mapping[str, Any] | None = None,
    trials: int | None = None,
    parallel: int | None = None,
    sampler: str | None = None,
    pruner: str | None = "median",
    groups: ColumnLike | None = None,
    folds: int = 5,
    repeats: int = 1,
    labeled_fraction: float | None = None,
    scoring: str | Sequence[str] | None = None,
    task: str | None = None,
    test: tuple[MatrixLike, TargetLike] | None = None,
    nested: int | None = None,
    random_state: int = 0,
    backend: BackendChoice = "auto",
    time_limit: float | None = None,
    out: PathLike | None = None,
    storage: str | None = None,
    study: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    trust: bool = False,
    verbose: int = 0,
    positive: Label | None = None,
    time: ColumnLike | None = None,
    weak: Sequence[WeakSource] | None = None,
    class_names: Mapping[Label, str | Sequence[str]] | None = None,
) -> SweepResult:
    """Search with Optuna for a better model than a plain fit.

    For ``"auto"`` with no ``space``, each trial is one member, and the result is a committee of
    the plain fit's candidates and the trials. Otherwise the trials are settings of the method,
    the first of them its defaults, and the best one is refitted.

    Parameters
    ----------
    estimator : raysl estimator or method name
        Its parameters stay as they are, unless ``space`` names them.
    X, y, unlabeled, weak, class_names
        As for an estimator's ``fit``.
    space : dict, optional
        For each parameter a list of choices, a range such as ``{"low": 1, "high": 9}`` with
        perhaps ``"step"`` or ``"log"``, or ``{choice: space}`` for parameters that depend on a
        choice. ``"method"`` chooses among methods. By default the method's own space.
    trials : int, optional
        By default 40, or the whole grid.
    parallel : int, optional
        A trial is proposed and pruned without the results of the ``parallel - 1`` before it.
        By default that grows with the campaign. No result depends on the backend.
    sampler : {"tpe", "random", "grid"}, optional
        By default "random" for members, and otherwise "tpe".
    pruner : "median" or None, default="median"
    groups, time, folds, repeats, labeled_fraction, scoring, positive, task, random_state, backend
        As in `raysl.evaluate`.
    test : (X, y), optional
        Rows that the search never sees, to score the refitted model on.
    nested : int, optional
        Outer folds of a nested cross-validation, each of which repeats the search.
    time_limit : float, optional
        Seconds. The refit is finished even so.
    out : path or URI, optional
        A run folder, for the model, the journal, ``trials.csv`` and ``report.html``.
    storage, study : str, optional
        A database URL to keep the study in, and its name there.
    resume, overwrite : bool, default=False
        What to do with a campaign that ``out`` or ``storage`` already holds.
    trust : bool, default=False
        Allow ``out`` to hold members that can only be saved as pickles.
    verbose : int, default=0

    Returns
    -------
    SweepResult
        ``best_estimator`` is fitted, ``best_params`` are its searched parameters, and
        ``best_score`` is its cross-validated score, which for a best trial is optimistic.
        ``study`` is Optuna's. ``trials``, ``folds`` and ``summary`` match the run folder's files.
    """
    began = monotonic()
    search = {"trials": trials, "parallel": parallel, "sampler": sampler, "space": space}
    search |= {"pruner": pruner or "none", "nested": nested, "storage": storage, "study": study}
    settings = parse_settings(SweepSettings, search, "the call")
    require_url(storage)
    protocol = {"folds": folds, "repeats": repeats, "labeled_fraction": labeled_fraction}
    methods, data = [estimator, *methods_in(space)], (X, y, unlabeled, groups, time)
    labels = weak_labels([estimator], weak, class_names, data)
    problem = make_problem(
        "data", data, methods, task, scoring, protocol, random_state, positive, labels
    )
    base = as_estimator(estimator, problem, None)
    if problem.pool.weak and test:
        problem = replace(problem, pool=problem.pool.tested_on(as_rows(test[0], base.preprocess)))
    defaults = type(base)(random_state=problem.seed).get_params(deep=False)
    fixed = {k: v for k, v in base.get_params(deep=False).items() if repr(v) != repr(defaults[k])}

    given = {"seed": problem.seed, "time_limit": time_limit, "metric": scoring and problem.metric}
    job = parse_settings(Job, given, "the call")
    dataset = _dataset(problem)
    inputs = Inputs(dataset, problem.pool, test and _test_dataset(problem, base, test))
    refit = Refit(problem, inputs, job, trust, Printing() if verbose else Silent())
    choice = backend_of([estimator], backend)
    sweeping = Sweeping.of(refit, type(base), fixed, settings, choice, saved=out is not None)
    with open_run(out, "sweep", resume and not (storage and out is None), overwrite) as run:
        swept = sweeping.into(run, began, resume, overwrite)
    model = swept.estimator.set_params(backend=getattr(estimator, "backend", "auto"))
    return SweepResult(
        model,
        swept.summary["search"]["params"],
        swept.summary["search"]["score"],
        to_table(swept.trials),
        to_table(swept.folds),
        swept.store.study,
        swept.summary,
    )


def _dataset(problem: Problem) -> Dataset:
    targets = problem.targets
    y = targets.shown(targets.whole(), np.arange(len(targets.y)))
    return Dataset(problem.X, y, problem.task, problem.layout, targets.provenance)


def _test_dataset(problem: Problem, estimator: Any, test: Any) -> Dataset:
    if not (isinstance(test, tuple | list) and len(test) == 2):
        raise InputError("test must be a pair (X, y).")
    X = as_rows(test[0], estimator.preprocess)
    conform(problem.layout, X, "the test rows")
    known, truth = known_labels(
        test[1], problem.targets.classes, estimator.missing_label, problem.targets.tag_form
    )
    if len(known) != count_rows(X):
        raise InputError(f"The test rows are {count_rows(X)}, and their labels {len(known)}.")
    provenance, files = Provenance.of(len(truth)), ("the test rows",)
    return Dataset(take_rows(X, known), truth, problem.task, problem.layout, provenance, files)
