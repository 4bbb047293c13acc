"""The cost of `fit`, `evaluate` and `sweep`, as sums of fits."""

from __future__ import annotations

import time
import warnings
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from raysl.backends.threads import one_thread
from raysl.core.rows import count_rows
from raysl.data.dataset import Dataset
from raysl.methods import access
from raysl.runs.job import Job
from raysl.workflows.evaluate.candidates import BASELINE, Entrant
from raysl.workflows.evaluate.comparison import Contest
from raysl.workflows.evaluate.fold import run_fold
from raysl.workflows.evaluate.problem import Problem
from raysl.workflows.evaluate.splitter import HIDDEN, LABELED, TEST, UNUSED, Fold
from raysl.workflows.fit.run import Fit
from raysl.workflows.plan import checks
from raysl.workflows.plan.cost import Cost, Curve, Estimate, timed
from raysl.workflows.plan.fits import LABELS, FitPlan, warm_up
from raysl.workflows.plan.loader import Loader
from raysl.workflows.plan.samples import Sampled
from raysl.workflows.plan.trial import Case

if TYPE_CHECKING:
    from raysl.workflows.sweep.run import Sweeping

SECONDS = 2.0  # for the larger trials of one fit
# A member's trial in plain fits: usually, and at most. Members differ too much to time a few.
MEMBER_FITS = 0.05, 0.1
POINTS, UNPRUNED_SHARE = 3, 0.7  # of a named method's space that are timed; of its folds that run
PREDICTED_ROWS = 200
WRITING = Cost(0.5, 0.5)  # the model file and the report


def plan_job(name: str, job: Job, trust: bool, resume: bool, overwrite: bool) -> Estimate:
    load = Loader()
    with warnings.catch_warnings(action="ignore"):  # they would speak of the sample
        checked: Any = checks.CHECKS[name](job, trust, load)
        checks.refuse_taken(str(job.out), name, resume, overwrite)
        # All that this process has done so far, the job does too.
        start = Cost(time.process_time(), time.process_time()) + WRITING
        if name == "fit":
            work = _fit(checked, *load.loaded[0])
        elif name == "sweep":
            work = _sweep(checked, *load.loaded[0])
        else:
            work = Estimate()
            for contest, loaded in zip(checked, load.loaded, strict=True):
                work |= _contest(contest, *loaded)
    notes = ["The time limit is not counted: the job may end sooner."] * (
        job.time_limit is not None
    )
    notes += ["What is finished already is counted again."] * resume
    return Estimate(start, start, notes=tuple(notes)) + work


def _fit(fit: Fit, dataset: Dataset, sampled: Sampled) -> Estimate:
    rows = np.arange(len(dataset.y))
    warm_up(case := Case(fit.estimator, dataset, rows, rows[:0], sampled))
    plan = FitPlan(case, SECONDS)
    return plan.estimate() + _testing(plan, fit.inputs.test)


def _testing(plan: FitPlan, test: Dataset | None) -> Estimate:
    """The model, its start and the baseline each predict the test rows."""
    if test is None:
        return Estimate()
    model, rows = access.model(plan.trial.estimator), test.X[:PREDICTED_ROWS]
    with one_thread():
        cost = timed(lambda: model.output(model.encoder.transform(rows)))
    return Estimate.of(cost * (3 * len(test.y) / count_rows(rows)) + plan.on_labels)


@dataclass(eq=False)
class _Folds:
    """The cost of candidates on one fold, which stands for all."""

    problem: Problem
    fold: Fold
    dataset: Dataset
    sampled: Sampled
    seconds: float
    _warm: set[str] = field(default_factory=set)

    def case(self, entrant: Entrant) -> Case:
        rows = self.fold.rows(LABELED), self.fold.rows(HIDDEN)
        sampled = Sampled() if entrant.is_active else self.sampled
        case = Case(entrant.estimator, self.dataset, *rows, sampled)
        return case.without_pool() if entrant.kind == "labels_only" else case

    def plan(self, entrant: Entrant) -> FitPlan:
        if (name := access.name(entrant.estimator)) not in self._warm:
            self._warm.add(name)
            warm_up(self.case(entrant))
        return FitPlan(self.case(entrant), self.seconds)

    def baseline(self) -> Estimate:
        roles, case = np.full_like(self.fold.roles, UNUSED), self.case(BASELINE)
        roles[some := case.some_labeled(LABELS)], roles[self.fold.rows(TEST)] = LABELED, TEST
        with one_thread():
            cost = timed(lambda: run_fold(self.problem, BASELINE, replace(self.fold, roles=roles)))
        return Estimate.of(Curve([(len(some), cost)]).at(len(case.labeled)))

    def of(self, entrants: list[Entrant]) -> Estimate:
        """A control costs what its method does: all of it, or without a pool its start."""
        total, known = Estimate(), dict[str, tuple[Estimate, Cost]]()
        for entrant in entrants:
            if entrant.estimator is None:
                total |= self.baseline()
                continue
            if (name := entrant.of or entrant.name) not in known:
                plan = self.plan(entrant)
                known[name] = plan.estimate(), plan.on_labels
            whole, start = known[name]
            total |= Estimate.of(start) if entrant.kind == "labels_only" else whole
        return total


def _contest(contest: Contest, dataset: Dataset, sampled: Sampled) -> Estimate:
    seconds = SECONDS / sum(each.kind == "method" for each in contest.candidates)
    folds = _Folds(contest.problem, contest.folds[0], dataset, sampled, seconds)
    return folds.of(contest.candidates).copies(len(contest.folds))


def _sweep(sweeping: Sweeping, dataset: Dataset, sampled: Sampled) -> Estimate:
    campaign = sweeping.campaign
    problem, policy = campaign.problem, campaign.policy
    searches = 1 + (policy.settings.nested or 0)
    if not policy.space.is_of_members:
        return _named_sweep(sweeping, dataset, sampled, searches)
    whole = problem.hidden(problem.targets.whole())
    folds = _Folds(problem, whole, dataset, sampled, SECONDS)
    plan = folds.plan(campaign.candidate(None, "defaults"))
    plain, repeats = plan.estimate(), problem.protocol.repeats
    trials = plain.copies(*(policy.trials * repeats * share for share in MEMBER_FITS))
    search = plain.copies(repeats) + trials
    return _in_turn(search, searches) + _testing(plan, sweeping.refit.inputs.test)


def _named_sweep(sweeping: Sweeping, dataset: Dataset, sampled: Sampled, searches: int) -> Estimate:
    from raysl.workflows.sweep.proposer import Proposer

    campaign, policy = sweeping.campaign, sweeping.campaign.policy
    folds = _Folds(campaign.problem, campaign.folds[0], dataset, sampled, SECONDS / POINTS)
    proposer, tried = Proposer(policy, []), list[Estimate]()
    while len(tried) < POINTS and proposer.count < 2 * POINTS and proposer.can_propose([]):
        with suppress(ValueError, TypeError):  # the trial will fail, and cost nothing
            tried.append(folds.plan(campaign.candidate(proposer.propose([]), "trial")).estimate())
    usual = Estimate()
    for each in tried:
        usual += _in_turn(each, 1 / len(tried))
    count = policy.trials * len(campaign.folds)
    trials = usual.copies(count * (UNPRUNED_SHARE if policy.prunes else 1), count)
    trials = _in_turn(trials, searches)
    rivals = folds.of([*filter(None, [sweeping.search.plain]), BASELINE])
    return trials + usual + rivals.copies(len(campaign.folds))


def _in_turn(estimate: Estimate, times: float) -> Estimate:
    return replace(estimate, likely=estimate.likely * times, most=estimate.most * times)
