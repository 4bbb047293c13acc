"""``raysl sweep``: from a job to a searched, refitted and compared model."""

from __future__ import annotations

import math
import time
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from optuna.trial import FrozenTrial, TrialState

from raysl import migrations
from raysl.backends.open import open_backend
from raysl.core.errors import RayslWarning, RunError
from raysl.io.csv_writer import write_csv
from raysl.methods import access, registry
from raysl.methods.base.specs import from_spec
from raysl.runs.job import Job, parse_settings
from raysl.runs.listener import Listener
from raysl.runs.run_folder import SUMMARY, RunFolder
from raysl.workflows.evaluate import conclusions as compared
from raysl.workflows.evaluate.comparison import Contest, means
from raysl.workflows.evaluate.fold import training
from raysl.workflows.evaluate.fold_cache import FoldCache
from raysl.workflows.evaluate.run import compete, load_problem, table_name
from raysl.workflows.evaluate.runner import BASELINE_SECONDS, FOLD_SECONDS, Runner, Work
from raysl.workflows.holdout import Holdout
from raysl.workflows.inputs import require_storable
from raysl.workflows.summary import finish, heard_warnings
from raysl.workflows.sweep import conclusions, records
from raysl.workflows.sweep.campaign import Campaign, refuse_failures
from raysl.workflows.sweep.policy import Policy, SweepSettings, best_of
from raysl.workflows.sweep.refit import BEST_FILE, Refit, add_defaults
from raysl.workflows.sweep.space import Point, Space, methods_in
from raysl.workflows.sweep.study import Store, require_url

# The share of a time limit that is kept for the refit and the comparison, and its cap.
RESERVE, RESERVE_SECONDS = 0.2, 600.0
LIGHT_SECONDS = 5.0  # a refit whose folds took less is quicker in process than on new actors


def sweep_job(
    job: Job, *, resume: bool, overwrite: bool, trust: bool, listener: Listener
) -> dict[str, Any]:
    """Run the job into its folder, and return the summary."""
    began = time.monotonic()
    job.need("labeled", "target", "out")
    settings = parse_settings(SweepSettings, job.sweep, "the sweep settings")
    require_url(settings.storage)
    methods = [*methods_in(settings.space), job.method]
    problem, inputs = load_problem(job, methods, listener, table_name(job))
    base = registry.find(job.method, problem.task)
    space = Space.of(base, from_spec(job.params, trust), settings.space, trust)
    refit = Refit(problem, inputs, job, trust, listener)
    sweeping = Sweeping.of(refit, space, settings, job.backend_choice(), saved=True)
    with RunFolder.open(str(job.out), resume=resume, overwrite=overwrite, kind="sweep") as run:
        return sweeping.into(run, began, resume, overwrite).summary


