"""A named method's campaign ends in its best trial, beside its defaults and a plain fit."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from optuna.trial import FrozenTrial

from raysl.core.errors import RunError
from raysl.methods import access, registry
from raysl.methods.auto.candidates.whole_pool import NODES
from raysl.runs.run_folder import RunFolder
from raysl.workflows.evaluate.candidates import Entrant, seeded
from raysl.workflows.evaluate.comparison import Contest, fold_row, means
from raysl.workflows.evaluate.conclusions import BEST_TRIAL, PLAIN
from raysl.workflows.evaluate.fold import Result
from raysl.workflows.evaluate.run import compete
from raysl.workflows.evaluate.runner import Runner
from raysl.workflows.evaluate.splitter import Fold
from raysl.workflows.sweep import gain
from raysl.workflows.sweep.campaign import Campaign
from raysl.workflows.sweep.policy import SweepSettings, best_of, complete, point_of
from raysl.workflows.sweep.refit import Refit, add_rival, trained
from raysl.workflows.sweep.search import Conclusion
from raysl.workflows.sweep.study import Store
from raysl.workflows.sweep.trials import refuse_failures, seconds_of

LIGHT_SECONDS = 5.0  # a refit whose folds took less is quicker in process than on new actors


@dataclass(frozen=True, eq=False)
class NamedSearch:
    campaign: Campaign
    refit: Refit
    backend: Any

    @cached_property
    def _defaults(self) -> Entrant:
        return self.campaign.candidate(None, "defaults", kind="defaults")

    @cached_property
    def plain(self) -> Entrant | None:
        problem, space = self.campaign.problem, self.campaign.policy.space
        if self._defaults.is_active:  # it buys labels, which a plain fit cannot
            return None
        given = {k: v for k, v in space.fixed.items() if k in ("preprocess", "missing_label") and v}
        sizes = [space.fixed.get("pool_size"), *(v for d in space.everything() for v in d.values)]
        name = PLAIN
        # Passes over all of a vast pool would take far longer than trials that only draw from it.
        if problem.pool.n_rows > NODES and "all" not in sizes and access.name(space.base) != "auto":
            given["pool_size"], name = NODES, f"{PLAIN} on {NODES:,} pool rows"
        estimator = registry.find("auto", problem.task)().set_params(**given)
        estimator = seeded(estimator, problem.seed, self.campaign.scoring)
        return Entrant(name, estimator, "plain", tag=self._defaults.tag)

    def run(
        self,
        runner: Runner,
        store: Store,
        run: RunFolder | None,
        on_trial: Callable[[FrozenTrial], None],
    ) -> bool:
        is_complete = self.campaign.run(runner, store, on_trial)
        refuse_failures(store.trials)
        if best_of(store.trials) is None:
            raise RunError("No trial finished within the time limit. Raise it, and resume.")
        return is_complete

    def winner_within(self, runner: Runner, outer: Fold) -> tuple[Entrant, Any] | None:
        inner = replace(self.campaign, folds=self.campaign.problem.folds(outer))
        store = Store(SweepSettings(), None, {}, "new")
        if not inner.run(runner, store, lambda trial: None):
            return None
        refuse_failures(store.trials)
        point = inner.winner(runner, store.trials)
        return inner.candidate(point, "winner"), point

    def conclude(self, runner: Runner, store: Store, run: RunFolder | None) -> Conclusion:
        campaign, refit, space = self.campaign, self.refit, self.campaign.policy.space
        winner, trial = campaign.winner(runner, store.trials), best_of(store.trials)
        assert trial is not None
        best = campaign.candidate(point_of(trial), BEST_TRIAL)
        kept = self._defaults if winner is None else best
        known = runner.fold_cache.get(campaign.works(winner)[0].key)
        is_light = known and known["seconds"] < LIGHT_SECONDS and not runner.folds_fanned_out
        fit = refit.of(kept, "local" if is_light else self.backend)
        name = "the defaults" if winner is None else f"trial {trial.number}, the best"
        refit.listener.say(f"Refitting {name}.")
        summary = refit.run(fit, kept.key, run, runner.fold_cache)

        rivals = [self._defaults, *filter(None, [self.plain])]
        contest = Contest.of(campaign.problem, [best], *rivals)
        compete(runner, [contest], refit.listener)
        models = {kept.key: access.model(fit.estimator)}
        for rival in rivals if fit.test else ():
            if all("score" in result for result in contest.results_of(rival)):
                if rival.key not in models:
                    is_local = is_light and rival is self._defaults
                    models[rival.key] = trained(
                        refit.of(rival, "local" if is_local else self.backend)
                    )
                add_rival(summary["scores"], rival.kind, fit, models[rival.key])

        of_kept = contest.results_of(kept)
        facts = {
            "kept_defaults": winner is None,
            "params": space.defaults() if winner is None else winner,
            "score": means([r for r in of_kept if "score" in r])["score"] or trial.value,
        }
        if self.plain:
            facts |= self._against_plain(
                runner, store.trials, contest, contest.results_of(self.plain)
            )
        rows = self._fold_rows(runner, store.trials)
        return Conclusion(summary, fit.estimator, space.settings(winner)[1], contest, rows, facts)

    def _against_plain(
        self, runner: Runner, trials: list[FrozenTrial], contest: Contest, plain: list[Result]
    ) -> dict[str, Any]:
        """Each fold scores the trial that is best on the other folds."""
        if not all("score" in result for result in plain):
            return {}
        numbers = np.array([fold.number for fold in contest.folds])

        def chosen(among: list[FrozenTrial]) -> list[FrozenTrial]:
            scores = np.array([trial.user_attrs["fold_scores"] for trial in among])
            return [among[scores[:, numbers != number].mean(axis=1).argmax()] for number in numbers]

        of_plain, curve = np.mean([result["score"] for result in plain]), []
        for count in gain.curve_counts(len(trials)):
            if among := complete(trials[:count]):
                scores = [t.user_attrs["fold_scores"][at] for at, t in enumerate(chosen(among))]
                seconds = sum(map(seconds_of, trials[:count]))
                point = {"trials": count, "seconds": seconds}
                curve.append(point | {"gain": float(np.mean(scores) - of_plain)})
        picks = enumerate(chosen(complete(trials)))
        works = [self.campaign.works(point_of(trial))[at] for at, trial in picks]
        results = dict(runner.run(works))
        ours = [results.get(work, {}) for work in works]
        found = gain.on_folds(contest, ours, plain, "cross-validation")
        return {"against_plain": found, "gain_curve": curve}

    def _fold_rows(self, runner: Runner, trials: list[FrozenTrial]) -> list[dict[str, Any]]:
        """Without folds that finished after their trial was pruned."""
        rows = []
        for trial in trials:
            scores = trial.user_attrs["fold_scores"]
            works = self.campaign.works(point_of(trial)) if scores else []
            for work, score in zip(works, scores, strict=False):
                row = fold_row(work, runner.fold_cache.get(work.key) or {"score": score})
                method = access.name(work.candidate.estimator)
                rows.append({"trial": trial.number} | row | {"method": method})
        return rows
