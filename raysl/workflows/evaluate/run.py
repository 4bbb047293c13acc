"""``raysl evaluate``: from a job to a comparison of methods."""

from __future__ import annotations

import math
import time
from collections import Counter
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

from raysl.backends.open import open_backend
from raysl.core import clock
from raysl.core.errors import InputError, RunError, noted
from raysl.core.pool import Pool
from raysl.core.rows import Ints
from raysl.data.labels.split import split_labels
from raysl.data.pool.open import open_pool
from raysl.io.csv_writer import write_csv
from raysl.io.locations import Location
from raysl.methods import registry
from raysl.methods.setup.embedding_stage import embed_pool
from raysl.methods.setup.labeled_rows import LabeledRows
from raysl.methods.setup.training import prepare
from raysl.runs.job import Job, Settings, parse_settings
from raysl.runs.listener import Listener
from raysl.runs.run_folder import SUMMARY, SUMMARY_FORMAT, RunFolder
from raysl.workflows.answers import answered_in_pool
from raysl.workflows.evaluate import conclusions
from raysl.workflows.evaluate.candidates import Entrant, require_known, seeded, takes
from raysl.workflows.evaluate.comparison import Contest, across
from raysl.workflows.evaluate.fold_cache import FoldCache
from raysl.workflows.evaluate.problem import Problem, Protocol
from raysl.workflows.evaluate.runner import Runner, Work, blame
from raysl.workflows.inputs import Inputs, Load, load_inputs
from raysl.workflows.summary import finish, heard_warnings, versions

# What an item of ``datasets`` may override.
_DATA_KEYS = (
    *("text", "image", "image_shape", "embed"),
    "labeled",
    "unlabeled",
    "weak",
    "class_names",
    "target",
    "id",
    "drop",
    "task",
    "missing_label",
    "read",
    "positive",
)


class Contender(Settings):
    """An item of ``methods``."""

    method: str
    name: str | None = None
    params: dict[str, Any] = {}  # noqa: RUF012


def evaluate_job(
    job: Job, *, resume: bool, overwrite: bool, trust: bool, listener: Listener
) -> dict[str, Any]:
    """Run the job into its folder, and return the summary."""
    began = time.monotonic()
    contests, warned = contests_of(job, trust, listener)
    seconds = sum(map(check, contests))
    with RunFolder.open(str(job.out), resume=resume, overwrite=overwrite, kind="evaluate") as run:
        limits = began, job.time_limit
        return evaluate_into(
            run, contests, job.backend_choice(), seconds, limits, listener, job.as_yaml(), warned
        )


def contests_of(
    job: Job, trust: bool, listener: Listener, load: Load = load_inputs
) -> tuple[list[Contest], list[str]]:
    """One for each data set, and the warnings that reading them gave."""
    protocol = parse_settings(Protocol, job.evaluate, "the evaluate settings")
    contenders = [
        parse_settings(Contender, {"method": item} if isinstance(item, str) else item, "methods")
        for item in protocol.methods or [job.method]
    ]
    if job.test:
        listener.say("`raysl evaluate` scores on its folds, and does not read the test file.")
    if job.prune:
        listener.say("`raysl evaluate` scores whole committees, and does not prune them.")
    contests = []
    with heard_warnings() as warned:
        for name, dataset_job in _datasets(job.changed(test=None), protocol).items():
            methods = [c.method for c in contenders]
            problem, _ = load_problem(dataset_job, methods, listener, name, load)
            contests.append(
                Contest.of(problem, _candidates(contenders, dataset_job, problem, trust))
            )
    return contests, warned


