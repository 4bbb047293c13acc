"""What to try and when to give up on it. Both depend on earlier trials, never on timing."""

from __future__ import annotations

import json
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState
from pydantic import Field

from raysl.core.seeds import keyed_rng
from raysl.runs.job import Settings
from raysl.workflows.sweep.space import Point, Space

TRIALS = 40
LAGS = 16, 128  # between these, a trial is proposed from the first half of those before it
RIVALS = 4  # complete trials needed before any is pruned
RANKED_TRIALS = 10  # trials needed to estimate importances


class SweepSettings(Settings):
    """The ``sweep`` section of a job."""

    trials: int | None = Field(None, ge=1)  # by default TRIALS, or the whole grid
    parallel: int | None = Field(None, ge=1)
    sampler: Literal["tpe", "random", "grid"] | None = None  # for members random, or else tpe
    pruner: Literal["median", "none"] = "median"
    space: Any = None
    nested: int | None = Field(None, ge=2)
    storage: str | None = None
    study: str | None = None


@contextmanager
def quiet_optuna() -> Iterator[None]:
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        optuna.logging.set_verbosity(before)


def complete(trials: Sequence[FrozenTrial]) -> list[FrozenTrial]:
    return [trial for trial in trials if trial.state == TrialState.COMPLETE]


def is_defaults(trial: FrozenTrial) -> bool:
    return bool(trial.user_attrs.get("is_defaults"))


def point_of(trial: FrozenTrial) -> Point | None:
    return None if is_defaults(trial) else trial.params


def best_of(trials: Sequence[FrozenTrial]) -> FrozenTrial | None:
    """The first of the complete trials with the highest value."""
    return max(complete(trials), key=lambda trial: trial.values[0], default=None)


def in_memory(trials: Sequence[FrozenTrial]) -> optuna.Study:
    with quiet_optuna():
        study = optuna.create_study(direction="maximize")
        study.add_trials(trials)
    return study


@dataclass(frozen=True)
class Policy:
    space: Space
    settings: SweepSettings
    seed: int
    starts_with_defaults: bool = True

    @property
    def sampler(self) -> str:
        # A committee gains from variety, and folds that steered no proposal can judge it fairly.
        return self.settings.sampler or ("random" if self.space.is_of_members else "tpe")

    @property
    def prunes(self) -> bool:
        """A member that is poor alone may still help a committee, so none is pruned."""
        return self.settings.pruner == "median" and not self.space.is_of_members

    @cached_property
    def grid(self) -> list[Point | None]:
        """Shuffled, so that a part of it is a fair sample of the whole."""
        points = self.space.grid()
        shuffled = [points[i] for i in keyed_rng(self.seed, "grid").permutation(len(points))]
        if not self.starts_with_defaults:
            return [*shuffled]
        defaults = json.dumps(self.space.defaults(), sort_keys=True)
        return [None, *(p for p in shuffled if json.dumps(p, sort_keys=True) != defaults)]

    @cached_property
    def trials(self) -> int:
        if self.sampler != "grid":
            return self.settings.trials or TRIALS
        usual = TRIALS if self.space.is_of_members else len(self.grid)
        asked = self.settings.trials or usual
        # Asking for as many as the grid has points covers them all, beside the defaults.
        return len(self.grid) if asked >= len(self.space.grid()) else asked

    @property
    def exhausts_grid(self) -> bool:
        return self.sampler == "grid" and self.trials == len(self.grid)

    def known(self, number: int) -> int:
        """How many of the first trials decide this one's parameters and its pruning."""
        if self.sampler != "tpe" and not self.prunes:
            return 0
        lag = self.settings.parallel or min(max(number // 2, LAGS[0]), LAGS[1])
        return max(number + 1 - lag, 0)

    def identity(self) -> dict[str, str]:
        settings = self.settings
        named = {"sampler": self.sampler, "pruner": settings.pruner}
        return self.space.identity() | named | {"parallel": str(settings.parallel or "not set")}

    def bars(self, earlier: Sequence[FrozenTrial], folds: int) -> list[float]:
        """After each fold, the mean score below which a trial is pruned.

        It is the median of the earlier complete trials on the same folds.
        """
        bars, rivals = np.full(folds, -np.inf), complete(earlier)
        if self.prunes and len(rivals) >= RIVALS:
            judged = slice(max(2, folds // 4) - 1, folds - 1)
            bars[judged] = np.median(_running_means(rivals), axis=0)[judged] - 1e-12
        return bars.tolist()


def _running_means(trials: Sequence[FrozenTrial]) -> Any:
    return np.array([[v for _, v in sorted(t.intermediate_values.items())] for t in trials])


def importances(trials: Sequence[FrozenTrial]) -> dict[str, float]:
    """Optuna's PED-ANOVA. Without the pruned trials it would see only the good settings, so
    they count too, adjusted for how hard their folds were."""
    scored = [t for t in trials if t.state != TrialState.FAIL and not is_defaults(t)]
    if len(scored) < RANKED_TRIALS or len({trial.values[0] for trial in scored}) < 2:
        return {}
    usual = _running_means(complete(trials)).mean(axis=0)
    adjusted = [
        optuna.trial.create_trial(
            params=trial.params,
            distributions=trial.distributions,
            value=trial.values[0] + usual[-1] - usual[len(trial.intermediate_values) - 1],
        )
        for trial in scored
    ]
    found = {}
    for name in sorted({name for trial in scored for name in trial.params}):
        # A conditional parameter is judged among the trials that have it, and weighs as they do.
        having = [trial for trial in adjusted if name in trial.params]
        found[name] = _divergence(having, name) * len(having) / len(adjusted)
    total = sum(found.values())
    ranked = sorted(found, key=lambda name: -found[name])
    return {name: found[name] / total for name in ranked} if total else {}


def _divergence(trials: list[FrozenTrial], name: str) -> float:
    if len(trials) < RIVALS or len({trial.params[name] for trial in trials}) < 2:
        return 0.0
    with quiet_optuna():
        evaluator = optuna.importance.PedAnovaImportanceEvaluator()
        return float(evaluator.evaluate(in_memory(trials), [name])[name])
