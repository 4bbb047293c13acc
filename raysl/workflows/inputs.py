"""From a job to its data and its estimator."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from raysl.core import clock
from raysl.core.errors import InputError
from raysl.core.pool import Pool
from raysl.core.weak import MOST_ROWS
from raysl.data.dataset import Dataset, FoldColumns, layout_of_pool, load_dataset, load_like
from raysl.data.describe import describe
from raysl.data.features.encoder import Encoder
from raysl.data.pool.open import open_pool
from raysl.learners.names import make_learner
from raysl.methods import access, registry
from raysl.methods.base.estimator import CommitteeEstimator
from raysl.methods.committees.members import listed
from raysl.methods.setup.labeled_rows import LabeledRows
from raysl.runs.job import Job
from raysl.runs.listener import Listener
from raysl.schema.layout import Layout
from raysl.schema.names import how_many, listing
from raysl.workflows.preflight import check_cluster
from raysl.workflows.weak_files import read_weak, without_true_labels


@dataclass(frozen=True, eq=False)
class Inputs:
    dataset: Dataset  # the labeled files, with any unlabeled rows in them
    pool: Pool | None
    test: Dataset | None

    def notes(self, encoder: Encoder, labeled: LabeledRows, has_folds: bool) -> list[str]:
        notes = [*self.dataset.notes, *encoder.all_notes()]
        if labeled.provenance.is_chosen:
            notes.append(
                "raysl chose labeled rows, so they are no fair sample: cross-validation on them "
                "misjudges the error, and their class shares, which guide the model, need not be "
                "the pool's. Check the model on rows from `raysl sample --strategy random`."
            )
        is_weak_alone = self.pool and self.pool.weak and self.pool.weak.stand_alone
        if has_folds and not is_weak_alone and (count := labeled.n_near_copies):
            notes.append(
                f"{count:,} labeled rows have copies or near-copies. No fold tests a row and "
                "trains on its copy."
            )
        return notes

    def introduce(self, encoder: Encoder, notes: list[str], listener: Listener) -> None:
        """Say what was read, before any training."""
        weak = self.pool and self.pool.weak
        lines = describe(self.dataset, encoder)
        if weak and weak.stand_alone:
            classes = sorted(map(str, self.dataset.classes))
            lines[:2] = [
                f"No true label. Target: {len(classes):,} classes ({listing(classes, 30)})"
            ]
        for source in weak.sources if weak else ():
            size = "a sample of " * (len(source.labels) >= MOST_ROWS) + f"{len(source.labels):,}"
            lines.append(f"Weak labels read: {size} from {source.name}")
        for line in lines:
            listener.say(line)
        others = [note for source in (self.test, self.pool) if source for note in source.notes]
        if self.test and (count := int((~self.test.labeled).sum())):
            hint = " For a row without a tag, write []." * (self.test.task == "multilabel")
            others.append(
                f"Left out of the test score for lack of a label: {how_many(count, 'row')}.{hint}"
            )
        for note in dict.fromkeys([*notes, *others]):
            listener.say(f"Note: {note}")
        if self.pool and (self.pool.shards or not weak):
            listener.say(f"Pool: {self.pool.n_rows:,} rows.")


Load = Callable[[Job], Inputs]  # `load_inputs`, or a plan's, which keeps a sample of the pool


def load_inputs(job: Job) -> Inputs:
    """Read the labeled and test files, and check the pool's schemas."""
    job.need("labeled", "target")
    check_cluster(job.backend_choice(), pools=job.unlabeled, out=job.out)
    weak = None
    if job.labeled:
        dataset = load_labeled(job)
        dataset.refuse_doubtful_minus_one()
        weak = read_weak(job, dataset) if job.has_weak_labels else None
    elif job.unlabeled or job.weak:
        fold_columns = FoldColumns(job.group, job.time)
        layout, _ = pool_layout(job.unlabeled or job.weak[:1], job, fold_columns=fold_columns)
        dataset, weak = without_true_labels(job, layout)
    else:
        raise InputError("--class-names alone needs rows to learn from. Give --unlabeled.")
    if weak and job.params.get("preprocess", "auto") is None:
        raise InputError("--weak and --class-names need preprocessing, not preprocess=None.")
    pool = open_pool(job.unlabeled, dataset.layout) if job.unlabeled else None
    if weak:
        pool = replace(pool or Pool(), weak=weak)
    with clock.paused():
        test = load_like(job.test, dataset, job.unlabeled) if job.test else None
    if test:
        test.refuse_doubtful_minus_one(dataset.classes)
        pool = pool and pool.tested_on(test.X)
    return Inputs(dataset, pool, test)


def load_labeled(job: Job) -> Dataset:
    tasks = list(registry.tasks_of(job.method))
    task = job.task or (
        "classification" if job.class_names else tasks[0] if len(tasks) == 1 else None
    )
    options = job.model_dump(include={"target", "id", "drop", "missing_label", "read"})
    dataset = load_dataset(
        job.labeled,
        task=task,
        group=job.evaluate.get("group") or job.group,
        time=job.evaluate.get("time") or job.time,
        features=job,
        pool=job.unlabeled,
        is_implied=not job.task,
        **options,
    )
    registry.find(job.method, dataset.task)
    if job.params.get("preprocess", "auto") is not None:
        dataset = _with_unused_optional(dataset)
    return dataset


def _with_unused_optional(dataset: Dataset) -> Dataset:
    """A column that the model leaves out need not be in the pool or the test file."""
    layout = settled(dataset.layout, dataset.X.filter(dataset.labeled))
    return replace(dataset, layout=layout)


def pool_layout(
    sources: Any, job: Job, keep_labels: bool = False, **more: Any
) -> tuple[Layout, Any]:
    """The columns of a source that no model has seen, and its first rows."""
    options = job.model_dump(include={"target", "id", "drop", "read"}) | more
    layout, rows = layout_of_pool(sources, features=job, keep_labels=keep_labels, **options)
    return settled(layout, rows), rows


def settled(layout: Layout, rows: Any) -> Layout:
    """``layout`` with free-text columns marked, and unused columns made optional."""
    if "category" in layout.kinds:
        with suppress(InputError):  # the fit reports it
            seen = Encoder.fit(rows, "auto", layout, with_blocks=False).layout
            unused = (name for name, kind, _ in seen.columns() if kind == "unused")
            pairs = zip(layout.kinds, seen.kinds, strict=True)
            kinds = tuple(new if new == "text" else old for old, new in pairs)
            layout = replace(layout, kinds=kinds, optional=(*seen.optional, *unused))
    return layout


def make_estimator(job: Job, task: str, trust: bool = False) -> CommitteeEstimator:
    """The job's method with its parameters, seed, metric and backend."""
    params: dict[str, Any] = {"random_state": job.seed, "backend": job.backend_choice()}
    if job.metric and "scoring" in access.parameter_names(registry.find(job.method, task)):
        params |= {"scoring": job.metric, "positive": job.positive}
        params = {k: v for k, v in params.items() if v is not None}
    return registry.build(job.method, task, params | job.params, trust)


def require_storable(given: Any, task: str, trust: bool) -> None:
    """Refuse, before any training, members that the model file could not hold."""
    for member in [] if given is None or trust else listed(given):
        if not isinstance(member, str) and not getattr(
            make_learner(member, task), "storable", True
        ):
            raise InputError(
                f"A {type(member).__name__} member can only be saved as a pickle, which runs code "
                "when it is loaded. Pass --trust to save it so, or choose another estimator."
            )
