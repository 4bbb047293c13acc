"""Access to the estimators' private machinery, for the workflows.

An estimator keeps its machinery under private names, so that users see only scikit-learn's
interface. Code outside `raysl.methods` reaches that machinery through these functions.
"""

from __future__ import annotations

from typing import Any

from raysl.core.method import Method
from raysl.engine.loop import Control
from raysl.methods.base.estimator import CommitteeEstimator
from raysl.methods.base.result import FitResult
from raysl.methods.setup.training import Training
from raysl.storage.model import Model
from raysl.storage.record import FitRecord

Class = type[CommitteeEstimator]


def name(estimator: CommitteeEstimator | Class) -> str:
    """The method's name in job files."""
    return estimator._name


def task(estimator: CommitteeEstimator | Class) -> str:
    return estimator._task


def default_space(estimator: CommitteeEstimator | Class) -> dict[str, Any]:
    return estimator._space


def parameter_names(cls: Class) -> list[str]:
    return list(cls._get_param_names())


def specs(estimator: CommitteeEstimator) -> dict[str, Any]:
    """The parameters as JSON values."""
    return estimator._specs()


def method(estimator: CommitteeEstimator, data: Training) -> Method[Any]:
    """Build the algorithm, with parameters validated and "auto" values resolved."""
    return estimator._method(data)


def seconds(estimator: CommitteeEstimator, data: Training) -> float:
    """Rough estimate of the CPU seconds that a fit takes."""
    return float(estimator._seconds(estimator._method(data), data))


def takes_weak_labels(estimator: CommitteeEstimator) -> bool:
    return estimator._takes_weak_labels


def scans(estimator: CommitteeEstimator, data: Training) -> bool:
    """Whether a fit reads the whole pool, and not only a sample."""
    return estimator._scans(data.pool)


def train(
    estimator: CommitteeEstimator, data: Training, control: Control, **options: Any
) -> FitResult:
    """Fit on prepared data. `CommitteeEstimator._train` has the options."""
    return estimator._train(data, control, **options)


def model(estimator: CommitteeEstimator) -> Model:
    return estimator._model


def record(estimator: CommitteeEstimator) -> FitRecord:
    return estimator._record


def restore(estimator: CommitteeEstimator, fitted: Model, fit_record: FitRecord) -> None:
    estimator._restore(fitted, fit_record)
