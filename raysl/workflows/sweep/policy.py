"""What to try and when to give up on it. Both depend on earlier batches alone, never on timing."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import optuna
from optuna.distributions import CategoricalDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState
from pydantic import Field

from raysl.core.seeds import keyed_rng, keyed_seed
from raysl.runs.job import Settings
from raysl.workflows.sweep.space import Dimension, Point, Space

TRIALS = 40
RIVALS = 4  # complete trials needed before any is pruned
RANKED_TRIALS = 10  # trials needed to estimate importances


class SweepSettings(Settings):
    """The ``sweep`` section of a job."""

    trials: int | None = Field(None, ge=1)  # by default TRIALS, or the whole grid
    parallel: int = Field(4, ge=1)
    sampler: Literal["tpe", "random", "grid"] = "tpe"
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

    @cached_property
    def _grid(self) -> list[Point]:
        """Shuffled, so that a part of it is a fair sample of the whole."""
        points = self.space.grid()
        return [points[i] for i in keyed_rng(self.seed, "grid").permutation(len(points))]

    @property
    def trials(self) -> int:
        if self.settings.sampler == "grid":
            return min(self.settings.trials or len(self._grid), len(self._grid))
        return self.settings.trials or TRIALS

    @property
    def exhausts_grid(self) -> bool:
        return self.settings.sampler == "grid" and self.trials == len(self._grid)

    def propose(self, earlier: Sequence[FrozenTrial]) -> list[Point]:
        """The next batch of points. ``earlier`` must consist of whole batches."""
        numbers = range(len(earlier), min(len(earlier) + self.settings.parallel, self.trials))
        if self.settings.sampler == "grid":
            return [self._grid[number] for number in numbers]
        # A fresh study makes the proposals the same whether or not the campaign was resumed.
        study = in_memory(earlier if self.settings.sampler == "tpe" else [])
        points = []
        with quiet_optuna():
            for number in numbers:
                study.sampler = self._sampler(keyed_seed(self.seed, "trial", number))
                walked = self.space.walk(partial(_suggest, study.ask()))
                points.append({dimension.label: chosen for dimension, chosen in walked})
        return points

    def _sampler(self, seed: int) -> optuna.samplers.BaseSampler:
        if self.settings.sampler == "random":
            return optuna.samplers.RandomSampler(seed)
        # Running trials count as poor ones, which keeps a batch's trials apart.
        return optuna.samplers.TPESampler(
            seed=seed, multivariate=True, group=True, constant_liar=True
        )

    def bars(self, earlier: Sequence[FrozenTrial], folds: int) -> list[float]:
        """After each fold, the mean score below which a trial is pruned.

        It is the median of the earlier complete trials on the same folds.
        """
        bars, rivals = np.full(folds, -np.inf), complete(earlier)
        if self.settings.pruner == "median" and len(rivals) >= RIVALS:
            judged = slice(max(2, folds // 4) - 1, folds - 1)
            bars[judged] = np.median(_running_means(rivals), axis=0)[judged] - 1e-12
        return bars.tolist()


def _suggest(trial: optuna.Trial, dimension: Dimension) -> Any:
    d: Any = dimension.distribution
    if isinstance(d, CategoricalDistribution):
        return trial.suggest_categorical(dimension.label, d.choices)
    suggest: Any = trial.suggest_int if isinstance(d, IntDistribution) else trial.suggest_float
    value = suggest(dimension.label, d.low, d.high, step=d.step, log=d.log)
    return float(f"{value:.12g}") if d.step and isinstance(value, float) else value


def _running_means(trials: Sequence[FrozenTrial]) -> Any:
    return np.array([[v for _, v in sorted(t.intermediate_values.items())] for t in trials])


def importances(trials: Sequence[FrozenTrial]) -> dict[str, float]:
    """Optuna's PED-ANOVA. Without the pruned trials it would see only the good settings, so
    they count too, adjusted for how hard their folds were."""
    scored = [trial for trial in trials if trial.state != TrialState.FAIL]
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
