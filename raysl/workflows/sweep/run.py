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
from raysl.core import clock
from raysl.core.errors import RayslWarning, noted
from raysl.io.csv_writer import write_csv
from raysl.methods import access, registry
from raysl.methods.auto.members.offer import Offer
from raysl.methods.base.specs import from_spec
from raysl.runs.job import Job, parse_settings
from raysl.runs.listener import Listener
from raysl.runs.run_folder import SUMMARY, RunFolder
from raysl.workflows.evaluate import conclusions as compared
from raysl.workflows.evaluate.candidates import require_known
from raysl.workflows.evaluate.comparison import Contest, means
from raysl.workflows.evaluate.fold import training
from raysl.workflows.evaluate.fold_cache import FoldCache
from raysl.workflows.evaluate.run import load_problem, table_name
from raysl.workflows.evaluate.runner import BASELINE_SECONDS, FOLD_SECONDS, Runner, Work
from raysl.workflows.holdout import Holdout
from raysl.workflows.inputs import Load, load_inputs, require_storable
from raysl.workflows.summary import finish, heard_warnings
from raysl.workflows.sweep import conclusions, gain, records
from raysl.workflows.sweep.campaign import Campaign
from raysl.workflows.sweep.committee import MemberSearch
from raysl.workflows.sweep.named import NamedSearch
from raysl.workflows.sweep.policy import Policy, SweepSettings
from raysl.workflows.sweep.proposer import Proposer
from raysl.workflows.sweep.refit import BEST_FILE, Refit
from raysl.workflows.sweep.search import Search
from raysl.workflows.sweep.space import Class, Space, methods_in
from raysl.workflows.sweep.study import Store, require_url

# The share of a time limit that is kept for the refit and the comparison, and its cap.
RESERVE, RESERVE_SECONDS = 0.2, 600.0
MEMBER_SECONDS = 0.15  # a guess at a member's trial, in plain fits
SAVE_SECONDS = 2.0  # between the writes of trials.csv


def sweep_job(
    job: Job, *, resume: bool, overwrite: bool, trust: bool, listener: Listener
) -> dict[str, Any]:
    """Run the job into its folder, and return the summary."""
    began = time.monotonic()
    sweeping = sweeping_of(job, trust, listener)
    with RunFolder.open(str(job.out), resume=resume, overwrite=overwrite, kind="sweep") as run:
        return sweeping.into(run, began, resume, overwrite).summary


