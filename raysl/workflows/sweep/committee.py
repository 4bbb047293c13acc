"""The default campaign: each trial is one member, and the result is a committee."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from optuna.trial import FrozenTrial
from sklearn.base import clone

from raysl.ensemble import gains
from raysl.methods import access
from raysl.methods.auto.members.settings import KIND, Spec
from raysl.runs.run_folder import RunFolder
from raysl.workflows.answers import answered_in_pool
from raysl.workflows.evaluate.candidates import Entrant
from raysl.workflows.evaluate.comparison import Contest, fold_row, means
from raysl.workflows.evaluate.conclusions import COMMITTEE, PLAIN
from raysl.workflows.evaluate.fold import copies_in_pool, training
from raysl.workflows.evaluate.runner import Runner, Work
from raysl.workflows.evaluate.splitter import Fold
from raysl.workflows.fit.run import Fit
from raysl.workflows.fit.scores import rounds_allowed
from raysl.workflows.sweep import gain
from raysl.workflows.sweep.campaign import Campaign
from raysl.workflows.sweep.member_trials import MemberTrials
from raysl.workflows.sweep.policy import SweepSettings, complete
from raysl.workflows.sweep.refit import Refit, add_rival
from raysl.workflows.sweep.search import Conclusion
from raysl.workflows.sweep.study import Store
from raysl.workflows.sweep.trials import seconds_of

PLAIN_CHECKPOINT = "checkpoint-plain.raysl"


@dataclass(eq=False)
class MemberSearch:
    campaign: Campaign
    refit: Refit
    fit: Fit  # the plain one
    _trials: MemberTrials = field(init=False)

    @property
    def plain(self) -> Entrant:
        return self.campaign.candidate(None, PLAIN, kind="defaults")

    def run(
        self,
        runner: Runner,
        store: Store,
        run: RunFolder | None,
        on_trial: Callable[[FrozenTrial], None],
    ) -> bool:
        data = self.fit.data
        self.refit.listener.say("Making the plain fit, which the campaign starts from.")
        self._trials = MemberTrials(
            self.campaign, runner, self.fit.estimator, data, data.labeled.places
        )
        self._trials.start(
            answered_in_pool(data, runner.backend), run / PLAIN_CHECKPOINT if run else None
        )
        return self._trials.run(store, on_trial)

    def winner_within(self, runner: Runner, outer: Fold) -> tuple[Entrant, Any] | None:
        problem = self.campaign.problem
        estimator, data, rows = training(problem, self.plain, problem.ready(outer))
        trials = MemberTrials(
            self.campaign, runner, estimator, data, rows[data.labeled.places], outer.name
        )
        trials.start(copies_in_pool(problem, data, rows), None)
        if not trials.run(store := Store(SweepSettings(), None, {}, "new"), lambda trial: None):
            return None
        members = self._members(trials.choose(complete(store.trials))[1], store)
        return self._with(members), {"members": members}

    def _members(self, weights: dict[int, float], store: Store) -> list[Spec] | None:
        """With any that the job came with, as when it is the best.yaml of an earlier campaign."""
        given = self.plain.estimator.members
        found = [self._trials.spec(store.trials[number].params) for number in weights]
        return [*(given or ()), *found] or given

    def _with(self, members: list[Spec] | None) -> Entrant:
        return replace(
            self.plain, estimator=clone(self.plain.estimator).set_params(members=members)
        )

    def conclude(self, runner: Runner, store: Store, run: RunFolder | None) -> Conclusion:
        trials, done = self._trials, complete(store.trials)
        choices, weights = trials.choose(done)
        members = self._members(weights, store)
        kept = self._with(members)
        fit = replace(
            self.fit,
            job=self.fit.job.changed(stop_after=rounds_allowed(self.fit.estimator)),
            estimator=copy(self.fit.estimator).set_params(members=members),
            context=trials.context,
        )
        self.refit.listener.say("Fitting the committee." if weights else "Keeping the plain fit.")
        summary = self.refit.run(fit, kept.key, run, runner.fold_cache)
        if fit.test:
            self.fit.adjust(self.fit.estimator)
            for rival in "defaults", "plain":
                add_rival(summary["scores"], rival, fit, access.model(self.fit.estimator))

        contest = self._contest(kept, [choice.selection for choice in choices], done)
        ours, plain = (contest.results_of(contest.candidates[at]) for at in (0, -1))
        blended = {each["name"]: each["weight"] for each in fit.estimator.selection_["candidates"]}
        numbers = {str(trials.entry(store.trials[n].params).name): n for n in weights}
        committee = [
            {"name": name, "weight": weight, "trial": numbers.get(name)}
            for name, weight in sorted(blended.items(), key=lambda pair: -pair[1])
            if weight
        ]
        facts = {
            "kept_defaults": not weights,
            "params": {"members": members},
            "score": means(ours if weights else plain)["score"],
            "committee": committee,
            "against_plain": gain.on_folds(contest, ours, plain, "cross-validation")
            if done
            else None,
            "gain_curve": self._curve(store.trials),
        }
        params = self.campaign.policy.space.settings(None)[1] | (
            {"members": members} if members else {}
        )
        return Conclusion(summary, fit.estimator, params, contest, self._fold_rows(done), facts)

    def _contest(self, kept: Entrant, selections: list[Any], done: list[FrozenTrial]) -> Contest:
        trials, committee = self._trials, replace(kept, name=COMMITTEE, kind="method")
        seconds = trials.plain_seconds + sum(map(seconds_of, done))
        found = [(committee, [each.held_out for each in selections], seconds)]
        of_plain = [tryout.plain.selection.held_out for tryout in trials.tryouts]
        found.append((self.plain, of_plain, trials.plain_seconds))
        contest = Contest(self.campaign.problem, trials.folds, [each for each, _, _ in found])
        for entrant, outputs, seconds in found:
            for fold, result in zip(trials.folds, trials.results(outputs, seconds), strict=True):
                contest.add(Work(contest.problem, entrant, fold), result)
        return contest

    def _curve(self, stored: list[FrozenTrial]) -> list[dict[str, Any]]:
        trials, metric = self._trials, self.campaign.problem.metric
        curve = [{"trials": 0, "seconds": trials.plain_seconds, "gain": 0.0}]
        for count in gain.curve_counts(len(stored)) if stored else ():
            pairs = zip(trials.tryouts, trials.choose(complete(stored[:count]))[0], strict=True)
            found: list[Any] = [
                gains.gain(metric, t.evidence.y, t.plain.selection.held_out, c.selection.held_out)
                for t, c in pairs
            ]
            if None not in found:
                seconds = trials.plain_seconds + sum(map(seconds_of, stored[:count]))
                curve.append({"trials": count, "seconds": seconds, "gain": float(np.mean(found))})
        return curve

    def _fold_rows(self, done: list[FrozenTrial]) -> list[dict[str, Any]]:
        trials, rows = self._trials, []
        for trial in done:
            entrant = replace(self.plain, name=trial.params[KIND], kind="method")
            for fold, result in zip(trials.folds, trials.results_of(trial), strict=False):
                work = Work(self.campaign.problem, entrant, fold)
                rows.append({"trial": trial.number} | fold_row(work, result))
        return rows