def _datasets(job: Job, protocol: Protocol) -> dict[str, Job]:
    jobs = [(table_name(job), job)] if job.labeled or not protocol.datasets else []
    if job.unlabeled and not jobs:
        raise InputError(
            "A pool belongs to one table. Give that with --labeled, or write `unlabeled:` inside "
            "its item of `datasets` in a job file."
        )
    for item in protocol.datasets:
        given = {"labeled": item} if isinstance(item, str) else dict(item)
        name = given.pop("name", None)
        section = job.evaluate | {key: given.pop(key) for key in ("group", "time") if key in given}
        given |= {key: section[key] for key in ("group", "time") if key in section}
        for key in given.keys() - {*_DATA_KEYS, "group", "time", "metric", "params"}:
            known = ", ".join(["name", *_DATA_KEYS, "group", "time", "metric", "params"])
            raise InputError(f"A data set has no setting {key!r}. Choose from: {known}.")
        shared = job.model_dump() | {"labeled": [], "unlabeled": [], "evaluate": section}
        dataset_job = parse_settings(Job, shared | given, "datasets")
        dataset_job = dataset_job.changed(params=job.params | dataset_job.params)
        jobs.append((str(name or table_name(dataset_job)), dataset_job))
    return dict(
        zip(
            distinct([name for name, _ in jobs]),
            (dataset_job for _, dataset_job in jobs),
            strict=True,
        )
    )


def table_name(job: Job) -> str:
    job.need_true_labels("a comparison")
    job.need("labeled", "target")
    return Location.of(job.labeled[0]).name


def distinct(names: list[str]) -> list[str]:
    """``names`` with a number after each repeat."""
    seen: Counter[str] = Counter()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return numbered


def load_problem(
    job: Job, methods: list[str], listener: Listener, name: str, load: Load = load_inputs
) -> tuple[Problem, Inputs]:
    protocol = parse_settings(Protocol, job.evaluate, "the evaluate settings")
    inputs = load(job.changed(method=min(methods, key=lambda name: len(registry.tasks_of(name)))))
    dataset, labels = inputs.dataset, split_labels(inputs.dataset.y, task=inputs.dataset.task)
    protocol = protocol.model_copy(update=dataset.fold_columns._asdict())
    labeled = LabeledRows.of(dataset.X, labels, dataset.layout, dataset.provenance)
    if dataset.layout.has_media:  # once, before the folds run side by side
        for pool in open_pool(dataset.X, dataset.layout), inputs.pool or Pool():
            embed_pool(pool, dataset.layout, job.backend_choice(), listener.advance)
    notes = inputs.notes(labeled.encoder, labeled, has_folds=True)
    if job.has_weak_labels:
        if "auto" not in methods:
            raise InputError("Only auto takes --weak and --class-names.")
        notes += ["Only auto takes the weak labels."] * (len(set(methods)) > 1)
    inputs.introduce(labeled.encoder, notes, listener)
    problem = Problem.of(
        name,
        labeled,
        pool=inputs.pool,
        metric=job.metric,
        protocol=protocol,
        seed=job.seed,
        notes=notes,
        positive=job.positive,
    )
    if len(inputs.dataset.files) > 1 and problem.pool_rows(problem.targets.whole()):
        problem = replace(problem, copies=_answered(job, inputs))
    return problem, inputs


def _answered(job: Job, inputs: Inputs) -> tuple[Ints, Ints]:
    """The positions, in the table and in the pool, of unlabeled copies of answered rows."""
    dataset = inputs.dataset
    plain = registry.build("auto", dataset.task, {"max_iter": 0})
    data = prepare(plain, dataset.X, dataset.y, inputs.pool, dataset.provenance, dataset.layout)
    in_table, rows = data.origin(answered_in_pool(data, job.backend_choice()))
    return rows[in_table], rows[~in_table]


def _candidates(
    contenders: list[Contender], job: Job, problem: Problem, trust: bool
) -> list[Entrant]:
    """The job's ``params`` go to each method that has them."""
    task = problem.task
    classes = [registry.find(contender.method, task) for contender in contenders]
    require_known(job.params, classes)
    estimators = []
    for contender, cls in zip(contenders, classes, strict=True):
        shared = {name: value for name, value in job.params.items() if takes(cls, name)}
        built = registry.build(contender.method, task, shared | contender.params, trust)
        estimators.append(seeded(built, job.seed, job.metric and problem.metric))
    return named([c.name or c.method for c in contenders], estimators)


def named(names: list[str], estimators: list[Any]) -> list[Entrant]:
    names = distinct(["baseline", *names])[1:]
    pairs = zip(names, estimators, strict=True)
    return [Entrant(name, estimator, watched=True, tag=name) for name, estimator in pairs]