def sweeping_of(job: Job, trust: bool, listener: Listener, load: Load = load_inputs) -> Sweeping:
    job.need_true_labels("a sweep")
    job.need("labeled", "target", "out")
    settings = parse_settings(SweepSettings, job.sweep, "the sweep settings")
    require_url(settings.storage)
    methods = [*methods_in(settings.space), job.method]
    problem, inputs = load_problem(job, methods, listener, table_name(job), load)
    base = registry.find(job.method, problem.task)
    refit = Refit(problem, inputs, job, trust, listener)
    fixed = from_spec(job.params, trust)
    return Sweeping.of(refit, base, fixed, settings, job.backend_choice(), saved=True)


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
    search: Search
    refit: Refit
    backend: Any
    trial_seconds: float  # a guess

    @staticmethod
    def of(
        refit: Refit,
        base: Class,
        fixed: dict[str, Any],
        settings: SweepSettings,
        backend: Any,
        saved: bool,
        is_first_format: bool = False,
    ) -> Sweeping:
        problem = replace(refit.problem, keeps_outputs=True)
        refit, scoring = replace(refit, problem=problem), refit.job.metric and problem.metric
        is_of_members = access.name(base) == "auto" and not settings.space
        space = Space(base, fixed, [], True)
        if is_of_members:
            require_known(fixed, [base])
        else:
            space = Space.of(base, fixed, settings.space, refit.trust)
        policy = Policy(space, settings, problem.seed, not (is_of_members or is_first_format))
        campaign = Campaign(problem, problem.folds(), policy, scoring)
        members = [
            v for d in space.everything() if d.name == "estimator" for v in d.values.values()
        ]
        given = fixed.get("candidates")
        members += [fixed.get("estimator"), *(given.values() if isinstance(given, dict) else ())]
        for member in members if saved else ():
            require_storable(member, problem.task, refit.trust)
        for outer in campaign.outer_folds():
            problem.ready(outer)
            with noted("inside an outer fold of --nested. Lower --folds, or raise --nested"):
                problem.folds(outer)
        if is_of_members:
            fit = refit.of(campaign.candidate(None, "defaults"), backend)
            method: Any = access.method(fit.estimator, fit.data)
            offered = Offer.of(method.lineup, fit.data.pool.n_rows, method.max_iter).space()
            policy = replace(policy, space=Space.of_members(base, fixed, offered))
            campaign = replace(campaign, policy=policy)
            seconds = MEMBER_SECONDS * access.seconds(fit.estimator, fit.data) + FOLD_SECONDS
            return Sweeping(campaign, MemberSearch(campaign, refit, fit), refit, backend, seconds)
        if test := refit.inputs.test:
            whole = problem.hidden(problem.targets.whole())
            _, data, _ = training(problem, campaign.candidate(None, "defaults"), whole)
            Holdout.of(test, refit.inputs.dataset, data.labeled)
        search = NamedSearch(campaign, refit, backend)
        return Sweeping(campaign, search, refit, backend, _trial_seconds(campaign))

    def into(self, run: RunFolder | None, began: float, resume: bool, overwrite: bool) -> Swept:
        settings, space = self.campaign.policy.settings, self.campaign.policy.space
        found = Store.as_begun(settings, run) if resume else None
        if found and found["format"] == 1:
            before = migrations.settings_of_first_study(found["identity"], bool(settings.space))
            unset = {name: value for name, value in before.items() if not getattr(settings, name)}
            settings = settings.model_copy(update=unset)
            self = Sweeping.of(
                self.refit, space.base, space.fixed, settings, self.backend, False, True
            )
        return self._into(run, began, "resume" if resume else "overwrite" if overwrite else "new")

    def _into(self, run: RunFolder | None, began: float, mode: str) -> Swept:
        problem, job, policy = self.campaign.problem, self.refit.job, self.campaign.policy
        identity = (
            problem.identity() | policy.identity() | {"repeats": str(problem.protocol.repeats)}
        )
        store = Store(policy.settings, run, identity, mode)
        fold_cache = FoldCache(run)
        fold_cache.require("the campaign", identity)
        methods = [access.name(policy.space.base), *methods_in(policy.settings.space)]
        is_anew = not problem.is_plain_table
        fold_cache.upgrade(lambda format, _: migrations.is_outdated(format, methods, is_anew))
        if run:
            (run / SUMMARY).delete()
            self._write_job(run, job)
        if store.trials:
            self.refit.listener.say(f"Resuming after {len(store.trials)} trials.")
        left = max(policy.trials - len(store.trials), 0) * (1 + (policy.settings.nested or 0))
        others = 0 if policy.space.is_of_members else BASELINE_SECONDS * len(self.campaign.folds)
        seconds = left and (left + 2) * self.trial_seconds + others
        limit = math.inf if job.time_limit is None else job.time_limit
        with (
            heard_warnings() as warned,
            clock.running(clock.Clock()) as spent,
            open_backend(self.backend, seconds=seconds) as backend,
        ):
            runner = Runner(backend, fold_cache)
            runner.deadline = began + limit - min(RESERVE * limit, RESERVE_SECONDS)
            timings = {"start": time.monotonic() - began}
            is_complete = self._search(runner, store, run)
            timings["search"] = time.monotonic() - began - timings["start"]
            search = records.search(policy, problem.metric, store, is_complete, runner)
            runner.deadline = began + limit
            found = self.search.conclude(runner, store, run)
            if run:
                method = access.name(found.estimator)
                self._write_job(run, self.refit.best_job(method, found.params), BEST_FILE)
            summary, block = found.summary, found.contest.summary()
            nested, on_outer_folds = self._nested(runner)
            search |= {"against_plain": None, "gain_curve": []} | found.facts
            search["against_plain"] = (
                gain.on_test(summary["scores"]) or on_outer_folds or search["against_plain"]
            )
            block["verdict"] = compared.verdict(block)
            summary |= {"search": search, "comparison": block, "backend": runner.facts()}
        folds = found.fold_rows + [row for row in found.contest.rows() if row["kind"] != "method"]
        summary |= {"command": "sweep", "protocol": problem.protocol.summary()}
        summary |= {"warnings": list(dict.fromkeys(warned))}
        summary |= {"nested": nested} if nested else {}
        summary["timings"] |= timings | spent.totals() | {"total": time.monotonic() - began}
        summary["verdict"] = conclusions.verdict(summary)
        if run:
            done = job.sweep | {"trials": len(store.trials) or None}
            self._write_job(run, job.changed(time_limit=None, sweep=done))
            write_csv(run / "folds.csv", folds)
            finish(run, summary)
        trials = records.trial_rows(policy, store.trials)
        return Swept(summary, found.estimator, store, trials, folds)

    def _write_job(self, run: RunFolder, job: Job, name: str = "job.yaml") -> None:
        if job.labeled:  # rows that were passed from Python have no path
            run.write_text(name, job.as_yaml())

    def _search(self, runner: Runner, store: Store, run: RunFolder | None) -> bool:
        policy, listener, saved = self.campaign.policy, self.refit.listener, [-math.inf]

        def save() -> None:
            if run and store.trials:
                write_csv(run / "trials.csv", records.trial_rows(policy, store.trials))
                run.sync()
            saved[0] = time.monotonic()

        def on_trial(trial: FrozenTrial) -> None:
            detail = records.progress(self.campaign.problem.metric, trial, store.trials)
            listener.advance("trial", len(store.trials), policy.trials, detail)
            if time.monotonic() > saved[0] + SAVE_SECONDS:
                save()

        try:
            is_complete = self.search.run(runner, store, run, on_trial)
        finally:
            save()
        if failed := [trial for trial in store.trials if trial.state == TrialState.FAIL]:
            first = f"Trial {failed[0].number}: {failed[0].user_attrs['error']}"
            message = f"{len(failed)} of {len(store.trials)} trials failed. {first}"
            warnings.warn(message, RayslWarning, stacklevel=2)
        return is_complete

    def _nested(self, runner: Runner) -> tuple[dict[str, Any] | None, dict[str, Any] | None]:
        """Search again inside each outer fold, and score its winner and a plain fit on the rest.

        These searches are not stored: a resume replays them from the fold cache.
        """
        problem, plain = self.campaign.problem, self.search.plain
        outers = self.campaign.outer_folds()
        results, of_plain, winners = list[Any](), list[Any](), []
        for outer in outers:
            if (winner := self.search.winner_within(runner, outer)) is None:
                break
            winners.append(winner[1])
            for entrant, found in (winner[0], results), (plain, of_plain):
                works = [Work(problem, entrant, problem.ready(outer))] if entrant else []
                found += [result for _, result in runner.run(works) if "score" in result]
            self.refit.listener.advance("outer fold", len(winners), len(outers))
        if outers and len(results) == len(outers):
            scores = [result["score"] for result in results]
            nested = {"folds": len(outers), **means(results), "scores": scores}
            contest = Contest(problem, outers, [])
            is_paired = len(of_plain) == len(outers)
            against = gain.on_folds(contest, results, of_plain, "nested") if is_paired else None
            return nested | {"best_trials": winners}, against
        if outers:
            message = "Nested cross-validation did not finish. Resume the run to try again."
            warnings.warn(message, RayslWarning, stacklevel=2)
        return None, None


def _trial_seconds(campaign: Campaign) -> float:
    proposer, guesses = Proposer(campaign.policy, []), list[float]()
    while len(guesses) < 4 and proposer.count < 8 and proposer.can_propose([]):
        with suppress(ValueError, TypeError):  # the trial will fail, and say why
            guesses.append(campaign.works(proposer.propose([]))[0].check())
    return len(campaign.folds) * (sum(guesses) / len(guesses) if guesses else FOLD_SECONDS)
