"""What every raysl estimator shares. A subclass names its parameters and builds its method."""

from __future__ import annotations

import inspect
import json
import math
import sys
import warnings
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from time import monotonic
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_is_fitted

from raysl.backends.local import LocalBackend
from raysl.backends.open import open_backend
from raysl.core.backend import Backend
from raysl.core.errors import InputError, RayslWarning, suggest
from raysl.core.identity import code_digest
from raysl.core.method import Method, Outcome
from raysl.core.pool import Pool
from raysl.core.rows import Floats, Ints, Rows, count_columns
from raysl.core.version import __version__
from raysl.core.weak import WeakLabels
from raysl.data.features.drift import drift_warning
from raysl.data.features.encoder import Encoder
from raysl.data.features.unread import has_images
from raysl.data.labels.known_rows import KnownRows, sketch
from raysl.data.labels.provenance import from_python
from raysl.data.labels.split import Labels, split_labels
from raysl.engine.context import RunContext
from raysl.engine.loop import Control, Progress, run
from raysl.ensemble.label_shift import anchors
from raysl.io.locations import Location
from raysl.methods.base import checks
from raysl.methods.base.deciding import Deciding
from raysl.methods.base.oracle import Oracle
from raysl.methods.base.outer import outer_warnings
from raysl.methods.base.result import FitResult, HeldOut
from raysl.methods.base.specs import to_spec
from raysl.methods.base.types import ColumnLike, MatrixLike, PathLike, PoolSource, TargetLike
from raysl.methods.committees.members import with_coded_weights
from raysl.methods.setup.training import Training, prepare
from raysl.methods.setup.unread import unread_in_pool
from raysl.schema.inputs import as_rows
from raysl.storage.checkpoint import Checkpoint
from raysl.storage.model import write_model
from raysl.storage.record import FitRecord

DRIFT_ROWS = 2000


# Every subclass that has been defined, by its name in files and its task.
DEFINED: dict[tuple[str, str], type[CommitteeEstimator]] = {}


