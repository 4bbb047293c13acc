"""The search: batches of trials, with one task for each fold of each trial."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState

from raysl.core.errors import InputError, OutOfTime
from raysl.workflows.evaluate.candidates import Entrant, seeded
from raysl.workflows.evaluate.fold import Result
from raysl.workflows.evaluate.problem import Problem
from raysl.workflows.evaluate.runner import Runner, Work, blame, failure
from raysl.workflows.evaluate.splitter import Fold
from raysl.workflows.sweep.policy import Policy, best_of
from raysl.workflows.sweep.space import Point
from raysl.workflows.sweep.study import Store

MAX_FAILED_TRIALS = 5  # the campaign stops if this many trials have run and all failed


@dataclass(eq=False)
class _Trial:
    """A trial under way. Its folds may finish in any order, and are judged in fold order."""

    point: Point
    works: list[Work]
    results: dict[Work, Result] = field(default_factory=dict)
    scores: list[float] = field(default_factory=list)
    state: TrialState | None = None
    failure: Result | None = None

    def judge(self, thresholds: list[float]) -> None:
        while self.state is None and (result := self.results.get(self.works[len(self.scores)])):
            if "failure" in result:
                self.state, self.failure = TrialState.FAIL, result
                return
            self.scores.append(result["score"])
            if len(self.scores) == len(self.works):
                self.state = TrialState.COMPLETE
            elif np.mean(self.scores) < thresholds[len(self.scores) - 1]:
                self.state = TrialState.PRUNED


@dataclass(frozen=True, eq=False)
class Campaign:
    problem: Problem
    folds: list[Fold]
    policy: Policy
    scoring: str | None  # for methods that choose by a metric themselves

    def candidate(self, point: Point | None, name: str, **more: Any) -> Entrant:
        estimator = seeded(self.policy.space.estimator(point), self.problem.seed, self.scoring)
        tag = json.dumps(point, sort_keys=True)
        return Entrant(name, estimator, tag=tag, **more)

    def works(self, point: Point) -> list[Work]:
        candidate = self.candidate(point, "trial")
        return [Work(self.problem, candidate, fold) for fold in self.folds]

    def winner(self, runner: Runner, trials: list[FrozenTrial]) -> Point | None:
        """The best trial's parameters, or None for the defaults.

        The defaults are kept unless a trial is ahead of them on the same folds. A space that the
        user wrote may exclude them on purpose, so it always gives a trial.
        """
        best = best_of(trials)
        assert best is not None
        if self.policy.settings.space:
            return best.params
        defaults = self.candidate(None, "defaults", kind="defaults")
        results = runner.run(Work(self.problem, defaults, fold) for fold in self.folds)
        scores = {work.fold.name: result["score"] for work, result in results if "score" in result}
        if len(scores) < len(self.folds):  # they failed, or the time ran out
            return best.params
        mean = np.mean([scores[fold.name] for fold in self.folds])
        return best.params if best.values[0] > mean else None

    def outer_folds(self) -> list[Fold]:
        """The outer folds of the nested cross-validation, if one was asked for."""
        count = self.policy.settings.nested
        folds = self.problem.targets.split(count, 1, self.problem.seed) if count else []
        return [replace(fold, within=f"outer {count}: ") for fold in folds]

    def run(self, runner: Runner, store: Store, on_trial: Callable[[FrozenTrial], None]) -> bool:
        """Add trials to the store until there are enough. False if the deadline came first."""
        policy = self.policy
        while (count := len(store.trials)) < policy.trials:
            earlier = store.trials[: count - count % policy.settings.parallel]
            batch = [
                self._trial(point) for point in policy.propose(earlier)[count - len(earlier) :]
            ]
            try:
                self._batch(runner, batch, policy.bars(earlier, len(self.folds)), store, on_trial)
            except OutOfTime:
                return False
            finally:
                runner.cancel(work for trial in batch for work in trial.works)
            if len(store.trials) >= MAX_FAILED_TRIALS:
                refuse_failures(store.trials)
        return True

    def _trial(self, point: Point) -> _Trial:
        try:
            return _Trial(point, self.works(point))
        except InputError as error:
            return _Trial(point, [], state=TrialState.FAIL, failure=failure(error))

    def _batch(
        self,
        runner: Runner,
        batch: list[_Trial],
        thresholds: list[float],
        store: Store,
        on_trial: Callable[[FrozenTrial], None],
    ) -> None:
        owners = {work: trial for trial in batch for work in trial.works}
        # Every trial's first fold goes first, so that pruning finds later folds not yet begun.
        for index in range(len(self.folds)):
            for trial in batch:
                if trial.works:
                    runner.start(trial.works[index])
        unreported, results = list(batch), runner.finished()
        while unreported:
            if unreported[0].state is not None:
                store.add(self._frozen(unreported.pop(0)))
                on_trial(store.trials[-1])
                continue
            work, result = next(results)
            trial = owners[work]
            trial.results[work] = result
            trial.judge(thresholds)
            if trial.state is not None:
                runner.cancel(trial.works)

    def _frozen(self, trial: _Trial) -> FrozenTrial:
        scores = trial.scores
        means = [float(np.mean(scores[: count + 1])) for count in range(len(scores))]
        seconds = sum(trial.results[work]["seconds"] for work in trial.works[: len(scores)])
        walked = self.policy.space.walk(lambda dimension: trial.point[dimension.label])
        frozen = optuna.trial.create_trial(
            state=trial.state or TrialState.FAIL,
            value=None if trial.failure else means[-1],
            params=trial.point,
            distributions={dimension.label: dimension.distribution for dimension, _ in walked},
            intermediate_values=dict(enumerate(means)),
            user_attrs={"fold_scores": scores} | _failure_attributes(trial.failure),
        )
        # So that its duration in Optuna is the time that its folds took.
        frozen.datetime_complete = datetime.now()
        frozen.datetime_start = frozen.datetime_complete - timedelta(seconds=seconds)
        return frozen


def _failure_attributes(failed: Result | None) -> dict[str, Any]:
    return (
        {"error": failed["failure"], "is_of_settings": failed["is_of_settings"]} if failed else {}
    )


def refuse_failures(trials: list[FrozenTrial]) -> None:
    if trials and all(trial.state == TrialState.FAIL for trial in trials):
        errors = list(dict.fromkeys(trial.user_attrs["error"] for trial in trials))
        count = "The only trial" if len(trials) == 1 else f"The first {len(trials)} trials all"
        hint = "After changing the job, start again with --overwrite."
        raise blame(trials[0].user_attrs.get("is_of_settings", True))(
            "\n".join([f"{count} failed, so the campaign stops.", *errors[:3], hint])
        )
