"""A run's progress after its last whole round. Never holds a pickle."""

from __future__ import annotations

import dataclasses
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from raysl.core.errors import InputError
from raysl.core.members import FitJob
from raysl.io.locations import Location
from raysl.learners.sklearn.fitted import FittedSklearn
from raysl.storage.archive import Format, Refused

CHECKPOINT_FILE = "checkpoint.raysl"
FORMAT = Format("checkpoint", 1, zipfile.ZIP_STORED)


@dataclass(frozen=True)
class Checkpoint:
    location: Location
    identity: dict[str, str]  # the data and parameters that a resume must find unchanged

    def write(self, progress: Any) -> None:
        FORMAT.write(self.location, {"identity": self.identity, "progress": progress}, _recipe)

    def read(self, method: Any) -> Any:
        """The saved progress, or None. Members that are not arrays are refitted by ``method``'s
        own learners."""
        if not self.location.exists():
            return None
        learners = {learner.key: learner for learner in _learners(method)}

        def refit(recipe: Any) -> Any:
            key, X, y, n_classes, seed, weights = recipe
            return FitJob(learners[key], X, y, n_classes, seed, weights=weights)().predictor

        with FORMAT.open(self.location) as contents:
            refuse_changes(contents.read("identity"), self.identity, str(self.location))
            return contents.read("progress", refit)


def refuse_changes(before: dict[str, str], now: dict[str, str], where: str) -> None:
    changes = [
        f"{name} was {before.get(name, 'absent')} and is now {now.get(name, 'absent')}"
        for name in before | now
        if before.get(name) != now.get(name)
    ]
    if changes:
        more = f", and {len(changes) - 3} more" if len(changes) > 3 else ""
        raise Refused(
            f"Cannot resume from {where}: {'; '.join(changes[:3])}{more}. Undo the change, or "
            "start again with --overwrite or in another folder."
        )


def _recipe(value: Any) -> Any:
    if not isinstance(value, FittedSklearn) or value.recipe is None:
        raise InputError(f"A {type(value).__name__} cannot be saved in a checkpoint.")
    job: Any = value.recipe
    return job.learner.key, job.X, job.y, job.n_classes, job.seed, job.weights


def _learners(value: Any) -> Iterator[Any]:
    if hasattr(value, "fit") and hasattr(value, "key"):
        yield value
    if dataclasses.is_dataclass(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, list | tuple):
        for item in value:
            yield from _learners(item)
