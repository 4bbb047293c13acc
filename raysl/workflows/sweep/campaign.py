"""The search over a named method's parameters, with one task for each fold of each trial."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from raysl.core.errors import InputError, OutOfTime
from raysl.workflows.evaluate.candidates import Entrant, seeded
from raysl.workflows.evaluate.fold import Result
from raysl.workflows.evaluate.problem import Problem
from raysl.workflows.evaluate.runner import Runner, Work, failure
from raysl.workflows.evaluate.splitter import Fold
from raysl.workflows.sweep.policy import Policy, best_of, point_of
from raysl.workflows.sweep.proposer import Proposer
from raysl.workflows.sweep.space import Point
from raysl.workflows.sweep.study import Store
from raysl.workflows.sweep.trials import MAX_FAILED_TRIALS, frozen, refuse_failures


@dataclass(eq=False)
class _Trial:
    """A trial under way. Its folds may finish in any order, and are judged in fold order."""

    point: Point | None
    works: list[Work]
    bars: list[float]
    results: dict[Work, Result] = field(default_factory=dict)
    judged: list[Result] = field(default_factory=list)
    state: TrialState | None = None

    def judge(self) -> None:
        judged = self.judged
        while self.state is None and (result := self.results.get(self.works[len(judged)])):
            judged.append(result)
            if "failure" in result:
                self.state = TrialState.FAIL
            elif len(judged) == len(self.works):
                self.state = TrialState.COMPLETE
            elif np.mean([each["score"] for each in judged]) < self.bars[len(judged) - 1]:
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

    def works(self, point: Point | None) -> list[Work]:
        candidate = self.candidate(point, "trial")
        return [Work(self.problem, candidate, fold) for fold in self.folds]

    def winner(self, runner: Runner, trials: list[FrozenTrial]) -> Point | None:
        """The best trial's parameters, or None unless it is ahead of the defaults."""
        best = best_of(trials)
        assert best is not None
        results = dict(runner.run(works := self.works(None)))
        scores = [results.get(work, {}).get("score") for work in works]
        is_ahead = None in scores or best.values[0] > np.mean(scores)  # type: ignore[arg-type]
        return point_of(best) if is_ahead else None

    def outer_folds(self) -> list[Fold]:
        """The outer folds of the nested cross-validation, if one was asked for."""
        count = self.policy.settings.nested
        folds = self.problem.targets.split(count, 1, self.problem.seed) if count else []
        return [replace(fold, within=f"outer {count}: ") for fold in folds]

    def run(self, runner: Runner, store: Store, on_trial: Callable[[FrozenTrial], None]) -> bool:
        """Add trials to the store until there are enough. False if the deadline came first."""
        proposer, under_way = Proposer(self.policy, store.trials), deque[_Trial]()
        owners: dict[Work, _Trial] = {}
        try:
            while len(store.trials) < self.policy.trials:
                if under_way and (state := under_way[0].state) is not None:
                    trial = under_way.popleft()
                    store.add(frozen(self.policy.space, trial.point, state, trial.judged))
                    on_trial(store.trials[-1])
                    refuse_failures(store.trials, MAX_FAILED_TRIALS)
                elif runner.has_room and proposer.can_propose(store.trials):
                    known = store.trials[: self.policy.known(proposer.count)]
                    under_way.append(trial := self._trial(proposer.propose(store.trials), known))
                    owners |= dict.fromkeys(trial.works, trial)
                    for work in trial.works:
                        runner.start(work)
                else:
                    work, result = next(runner.finished())
                    trial = owners.pop(work)
                    trial.results[work] = result
                    trial.judge()
                    if trial.state is not None:
                        runner.cancel(trial.works)
        except OutOfTime:
            return False
        finally:
            runner.cancel(owners)
        return True

    def _trial(self, point: Point | None, known: list[FrozenTrial]) -> _Trial:
        try:
            return _Trial(point, self.works(point), self.policy.bars(known, len(self.folds)))
        except InputError as error:
            return _Trial(point, [], [], judged=[failure(error)], state=TrialState.FAIL)