class CommitteeEstimator(Deciding):
    _name: ClassVar[str] = "unnamed"  # its name in job files; setting it registers the class
    _task: ClassVar[str]
    # What `raysl sweep` searches when it is given no space, written as in a job file.
    _space: ClassVar[dict[str, Any]] = {}
    # Whether a run that has a pool is expected to accept pseudo-labels.
    _labels_pool: ClassVar[bool] = True
    # Parameters that make it small and quick, for the contracts that every method must pass.
    _small: ClassVar[dict[str, Any]] = {}

    # Whether a vocabulary from the pool takes in every word of the labeled texts.
    _keeps_labeled_words: ClassVar[bool] = True

    _takes_weak_labels: ClassVar[bool] = False

    # Every subclass takes these parameters, and those of `Fitted`.
    random_state: Any
    verbose: Any

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if not hasattr(cls, "_task") or "_stands_in" in vars(cls):
            return
        taken = DEFINED.get(key := (cls._file_name(), cls._task))
        if taken and taken.__module__.startswith("raysl.") and taken.__module__ != cls.__module__:
            raise TypeError(f"raysl has a method {cls._name!r}: give {cls.__name__} another _name.")
        DEFINED[key] = cls

    @classmethod
    def _file_name(cls) -> str:
        """The name in model files. A subclass that sets no ``_name`` differs from its parent."""
        return cls._name if "_name" in vars(cls) else f"{cls._name}:{cls.__name__}"

    def _method(self, data: Training) -> Method[Any]:
        """Validate the parameters, resolve the "auto" ones and build the algorithm."""
        raise NotImplementedError

    def _details(self, method: Any, outcome: Outcome, data: Training) -> dict[str, Any]:
        """Further fitted attributes as JSON values, named without the closing underscore."""
        return {}

    def _held_out(self, outcome: Outcome, data: Training) -> HeldOut | None:
        """For a method that cross-validates."""
        return None

    def _concluded(self, outcome: Outcome, data: Training) -> tuple[Outcome, Training]:
        """For a method whose run can find further classes."""
        return outcome, data

    def _split_labels(self, y: Any) -> Labels:
        return split_labels(y, task=self._task, missing_label=self.missing_label)

    def _encoder_pool_rows(self) -> int:
        """Pool rows that help to fit the preprocessing, where the labeled ones are too few."""
        return 0

    def _learns_from(self, pool: Pool) -> bool:
        """Whether the method passes over all of this pool, and takes its scales from it."""
        return False

    def _adjusted(self, encoder: Encoder) -> Encoder:
        """For a method that needs other scales than the usual ones."""
        return encoder

    def _scans(self, pool: Pool) -> bool:
        """Whether a fit reads the whole pool, and not only a sample."""
        size = getattr(self, "pool_size", None)
        return size == "all" or (size == "auto" and self._learns_from(pool))

    def _uses_part_of(self, pool: Pool) -> bool:
        """Whether it may never read most of the pool, though it can pass over all of it."""
        return False

    def _seconds(self, method: Any, data: Training) -> float:
        """Rough estimate of a fit's CPU seconds, from which "auto" chooses the backend."""
        members = getattr(self, "n_estimators", None) or 4
        rows = getattr(method, "pool_size", 1000)
        rows = data.pool.n_rows if rows == "all" else min(rows * members, data.pool.n_rows)
        cells = count_columns(data.X) if isinstance(data.X, np.ndarray) else 100
        round_seconds = members * (2e-7 * len(data.y) * cells + 5e-9 * rows * cells)
        return method.max_iter * round_seconds + 1e-8 * data.pool.n_rows * cells

    def fit(
        self,
        X: MatrixLike,
        y: TargetLike,
        unlabeled: PoolSource | None = None,
        *,
        checkpoint: PathLike | None = None,
        time_limit: float | None = None,
        groups: ColumnLike | None = None,
        time: ColumnLike | None = None,
    ) -> Self:
        """Train on the labeled rows of ``X`` and on the pool.

        Parameters
        ----------
        X : array, data frame, Arrow table or sparse matrix of shape (n_rows, n_features)
        y : array of shape (n_rows,)
            None, NaN and NA mark unlabeled rows. For classifiers so does the integer -1,
            unless ``y`` holds blanks or only -1 and +1. Beside ``unlabeled``, say what -1 means
            with ``missing_label``.
        unlabeled : like ``X``, or a path, folder, glob or URI, optional
            Further unlabeled rows. Files may be far larger than memory.
        checkpoint : path or URI, optional
            A file that is rewritten after each round. If it exists, the fit goes on from it.
        time_limit : float, optional
            Seconds after which the fit ends with its last whole round.
        groups : array of shape (n_rows,) or column name, optional
            Where a method cross-validates, the rows of a group stay in one fold.
        time : array of shape (n_rows,) or column name, optional
            Dates or numbers. Held-out rows are then later than those trained on. A column that
            is named as ``groups`` or ``time`` is no feature.
        """
        return self._fit(self._prepared(X, y, unlabeled, groups, time), checkpoint, time_limit)

    def _prepared(
        self, X: Any, y: Any, unlabeled: Any, groups: Any, time: Any, weak: WeakLabels | None = None
    ) -> Training:
        X, provenance = from_python(as_rows(X, self.preprocess), groups, time)
        data = prepare(self, X, y, unlabeled, provenance, weak=weak)
        outer = outer_warnings(self, unlabeled is not None, len(data.marked) > 0)
        for message in (*outer, *data.encoder.left_out):
            warnings.warn(message, RayslWarning, stacklevel=3)
        return data

    def _fit(self, data: Training, checkpoint: Any, time_limit: Any, **options: Any) -> Self:
        control = Control(report=_print_round if self.verbose else None)
        if time_limit is not None:
            deadline = monotonic() + checks.number("time_limit", time_limit)
            control = replace(control, deadline=deadline)
        if checkpoint is not None and not isinstance(self.random_state, int | np.integer):
            raise InputError("A fit can only be resumed with a fixed seed: set random_state.")
        self._train(data, control, checkpoint=checkpoint, **options)
        return self

    def _train(
        self,
        data: Training,
        control: Control,
        *,
        checkpoint: Any = None,
        oracle: Callable[[Ints], Any] | None = None,
        barred: Ints | None = None,
        warn: bool = True,
        context: RunContext | None = None,
    ) -> FitResult:
        """Run the method. ``barred`` lists the pool rows to exclude.

        A ``context`` on the same data brings its backend, and what earlier fits have left in it.
        """
        coded: Any = copy(self)
        if data.classes is not None and hasattr(coded, "estimator"):
            coded.estimator = with_coded_weights(coded.estimator, data.classes.tolist())
        method = coded._method(data)
        if checkpoint is not None:
            sketches = sketch(data.X) if data.encoder.blocks else None
            place, identity = Location.of(checkpoint), self._identity(data)
            saved = Checkpoint(place, identity, sketches, data.is_plain_table)
            control = replace(control, checkpoint=saved)
        drawn, choice = list[Rows](), context.backend if context else self.backend
        with open_backend(choice, seconds=self._seconds(method, data)) as backend:
            context = context or context_of(data, backend)
            pool, context.meter.deadline = context.pool, math.inf
            context.oracle = oracle and Oracle(oracle, data)
            if barred is not None:
                context.barred = barred

            def look_at_pool() -> None:
                if has_images(data.encoder.layout):
                    scans = self._scans(data.pool) and not self._uses_part_of(data.pool)
                    unread = unread_in_pool(context, data.pool, data.encoder, scans)
                    context.barred = np.union1d(context.barred, unread)
                drawn.append(context.draw(DRIFT_ROWS, "drift"))
                is_judged = warn and not data.is_weak_alone
                if is_judged and (message := drift_warning(data.X, drawn[0].X, data.encoder)):
                    warnings.warn(message, RayslWarning, stacklevel=2)

            if pool.n_rows:
                control = replace(control, prepare=look_at_pool)
            try:
                outcome = run(method, context, context.meter, control)
            finally:
                context.abandon()
            context.meter.deadline = math.inf  # the limit is on the rounds: what they made is kept
            if control.report and pool.n_rows and not drawn and outcome.history:
                look_at_pool()  # a resumed run that had no round left
            outcome, data = self._concluded(outcome, data)
            details, held_out = self._details(method, outcome, data), self._held_out(outcome, data)
            counts = {"name": backend.name, "cpus": backend.cpus, **backend.counts()}

        model, (in_X, rows) = data.model_of(outcome.model), data.origin(outcome.labels["row"])
        record = FitRecord(
            outcome.history,
            outcome.labels | {"row": rows, "in_X": in_X},
            outcome.reason,
            labeled_rows=data.n_labeled,
            unlabeled_rows=pool.n_rows - len(context.barred),
            details=details,
            known=data.known(model.encoder),
            examples=data.examples(model.encoder),
            weakly_known=self._weakly_known(method, details, data, model.encoder),
        )
        if data.task == "classification":
            anchored = anchors(held_out.outputs, data.y[held_out.rows]) if held_out else None
            by_class = np.bincount(data.y, minlength=data.n_classes)
            record = replace(record, labeled_by_class=by_class, anchors=anchored)
        self._restore(model, record)
        if warn and self._labels_pool and pool.n_rows and method.max_iter and not len(rows):
            warnings.warn(
                f"The run accepted no pseudo-label ({outcome.reason}), so the model is the one "
                "trained on the labels alone.",
                RayslWarning,
                stacklevel=4,
            )
        sample = None
        if control.report and drawn:
            sample = context.encoded(drawn[0], model.encoder.transform)
        return FitResult(model, record, outcome.initial, held_out, sample, counts, pool.seconds)

    def _weakly_known(
        self, method: Any, details: dict[str, Any], data: Training, encoder: Encoder
    ) -> KnownRows | None:
        return None

    def _identity(self, data: Training) -> dict[str, str]:
        params = self._specs()
        del params["backend"], params["verbose"], params["random_state"]
        named = {f"the parameter {name}": json.dumps(value) for name, value in params.items()}
        code = code_digest([getattr(self, name) for name in params])
        return {
            "the method": self._name,
            "the class": type(self).__qualname__,
            **named,
            "the code of the members": code,
            **data.identity(),
        }

    def _specs(self) -> dict[str, Any]:
        params = self.get_params(deep=False)
        if not isinstance(params["backend"], str):
            params["backend"] = "auto"  # a cluster's address is no part of a model
        if not isinstance(params["random_state"], int | np.integer):
            params["random_state"] = None
        return to_spec(params)

    def save(self, path: PathLike, *, trust: bool = False) -> None:
        """Write the model file, atomically. `raysl.load` reads it.

        Members that have no array form are saved as pickles, and only with ``trust=True``.
        """
        check_is_fitted(self)
        named: Any = {"method": self._file_name(), "task": self._task, "params": self._specs()}
        write_model(path, self._model, replace(self._record, **named, raysl=__version__), trust)

    def set_params(self, **params: Any) -> Self:
        known = self.get_params(deep=False)
        for name in params:
            outer, nested, _ = name.partition("__")
            if outer not in known:
                raise InputError(
                    f"{self._name} has no parameter {outer!r}. {suggest(outer, known)}"
                )
            if nested and not hasattr(value := params.get(outer, known[outer]), "set_params"):
                raise InputError(
                    f"{name} needs {outer} to be a scikit-learn estimator, not {value!r}. In a "
                    "job file write one as {class: sklearn.tree.DecisionTreeClassifier}."
                )
        try:
            return super().set_params(**params)
        except ValueError as error:
            raise InputError(str(error)) from error

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.preprocess is not None
        tags.input_tags.sparse = True
        return tags


