"""Checks of what every method promises, for the authors of methods. They need no test framework.

`check_method` runs them all. Each function in `CHECKS` takes a `Case`, and raises
``AssertionError`` if the method breaks its promise.
"""

from __future__ import annotations

import json
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.testing import assert_allclose, assert_array_equal
from numpy.typing import NDArray
from sklearn.datasets import make_blobs, make_friedman1

from raysl.backends.open import open_backend
from raysl.backends.options import RayOptions
from raysl.core.backend import Backend
from raysl.core.errors import RayslWarning
from raysl.core.members import Predictor
from raysl.core.method import Context, Method, Outcome, Step
from raysl.core.rows import Floats
from raysl.engine import loop
from raysl.methods.base.estimator import CommitteeEstimator, takes_oracle
from raysl.methods.base.specs import to_spec
from raysl.methods.registry import load
from raysl.methods.setup.training import prepare

__all__ = ["CHECKS", "Case", "check_backend", "check_method", "counting_rounds", "problem"]

Problem = tuple[NDArray[Any], ...]


def problem(
    task: str, labeled: int = 45, pool: int = 240, test: int = 120, features: int = 6, seed: int = 0
) -> Problem:
    """Synthetic rows: X, y, the pool, its hidden labels, test rows and their labels."""
    rows = labeled + pool + test
    if task == "regression":
        X, y = make_friedman1(rows, features, noise=0.3, random_state=seed)
    elif task == "multilabel":
        X, y = make_blobs(rows, features, centers=4, cluster_std=3.0, random_state=seed)
        y = np.column_stack([y % 2, y // 2, y == 1]).astype(np.int64)
    else:
        X, y = make_blobs(rows, features, centers=3, cluster_std=4.5, random_state=seed)
    a, b = labeled, labeled + pool
    return X[:a], y[:a], X[a:b], y[a:b], X[b:], y[b:]


@dataclass(frozen=True)
class _CountedMethod:
    method: Method[Any]
    rounds: list[int]
    max_iter: int

    def start(self, context: Context) -> Any:
        self.rounds.append(0)
        return self.method.start(context)

    def step(self, state: Any, context: Context) -> Step[Any]:
        step = self.method.step(state, context)
        if not (step.stop and step.idle):
            self.rounds.append(context.round)
        return step

    def model(self, state: Any) -> Predictor:
        return self.method.model(state)


@contextmanager
def counting_rounds() -> Iterator[list[int]]:
    """Yields a list that gets the number of each round that this process runs with a checkpoint.

    Training on the labels alone is round 0. A seeded fit that starts again gives the same model
    as one that resumes, so only this list tells them apart.
    """
    rounds: list[int] = []

    def run(
        method: Method[Any], context: Context, meter: loop.Meter, control: loop.Control
    ) -> Outcome:
        if control.checkpoint:
            method = _CountedMethod(method, rounds, method.max_iter)
        return loop.run(method, context, meter, control)

    with patch("raysl.methods.base.estimator.run", run):
        yield rounds


class Case:
    """An estimator class, the parameters to check it with, and a small problem of its task.

    ``data`` replaces the default `problem`. It needs at least 14 labeled rows of 4 columns.
    """

    def __init__(
        self, cls: type[CommitteeEstimator], *, data: Problem | None = None, **params: Any
    ) -> None:
        self.cls = cls
        self.params = {"random_state": 7, "backend": "local", **cls._small, **params}
        self.X, self.y, self.pool, self.hidden, self.test, _ = data or problem(cls._task)

    @cached_property
    def fitted(self) -> Any:
        """The undisturbed fit that the checks compare with."""
        return self.fit(self.new())

    def new(self, **params: Any) -> Any:
        return self.cls(**self.params | params)

    def oracle(self, labels: NDArray[Any]) -> dict[str, Any]:
        """The keyword of ``fit`` that answers from ``labels``, if the method asks for labels."""
        return {"oracle": labels.__getitem__} if takes_oracle(self.cls) else {}

    def fit(self, model: Any, pool: Floats | Path | None = None, **options: Any) -> Any:
        pool = self.pool if pool is None else pool
        return model.fit(self.X, self.y, pool, **self.oracle(self.hidden), **options)

    def output(self, model: Any) -> Floats:
        return getattr(model, "predict_proba", model.predict)(self.test)

    def assert_same(self, model: Any) -> None:
        assert_array_equal(self.output(model), self.output(self.fitted), "The predictions differ.")
        for name in "history_", "pseudo_labels_", "termination_condition_":
            _require(getattr(model, name) == getattr(self.fitted, name), f"{name} differs.")


def _require(condition: object, message: str) -> None:
    """Unlike ``assert``, this also holds under ``python -O``."""
    if not condition:
        raise AssertionError(message)


def check_sweep_space(case: Case) -> None:
    """The default space of a sweep names only the method's parameters."""
    unknown = set(case.cls._space) - set(case.new().get_params())
    _require(not unknown, f"_space names unknown parameters: {sorted(unknown)}.")


def check_history(case: Case) -> None:
    """Each round has a JSON record, and the pseudo-labels name rows of the pool."""
    model = case.fitted
    numbers = [record["round"] for record in model.history_]
    _require(numbers == list(range(1, model.n_iter_ + 1)), f"history_ has the rounds {numbers}.")
    try:
        json.dumps(model.history_, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise AssertionError(f"history_ is not JSON: {error}") from error
    rows = set(model.pseudo_labels_["row"].to_pylist())
    _require(rows <= set(range(len(case.pool))), "A pseudo-label names no row of the pool.")
    if numbers:
        counted = model.history_[-1]["pseudo_labeled_rows"]
        _require(counted == len(rows), f"history_ counts {counted} rows of {len(rows)}.")


def check_seed(case: Case) -> None:
    """The same seed gives the same model."""
    case.assert_same(case.fit(case.new()))


def check_pool_is_used(case: Case) -> None:
    """A method with rounds runs some, and one that labels the pool predicts otherwise for it."""
    if "max_iter" in case.new().get_params():
        _require(case.fitted.n_iter_, "No round ran. Choose parameters or data that give one.")
    if not case.cls._labels_pool:
        return
    alone = case.fit(case.new(), case.pool[:0])
    is_same = np.array_equal(case.output(alone), case.output(case.fitted))
    _require(not is_same, "The pool changes no prediction.")


def check_save_and_load(case: Case) -> None:
    """A model file gives back the class, the parameters, the history and the predictions."""
    with TemporaryDirectory() as folder:
        case.fitted.save(Path(folder, "model.raysl"))
        loaded = load(Path(folder, "model.raysl"))
    case.assert_same(loaded)
    _require(type(loaded) is case.cls, f"It loads as a {type(loaded).__name__}.")
    before, after = (to_spec(model.get_params(deep=False)) for model in (case.fitted, loaded))
    _require(after == before, f"It loads with the parameters {after}, not {before}.")


def check_resume(case: Case) -> None:
    """A fit that is stopped after each of its first rounds ends the same, and repeats no round."""
    total = case.fitted.n_iter_
    with TemporaryDirectory() as folder, counting_rounds() as rounds:
        checkpoint = Path(folder, "checkpoint.raysl")
        for stop in range(min(max(total, 1), 4)):
            model = case.new()
            data = prepare(model, case.X, case.y, case.pool)
            control = loop.Control(stop_after=stop)
            model._train(data, control, checkpoint=checkpoint, **case.oracle(case.hidden))
            _require(model.n_iter_ == stop, f"It ran {model.n_iter_} rounds, not {stop}.")
            _require(np.isfinite(case.output(model)).all(), "A stopped fit does not predict.")
        case.assert_same(case.fit(case.new(), checkpoint=checkpoint))
        _require(rounds == list(range(total + 1)), f"Rounds did not run once each: {rounds}.")


def check_time_limit(case: Case) -> None:
    """A fit without any time runs no round, and still predicts."""
    model = case.fit(case.new(), time_limit=0)
    _require(model.n_iter_ == 0, f"{model.n_iter_} rounds ran after the time limit.")
    if case.fitted.n_iter_:
        reason = model.termination_condition_
        _require(reason == "time_limit", f"termination_condition_ is {reason!r}.")
    _require(np.isfinite(case.output(model)).all(), "The predictions are not finite.")


def check_pool_forms(case: Case) -> None:
    """Rows of X without a label, an array and a folder of files are the same pool."""
    y = np.concatenate([case.y, np.full(case.hidden.shape, np.nan)])
    oracle = case.oracle(np.concatenate([case.y, case.hidden]))
    marked = case.new().fit(np.vstack([case.X, case.pool]), y, **oracle)
    assert_array_equal(case.output(marked), case.output(case.fitted), "Unlabeled rows in X differ.")
    with TemporaryDirectory() as folder:
        for number, part in enumerate(np.array_split(case.pool, 3)):
            table = pa.table({f"x{i}": column for i, column in enumerate(part.T)})
            pq.write_table(table, Path(folder, f"part-{number}.parquet"))
        case.assert_same(case.fit(case.new(), Path(folder)))


def check_tiny_pools(case: Case) -> None:
    """Pools of no row, one and five give a model."""
    for size in 0, 1, 5:
        model = case.fit(case.new(), case.pool[:size])
        _require(np.isfinite(case.output(model)).all(), f"{size} pool rows give NaN or infinity.")
        rows = set(model.pseudo_labels_["row"].to_pylist())
        _require(rows <= set(range(size)), f"A pool of {size} rows has pseudo-labels for {rows}.")


def check_awkward_rows(case: Case) -> None:
    """Duplicates, a constant column, missing values and a class of one row give a model."""
    X, y, pool = case.X[:14].copy(), case.y[:14].copy(), np.tile(case.pool[:30], (2, 1))
    X[:, 1], X[2, 3], pool[::7, 0] = 5.0, np.nan, np.nan
    X[8:12], y[8:12] = X[:4], y[:4]
    y[-1] = 9 if y.ndim == 1 else 0
    model = case.new().fit(X, y, pool, **case.oracle(np.resize(y, len(pool))))
    output = case.output(model)
    _require(np.isfinite(output).all(), "The predictions are not finite.")
    if y.ndim == 2:
        _require(output.shape[1] == y.shape[1], "A tag has no column of probabilities.")
    elif output.ndim == 2:
        _require(output.shape[1] == len(set(y)), "A class has no column of probabilities.")
        assert_allclose(output.sum(axis=1), 1, err_msg="The probabilities do not sum to 1.")
    else:
        spread = model.predict(case.test, return_std=True)[1]
        _require((spread >= 0).all(), "A spread is negative or NaN.")


def check_zero_rounds(case: Case) -> None:
    """With ``max_iter=0``, the model is the one that the labels alone give."""
    if "max_iter" not in case.new().get_params():
        return
    model, alone = case.fit(case.new(max_iter=0)), case.new(max_iter=0).fit(case.X, case.y)
    assert_array_equal(case.output(model), case.output(alone), "Zero rounds used the pool.")
    _require(not len(model.pseudo_labels_), "Zero rounds gave pseudo-labels.")


def check_backend(case: Case, backend: str | RayOptions | Backend) -> None:
    """The method sends work to ``backend``, and gives the model that it gives in process."""
    with open_backend(backend) as opened:
        before = opened.counts()
        model = case.fit(case.new(backend=opened))
        after = opened.counts()
    _require(any(after[kind] > before[kind] for kind in ("fits", "tasks")), "The backend was idle.")
    case.assert_same(model)


CHECKS: tuple[Callable[[Case], None], ...] = (
    check_sweep_space,
    check_history,
    check_seed,
    check_pool_is_used,
    check_save_and_load,
    check_resume,
    check_time_limit,
    check_pool_forms,
    check_tiny_pools,
    check_awkward_rows,
    check_zero_rounds,
)


def check_method(
    cls: type[CommitteeEstimator],
    *,
    data: Problem | None = None,
    backend: str | RayOptions | None = None,
    **params: Any,
) -> None:
    """Run every check on ``cls(**params)``, and raise one ``AssertionError`` for all that fail.

    The checks run in this process. With a ``backend``, such as "ray", `check_backend` runs too.
    ``data`` is as in `Case`.
    """
    case = Case(cls, data=data, **params)
    checks = {check.__name__: check for check in CHECKS}
    if backend is not None:
        checks["check_backend"] = lambda case: check_backend(case, backend)
    failures: dict[str, Exception] = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RayslWarning)
        for name, check in checks.items():
            try:
                check(case)
            except Exception as error:
                failures[name] = error
    if failures:
        lines = [f"{name}: {type(error).__name__}: {error}" for name, error in failures.items()]
        causes = ExceptionGroup("The failed checks", list(failures.values()))
        raise AssertionError("\n".join([f"{cls.__name__} fails:", *lines])) from causes
