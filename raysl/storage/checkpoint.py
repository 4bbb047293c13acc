"""A run's progress after its last whole round. Never holds a pickle."""

from __future__ import annotations

import dataclasses
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from raysl import migrations
from raysl.core.errors import InputError, RayslWarning
from raysl.core.identity import changes
from raysl.core.members import FitJob
from raysl.core.rows import Floats
from raysl.io.locations import Location
from raysl.learners.sklearn.adapter import SklearnLearner
from raysl.learners.sklearn.fitted import FittedSklearn
from raysl.storage.allowance import Refused
from raysl.storage.archive import Contents, Format

CHECKPOINT_FILE = "checkpoint.raysl"
FORMAT = Format("checkpoint", 3, zipfile.ZIP_STORED)
# The facts of an identity that depend on how the labeled rows are prepared.
PREPARED = LABELED, BESIDE_MEDIA, UNITS, GROUPS, TARGET = (
    "the labelled data",
    "the labeled data beside text and images",
    "the labeled data's units",
    "the groups",
    "the target",
)
WEAK = "the weak supervision"
ROUNDING = 0.01  # sketch tolerance: processors differ by about 0.0002, two images by about 2


@dataclass(frozen=True)
class Checkpoint:
    location: Location
    identity: dict[str, str]  # the data and parameters that a resume must find unchanged

    # Of labeled rows with text or images, whose features each type of CPU rounds in its own way.
    sketches: Floats | None = None
    is_plain_table: bool = True  # whether every release prepared such rows in the same way

    def write(self, progress: Any) -> None:
        content = {"identity": self.identity, "sketches": self.sketches, "progress": progress}
        FORMAT.write(self.location, content, _recipe)

    def read(self, method: Any) -> Any:
        """The saved progress, or None. Members that are not arrays are refitted by ``method``'s
        own learners."""
        if not self.location.exists():
            return None
        learners = {learner.key: learner for learner in _learners(method)}

        def refit(recipe: Any) -> Any:
            key, X, y, n_classes, seed, weights = recipe
            found = [learners[name] for name in migrations.matching_keys(key, learners)]
            if len(found) > 1:
                raise Refused(
                    f"Cannot resume from {self.location}: it does not tell apart members that "
                    "differ only by a function. Start again with --overwrite or in another folder."
                )
            return FitJob(found[0], X, y, n_classes, seed, weights=weights)().predictor

        with FORMAT.open(self.location) as contents:
            before = contents.read("identity")
            if self._has_same_sketches(contents):
                before[LABELED] = self.identity[LABELED]
            prepared = {name: value for name, value in self.identity.items() if name in PREPARED}
            as_now = {name: value for name, value in before.items() if name not in PREPARED}
            is_anew = not self.is_plain_table and bool(changes(before, as_now | prepared))
            if migrations.is_outdated(contents.version, [before["the method"]], is_anew):
                refuse_changes(as_now | prepared, self.identity, str(self.location))
                message = migrations.RESTARTED.format(self.location)
                warnings.warn(f"{message}, so it starts its rounds again.", RayslWarning, 2)
                return None
            refuse_changes(before, self.identity, str(self.location))
            return contents.read("progress", refit)

    def _has_same_sketches(self, contents: Contents) -> bool:
        before = contents.read("sketches") if "sketches" in contents.tree else None
        if before is None or self.sketches is None or before.shape != self.sketches.shape:
            return False
        return bool(np.abs(before - self.sketches).max() <= ROUNDING)


def refuse_changes(before: dict[str, str], now: dict[str, str], where: str) -> None:
    if found := changes(before, now):
        found = [each for each in found if each.startswith(WEAK)] or found  # others follow from it
        more = f", and {len(found) - 3} more" if len(found) > 3 else ""
        raise Refused(
            f"Cannot resume from {where}: {'; '.join(found[:3])}{more}. Undo the change, or "
            "start again with --overwrite or in another folder."
        )


def _recipe(value: Any) -> Any:
    if not isinstance(value, FittedSklearn) or value.recipe is None:
        raise InputError(f"A {type(value).__name__} cannot be saved in a checkpoint.")
    job: Any = value.recipe
    return job.learner.key, job.X, job.y, job.n_classes, job.seed, job.weights


def _learners(value: Any) -> Iterator[SklearnLearner]:
    if isinstance(value, SklearnLearner):
        yield value
    if dataclasses.is_dataclass(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _learners(item)