def check(contest: Contest) -> float:
    """Refuse wrong parameters before any training, and guess the CPU seconds of the contest."""
    seconds = 0.0
    for candidate in contest.candidates:
        with noted(f"for {candidate.name} on {contest.problem.name}"):
            seconds += Work(contest.problem, candidate, contest.folds[0]).check()
    return seconds * len(contest.folds)


def open_run(
    out: Any, kind: str, resume: bool, overwrite: bool
) -> AbstractContextManager[RunFolder | None]:
    if out is not None:
        return RunFolder.open(out, resume=resume, overwrite=overwrite, kind=kind)
    if resume:
        raise InputError("resume=True needs the folder of the run: pass out=.")
    return nullcontext()


def compete(runner: Runner, contests: list[Contest], listener: Listener) -> bool:
    """Fill in the contests' results. False if the deadline came first."""
    owners = {work: contest for contest in contests for work in contest.works()}
    done = 0
    for done, (work, result) in enumerate(runner.run(owners), 1):
        owners[work].add(work, result)
        problem = work.problem
        outcome = "failed" if "failure" in result else f"{problem.loss} {result['loss']:.4g}"
        listener.advance("fold", done, len(owners), f"{work.candidate.name}, {outcome}")
    return done == len(owners)


def evaluate_into(
    run: RunFolder | None,
    contests: list[Contest],
    backend: Any,
    seconds: float,
    limits: tuple[float, float | None],
    listener: Listener,
    job_text: str | None = None,
    warned: list[str] | None = None,
) -> dict[str, Any]:
    """Run the contests, write the run's files if there is a run, and return the summary."""
    (began, time_limit), fold_cache = limits, FoldCache(run)
    for contest in contests:
        fold_cache.require(contest.problem.name, contest.problem.identity())
    if run:
        (run / SUMMARY).delete()
        if job_text:
            run.write_text("job.yaml", job_text)
    works = {work.key: work for contest in contests for work in contest.works()}
    fold_cache.upgrade(lambda format, key: key not in works or works[key].is_outdated(format))
    if n_cached := sum(fold_cache.get(key) is not None for key in works):
        listener.say(f"Resuming with {n_cached} of {len(works)} folds finished.")
    seconds *= 1 - n_cached / len(works)
    with (
        heard_warnings() as new_warnings,
        clock.running(clock.Clock()) as spent,
        open_backend(backend, seconds=seconds) as opened,
    ):
        runner = Runner(opened, fold_cache)
        runner.deadline = math.inf if time_limit is None else began + time_limit
        try:
            is_complete = compete(runner, contests, listener)
        finally:
            if run and (rows := [row for contest in contests for row in contest.rows()]):
                write_csv(run / "folds.csv", rows)
        facts = runner.facts()
    summary = _summary(contests) | {
        "termination_condition": "finished" if is_complete else "time_limit",
        "backend": facts,
        "warnings": list(dict.fromkeys([*(warned or ()), *new_warnings])),
        "timings": {"folds": runner.fold_seconds, "total": time.monotonic() - began}
        | spent.totals(),
        "versions": versions(),
    }
    if run:
        finish(run, summary)
    return summary


def _summary(contests: list[Contest]) -> dict[str, Any]:
    blocks = [contest.summary() for contest in contests]
    methods = [e for block in blocks for e in block["entries"] if e["kind"] == "method"]
    if not any(entry["folds"] for entry in methods):
        if failed := next((entry for entry in methods if entry["failed"]), None):
            raise blame(failed["is_of_settings"])(f"Every fold failed. {failed['failure']}")
        raise RunError("No fold finished within the time limit. Raise it, and resume.")
    for block in blocks:
        block["verdict"] = conclusions.verdict(block)
    summary = {"format": SUMMARY_FORMAT, "command": "evaluate", "verdict": blocks[0]["verdict"]}
    summary |= {"protocol": contests[0].problem.protocol.summary(), "datasets": blocks}
    if len(blocks) == 1:
        return summary | {k: blocks[0][k] for k in ("labeled_rows", "unlabeled_rows", "features")}
    summary["across"] = across(contests, blocks)
    return summary | {"verdict": conclusions.verdict_across(summary)}
