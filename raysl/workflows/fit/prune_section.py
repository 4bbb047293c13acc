"""The ``prune:`` section of a job file."""

from __future__ import annotations

from dataclasses import dataclass, replace

from pydantic import Field

from raysl.core.errors import InputError
from raysl.data.dataset import Dataset, load_like
from raysl.ensemble.pruning import Criterion
from raysl.methods import access
from raysl.methods.base.estimator import CommitteeEstimator
from raysl.methods.pruning import prune
from raysl.runs.job import Job, Settings, parse_settings


class PruneSettings(Settings):
    n_estimators: int = Field(ge=1)
    criterion: str | None = None
    beta: float | None = Field(None, ge=0, allow_inf_nan=False)
    gamma: float | None = Field(None, ge=0, allow_inf_nan=False)
    validation: str | None = None  # labeled rows to judge on, in place of the training rows


@dataclass(frozen=True, eq=False)
class Pruning:
    settings: PruneSettings
    rows: Dataset

    @staticmethod
    def of(job: Job, dataset: Dataset, estimator: CommitteeEstimator) -> Pruning | None:
        """Check, before any training, all that can be checked. None if the job does not prune."""
        if not job.prune:
            return None
        settings = parse_settings(PruneSettings, job.prune, "prune")
        Criterion.of(settings.criterion, settings.beta, settings.gamma)
        members = getattr(estimator, "n_estimators", None)
        if isinstance(members, int) and settings.n_estimators > members:
            raise InputError(
                f"prune keeps {settings.n_estimators} members, but the committee has {members}."
            )
        if settings.validation is not None:
            dataset = load_like(settings.validation, dataset)
        return Pruning(settings, dataset)

    @property
    def validation(self) -> Dataset | None:
        """The rows that pick the members, if they are not the training rows."""
        return None if self.settings.validation is None else self.rows

    def apply(self, fitted: CommitteeEstimator) -> None:
        options = self.settings.model_dump(exclude={"validation"})
        pruned = prune(fitted, self.rows.X, self.rows.y, **options)
        model, record = access.model(pruned), access.record(pruned)
        if self.validation:
            record = replace(record, known=record.known + self.validation.known(model.encoder))
        access.restore(fitted, model, record)