class CommitteeClassifier(ClassifierMixin, CommitteeEstimator):
    _task = "classification"

    def predict_proba(self, X: PoolSource) -> Floats:
        """Probabilities of shape (n_rows, n_classes), in the order of ``classes_``."""
        return self._output(X)

    def predict(self, X: PoolSource) -> NDArray[Any]:
        """The most probable class of each row, spelled as it was given."""
        output = self._output(X)
        return self._model.labels(output)

    def score(self, X: MatrixLike, y: TargetLike, sample_weight: ArrayLike | None = None) -> float:
        """Accuracy on the labeled rows of ``X``."""
        X, truth, weights = self._labeled(X, y, sample_weight)
        return float(accuracy_score(truth, self.predict(X), sample_weight=weights))


class CommitteeRegressor(RegressorMixin, CommitteeEstimator):
    _task = "regression"

    def predict(self, X: PoolSource, return_std: bool = False) -> Any:
        """The predicted values and, with ``return_std``, the spread of each."""
        output = self._output(X, return_std)
        return tuple(output.T) if return_std else output

    def score(self, X: MatrixLike, y: TargetLike, sample_weight: ArrayLike | None = None) -> float:
        """R² on the labeled rows of ``X``."""
        X, truth, weights = self._labeled(X, y, sample_weight)
        return float(r2_score(truth, self.predict(X), sample_weight=weights))


def context_of(data: Training, backend: Backend) -> RunContext:
    labels = data.X, data.y, data.n_classes
    return RunContext(*labels, data.encoded_pool(), backend, LocalBackend, (data.seed,))


def takes_oracle(estimator: Any) -> bool:
    return "oracle" in inspect.signature(estimator.fit).parameters


def _print_round(progress: Progress, rounds: int) -> None:
    if progress.history and not progress.stop:
        last = progress.history[-1]
        print(f"round {last['round']}/{rounds}: {last['accepted']} pseudo-labels", file=sys.stderr)
