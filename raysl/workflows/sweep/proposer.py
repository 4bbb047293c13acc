"""Asks Optuna for each trial's parameters, in a way that a resumed campaign repeats."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import optuna
from optuna.distributions import CategoricalDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from raysl.core.seeds import keyed_seed
from raysl.methods.auto.members.settings import KIND, TURNS
from raysl.workflows.sweep.policy import Policy, point_of, quiet_optuna
from raysl.workflows.sweep.space import Dimension, Point


class Proposer:
    """It has a study of its own, in which a trial runs until `Policy.known` lets it be seen."""

    def __init__(self, policy: Policy, stored: Sequence[FrozenTrial]) -> None:
        self._policy, self._told = policy, 0
        self._storage = optuna.storages.InMemoryStorage()
        self._numbers: dict[int, int] = {}  # here, by the trial's number in the campaign
        self.count = len(stored)
        with quiet_optuna():
            self._study = optuna.create_study(storage=self._storage, direction="maximize")
        for trial in stored if policy.sampler == "tpe" else ():
            if point_of(trial) is not None:
                self._numbers[trial.number] = len(self._numbers)
                running = optuna.create_trial(
                    state=TrialState.RUNNING, params=trial.params, distributions=trial.distributions
                )
                self._study.add_trial(running)

    def can_propose(self, ended: Sequence[FrozenTrial]) -> bool:
        return self.count < self._policy.trials and self._policy.known(self.count) <= len(ended)

    def propose(self, ended: Sequence[FrozenTrial]) -> Point | None:
        """The next trial's parameters, or None for the defaults."""
        policy, number = self._policy, self.count
        self.count += 1
        if policy.sampler == "grid":
            return policy.grid[number]
        if policy.starts_with_defaults and not number:
            return None
        with quiet_optuna():
            while policy.sampler == "tpe" and self._told < policy.known(number):
                self._tell(ended[self._told])
                self._told += 1
            self._study.sampler = self._sampler(number)
            trial = self._study.ask()
            self._numbers[number] = trial.number
            walked = policy.space.walk(partial(_suggest, trial))
            return {dimension.label: chosen for dimension, chosen in walked}

    def _tell(self, trial: FrozenTrial) -> None:
        if (number := self._numbers.get(trial.number)) is not None:
            for step, value in trial.intermediate_values.items():
                self._storage.set_trial_intermediate_value(number, step, value)
            self._storage.set_trial_state_values(number, trial.state, trial.values)

    def _sampler(self, number: int) -> optuna.samplers.BaseSampler:
        policy = self._policy
        seed = keyed_seed(policy.seed, "trial", number)
        if policy.sampler == "tpe":  # running trials count as poor ones, which keeps them apart
            return optuna.samplers.TPESampler(
                seed=seed, multivariate=True, group=True, constant_liar=True
            )
        sampler = optuna.samplers.RandomSampler(seed)
        if not policy.space.is_of_members:
            return sampler
        turns = [kind for kind in TURNS if kind in policy.space.dimensions[0].values]
        return optuna.samplers.PartialFixedSampler({KIND: turns[number % len(turns)]}, sampler)


def _suggest(trial: optuna.Trial, dimension: Dimension) -> Any:
    d: Any = dimension.distribution
    if isinstance(d, CategoricalDistribution):
        return trial.suggest_categorical(dimension.label, d.choices)
    suggest: Any = trial.suggest_int if isinstance(d, IntDistribution) else trial.suggest_float
    value = suggest(dimension.label, d.low, d.high, step=d.step, log=d.log)
    return float(f"{value:.12g}") if d.step and isinstance(value, float) else value
