"""Runs the trials of members: each once on the plain fit's folds, and all side by side."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from raysl.core import clock
from raysl.core.errors import InputError, OutOfTime
from raysl.core.rows import Floats, Ints
from raysl.core.strands import Strand
from raysl.engine import loop
from raysl.engine.context import RunContext
from raysl.io.locations import Location
from raysl.methods import access
from raysl.methods.auto.bench import Entry
from raysl.methods.auto.candidates.whole_em import ByEM
from raysl.methods.auto.members.choosing import Choice, Tryout
from raysl.methods.auto.members.offer import Offer
from raysl.methods.auto.members.settings import Spec
from raysl.methods.base.estimator import context_of
from raysl.methods.setup.training import Training
from raysl.workflows.evaluate.fold import Result, scored
from raysl.workflows.evaluate.row_outputs import from_text, to_text
from raysl.workflows.evaluate.runner import Runner, failure
from raysl.workflows.evaluate.splitter import LABELED, TEST, UNUSED, Fold
from raysl.workflows.sweep.campaign import Campaign
from raysl.workflows.sweep.policy import complete
from raysl.workflows.sweep.proposer import Proposer
from raysl.workflows.sweep.space import Point
from raysl.workflows.sweep.study import Store
from raysl.workflows.sweep.trials import frozen

UNDER_WAY = 1_000  # trials at once, which bounds the driver's memory
SHARING_A_PASS = 8  # trials of EM, each of which adds its folds' sums to a task's result


@dataclass(eq=False)
class MemberTrials:
    campaign: Campaign
    runner: Runner
    estimator: Any  # of the plain fit
    data: Training
    places: Ints  # of the labeled rows, in the problem's table
    within: str = ""  # the outer fold of a nested cross-validation
    tryouts: list[Tryout] = field(default_factory=list)  # one for each repeat
    folds: list[Fold] = field(default_factory=list)  # of all repeats
    _results: dict[Any, list[Result]] = field(default_factory=dict)  # by the entries' keys

    def start(self, barred: Ints, checkpoint: Location | None) -> None:
        """Make the plain fit. Other folds than its own, if asked for, each take another."""
        runner, problem, seen = self.runner, self.campaign.problem, list[loop.Progress]()
        protocol = problem.protocol
        self.context: RunContext = context_of(self.data, runner.backend)
        control = loop.Control(deadline=runner.deadline, report=lambda now, _: seen.append(now))
        with clock.running(clock.Clock(clock.current())) as spent:
            options = {"checkpoint": checkpoint, "barred": barred, "context": self.context}
            access.train(self.estimator, self.data, control, **options)
        self._is_whole = self.estimator.termination_condition_ != "time_limit"
        key = f"seconds of the plain fit {self.within}"
        if runner.fold_cache.get(key) is None and self._is_whole:  # a resume takes less
            runner.fold_cache.put(key, spent.work)
        self.plain_seconds: float = runner.fold_cache.get(key) or spent.work

        usual: Any = access.method(self.estimator, self.data)
        self._offer = Offer.of(usual.lineup, self.data.pool.n_rows, usual.max_iter)
        for repeat in range(protocol.repeats):
            method, state = replace(usual, n_folds=protocol.folds, repeat=repeat), seen[-1].state
            if (repeat, protocol.folds) != (0, usual.n_folds) and self._is_whole:
                self.context.meter.deadline = np.inf
                limit = loop.Control(deadline=runner.deadline)
                outcome = loop.run(method, self.context, self.context.meter, limit)
                state, self._is_whole = outcome.state, outcome.reason != "time_limit"
            self.tryouts.append(Tryout(method, self.context, state))
            for number, (train, held) in enumerate(state.folds):
                roles = problem.hidden(problem.targets.whole()).roles.copy()
                roles[roles == LABELED] = UNUSED
                roles[self.places[train]], roles[self.places[held]] = LABELED, TEST
                self.folds.append(Fold(roles, repeat, number, self.within))

    def spec(self, point: Point) -> Spec:
        values = self.campaign.policy.space.values(point)
        return {k: float(f"{v:.4g}") if isinstance(v, float) else v for k, v in values.items()}

    def entry(self, point: Point) -> Entry:
        entry = self._offer.entry(self.spec(point))
        assert entry is not None
        return self.tryouts[0].method.sized(entry, self.tryouts[0].plain.sizes)

    def run(self, store: Store, on_trial: Callable[[FrozenTrial], None]) -> bool:
        """Add trials to the store until there are enough. False if the deadline came first."""
        policy, proposer = self.campaign.policy, Proposer(self.campaign.policy, store.trials)
        under_way: deque[tuple[Point, Strand[None]]] = deque()
        # The fold cache holds the stored trials' outputs, unless only the study has been kept.
        earlier = self._begin([trial.params for trial in complete(store.trials)])
        self.context.meter.deadline = self.runner.deadline if self._is_whole else -np.inf
        try:
            for _, strand in earlier:
                self.context.result(strand)
            while len(store.trials) < policy.trials:
                points: list[Any] = []
                while len(under_way) + len(points) < UNDER_WAY and proposer.can_propose(
                    store.trials
                ):
                    points.append(proposer.propose(store.trials))
                under_way += self._begin(points)
                store.add(self._ended(*under_way[0]))
                under_way.popleft()
                on_trial(store.trials[-1])
        except OutOfTime:
            return False
        finally:
            for _, strand in (*earlier, *under_way):
                strand.cancel()
            self.context.abandon()
            self.context.meter.deadline = np.inf
        return self._is_whole

    def _begin(self, points: list[Point]) -> list[tuple[Point, Strand[None]]]:
        """A strand for each trial, or for several of EM in one geometry."""
        groups: list[list[Entry]] = []
        sharing: dict[Any, int] = {}
        places = []
        for point in points:
            entry, place = self.entry(point), len(groups)
            if isinstance(entry.candidate, ByEM):
                place = sharing.setdefault(geometry := point["em.geometry"], place)
                if place < len(groups) and len(groups[place]) + 1 == SHARING_A_PASS:
                    del sharing[geometry]
            groups += [[]] if place == len(groups) else []
            groups[place].append(entry)
            places.append(place)
        strands = [self.runner.backend.strands.begin(partial(self._validate, g)) for g in groups]
        return [(point, strands[place]) for point, place in zip(points, places, strict=True)]

    def _validate(self, entries: list[Entry]) -> None:
        cache, began = self.runner.fold_cache, clock.current().tick().alone

        def key(entry: Entry) -> str:
            return f"member {self.within}:{len(self.tryouts)}:{entry.name}"

        if fresh := [entry for entry in entries if cache.get(key(entry)) is None]:
            found = [tryout.bench.outputs(fresh) for tryout in self.tryouts]
            seconds = (clock.current().tick().alone - began) / len(fresh)
            for entry, *outputs in zip(fresh, *found, strict=True):
                if not all(np.isfinite(each).all() for each in outputs):
                    raise InputError("The member's predictions are not finite.")
                cache.put(key(entry), {"outputs": list(map(to_text, outputs)), "seconds": seconds})
                self.runner.folds_run += len(self.folds)
                self.runner.fold_seconds += seconds
        for entry in entries:
            stored = cache.get(key(entry))
            calibrated = [
                tryout.record(entry, from_text(text, self.data.n_classes))
                for tryout, text in zip(self.tryouts, stored["outputs"], strict=True)
            ]
            results = self.results(calibrated, stored["seconds"])
            self._results[entry.key] = [r | {"outputs": None, "picture": None} for r in results]

    def _ended(self, point: Point, strand: Strand[None]) -> FrozenTrial:
        space = self.campaign.policy.space
        try:
            self.context.result(strand)
        except OutOfTime:
            raise
        except Exception as error:
            return frozen(space, point, TrialState.FAIL, [failure(error)])
        results = [result for result in self._results[self.entry(point).key] if "score" in result]
        if not results:
            undefined = InputError("The metric is undefined on every fold.")
            return frozen(space, point, TrialState.FAIL, [failure(undefined)])
        return frozen(space, point, TrialState.COMPLETE, results)

    def results_of(self, trial: FrozenTrial) -> list[Result]:
        return self._results.get(self.entry(trial.params).key, [])

    def results(self, outputs: list[Floats], seconds: float) -> list[Result]:
        """For each of the folds, from each repeat's held-out outputs."""
        found = []
        for fold in self.folds:
            dealt = self.tryouts[fold.repeat].plain.folds
            output = outputs[fold.repeat][dealt.held_in[dealt.scored] == fold.number]
            try:
                result = scored(self.campaign.problem, fold, output)
            except InputError as error:  # as where the fold lacks a class that the metric needs
                result = failure(error)
            found.append(result | {"seconds": seconds / len(self.folds)})
        return found

    def choose(self, trials: list[FrozenTrial]) -> tuple[list[Choice], dict[int, float]]:
        """Each repeat's choice, and the weights of the chosen trials if most repeats are ahead."""
        numbers: dict[Any, int] = {}
        entries = [self.entry(trial.params) for trial in trials]
        for trial, entry in zip(trials, entries, strict=True):
            numbers.setdefault(entry.key, trial.number)
        known = [entry for entry in entries if entry.key in self._results]
        choices = [tryout.choose(known) for tryout in self.tryouts]
        weights: dict[int, float] = {}
        if 2 * sum(choice.is_ahead for choice in choices) > len(choices):
            for key, weight in (pair for choice in choices for pair in choice.weights.items()):
                weights[numbers[key]] = weights.get(numbers[key], 0) + weight / len(choices)
        return choices, dict(sorted(weights.items()))