@dataclass(frozen=True, eq=False)
class Swept:
    summary: dict[str, Any]
    estimator: Any
    store: Store
    trials: list[dict[str, Any]]
    folds: list[dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Sweeping:
    """A campaign that has passed every check that can be made before training."""

    campaign: Campaign
    refit: Refit
    backend: Any
    trial_seconds: float  # a guess

    @staticmethod
    def of(
        refit: Refit, space: Space, settings: SweepSettings, backend: Any, saved: bool
    ) -> Sweeping:
        problem = refit.problem
        policy = Policy(space, settings, problem.seed)
        campaign = Campaign(problem, problem.folds(), policy, refit.job.metric and problem.metric)
        members = [
            v for d in space.everything() if d.name == "estimator" for v in d.values.values()
        ]
        for member in (*members, space.fixed.get("estimator")) if saved else ():
            require_storable(member, problem.task, refit.trust)
        for outer in campaign.outer_folds():
            problem.ready(outer)
            problem.folds(outer)
        if test := refit.inputs.test:
            defaults = campaign.candidate(None, "defaults")
            labeled = training(problem, defaults, problem.hidden(problem.targets.whole()))[
                1
            ].labeled
            Holdout.of(test, refit.inputs.dataset, labeled)
        guesses = []
        for point in policy.propose([])[:4]:
            with suppress(ValueError, TypeError):  # the trial will fail, and say why
                guesses.append(campaign.works(point)[0].check())
        seconds = len(campaign.folds) * (sum(guesses) / len(guesses) if guesses else FOLD_SECONDS)
        return Sweeping(campaign, refit, backend, seconds)

    def into(self, run: RunFolder | None, began: float, resume: bool, overwrite: bool) -> Swept:
        campaign, job, listener = self.campaign, self.refit.job, self.refit.listener
        policy, identity = campaign.policy, self._identity()
        mode = "resume" if resume else "overwrite" if overwrite else "new"
        store = Store(policy.settings, run, identity, mode)
        fold_cache = FoldCache(run)
        fold_cache.require("the campaign", identity)
        methods = [access.name(policy.space.base), *methods_in(policy.settings.space)]
        is_anew = not campaign.problem.is_plain_table
        fold_cache.upgrade(lambda format, _: migrations.is_outdated(format, methods, is_anew))
        if run:
            (run / SUMMARY).delete()
            self._write_job(run, job)
        if store.trials:
            listener.say(f"Resuming after {len(store.trials)} trials.")
        left = max(policy.trials - len(store.trials), 0) * (1 + (policy.settings.nested or 0))
        seconds = left and (left + 2) * self.trial_seconds + BASELINE_SECONDS * len(campaign.folds)
        limit = math.inf if job.time_limit is None else job.time_limit
        with heard_warnings() as warned, open_backend(self.backend, seconds=seconds) as backend:
            runner = Runner(backend, fold_cache)
            runner.deadline = began + limit - min(RESERVE * limit, RESERVE_SECONDS)
            timings = {"start": time.monotonic() - began}
            is_complete = self._search(runner, store, run)
            timings["search"] = time.monotonic() - began - timings["start"]
            search = records.search(campaign, store, is_complete, runner)
            runner.deadline = began + limit
            winner = campaign.winner(runner, store.trials)
            search["kept_defaults"] = winner is None
            summary, estimator, contest = self._conclude(runner, store, winner, run)
            nested = self._nested(runner)
            summary |= {"search": search, "backend": runner.facts()}
        folds = records.fold_rows(campaign, store.trials, fold_cache)
        folds += [row for row in contest.rows() if row["kind"] != "method"]
        summary |= {"command": "sweep", "protocol": campaign.problem.protocol.summary()}
        summary |= {"warnings": list(dict.fromkeys(warned))} | (
            {"nested": nested} if nested else {}
        )
        summary["timings"] |= timings | {"total": time.monotonic() - began}
        summary["verdict"] = conclusions.verdict(summary)
        if run:
            done = job.sweep | {"trials": len(store.trials)}
            self._write_job(run, job.changed(time_limit=None, sweep=done))
            write_csv(run / "folds.csv", folds)
            finish(run, summary)
        return Swept(summary, estimator, store, records.trial_rows(policy, store.trials), folds)

    def _identity(self) -> dict[str, str]:
        problem, policy = self.campaign.problem, self.campaign.policy
        settings = policy.settings.model_dump(include={"sampler", "pruner", "parallel"})
        settings["repeats"] = problem.protocol.repeats
        named = {name: str(value) for name, value in settings.items()}
        return problem.identity() | policy.space.identity() | named

    def _write_job(self, run: RunFolder, job: Job, name: str = "job.yaml") -> None:
        if job.labeled:  # rows that were passed from Python have no path
            run.write_text(name, job.as_yaml())

    def _search(self, runner: Runner, store: Store, run: RunFolder | None) -> bool:
        policy, listener = self.campaign.policy, self.refit.listener

        def save() -> None:
            if run and store.trials:
                write_csv(run / "trials.csv", records.trial_rows(policy, store.trials))
                run.sync()

        def on_trial(trial: FrozenTrial) -> None:
            detail = records.progress(self.campaign.problem.metric, trial, store.trials)
            listener.advance("trial", len(store.trials), policy.trials, detail)
            if len(store.trials) % policy.settings.parallel == 0:
                save()

        try:
            is_complete = self.campaign.run(runner, store, on_trial)
        finally:
            save()
        refuse_failures(store.trials)
        if not store.trials:
            raise RunError("No trial finished within the time limit. Raise it, and resume.")
        if failed := [trial for trial in store.trials if trial.state == TrialState.FAIL]:
            first = f"Trial {failed[0].number}: {failed[0].user_attrs['error']}"
            message = f"{len(failed)} of {len(store.trials)} trials failed. {first}"
            warnings.warn(message, RayslWarning, stacklevel=2)
        return is_complete

    def _conclude(
        self, runner: Runner, store: Store, winner: Point | None, run: RunFolder | None
    ) -> tuple[dict[str, Any], Any, Contest]:
        """Refit the winner, and compare the best trial with its controls and the defaults."""
        campaign, refit = self.campaign, self.refit
        trial = best_of(store.trials)
        assert trial is not None
        best = campaign.candidate(trial.params, compared.BEST_TRIAL)
        defaults = campaign.candidate(None, "defaults", kind="defaults")
        kept = defaults if winner is None else best
        known = runner.fold_cache.get(Work(campaign.problem, kept, campaign.folds[0]).key)
        light = known and known["seconds"] < LIGHT_SECONDS and not runner.folds_fanned_out
        backend = "local" if light else self.backend
        fit = refit.of(kept, backend)
        name = "the defaults" if winner is None else f"trial {trial.number}, the best"
        refit.listener.say(f"Refitting {name}.")
        summary = refit.run(fit, kept.key, run, runner.fold_cache)
        if run:
            cls, params = campaign.policy.space.settings(winner)
            self._write_job(run, refit.best_job(access.name(cls), params), BEST_FILE)

        contest = Contest.of(campaign.problem, [best], defaults)
        compete(runner, [contest], refit.listener)
        block = contest.summary()
        block["verdict"] = compared.verdict(block)
        ran = next(entry for entry in block["entries"] if entry["kind"] == "defaults")
        if fit.test and kept is best and ran["folds"] == len(contest.folds):
            add_defaults(summary["scores"], fit, refit.of(defaults, backend))
        return summary | {"comparison": block}, fit.estimator, contest

    def _nested(self, runner: Runner) -> dict[str, Any] | None:
        """Search again inside each outer fold, and score its winner on the rows left out.

        These searches are not stored: a resume replays them from the fold cache.
        """
        problem, count = self.campaign.problem, self.campaign.policy.settings.nested
        results, winners = [], []
        for outer in self.campaign.outer_folds():
            inner = replace(self.campaign, folds=problem.folds(outer))
            store = Store(SweepSettings(), None, {}, "new")
            if not inner.run(runner, store, lambda trial: None):
                break
            refuse_failures(store.trials)
            winners.append(inner.winner(runner, store.trials))
            work = Work(problem, inner.candidate(winners[-1], "winner"), problem.ready(outer))
            results += [result for _, result in runner.run([work]) if "score" in result]
            self.refit.listener.advance("outer fold", len(winners), count or 0)
        if len(results) == count:
            scores = [result["score"] for result in results]
            return {"folds": count, **means(results), "scores": scores, "best_trials": winners}
        if count:
            message = "Nested cross-validation did not finish. Resume the run to try again."
            warnings.warn(message, RayslWarning, stacklevel=2)
        return None
