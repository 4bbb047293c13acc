"""The data that every fold shares, and how it is to be split and scored."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from raysl.core.errors import InputError, RayslWarning
from raysl.core.pool import Pool
from raysl.core.rows import Ints, Matrix
from raysl.data.pool.open import open_pool
from raysl.ensemble import tags
from raysl.ensemble.metrics import Metric, for_classes, indicators, metric_name, try_metric
from raysl.methods import access
from raysl.methods.setup.labeled_rows import LabeledRows
from raysl.methods.setup.training import digest, weak_identity
from raysl.methods.setup.weak_classes import with_weak_classes
from raysl.runs.job import Paths, Settings
from raysl.schema.layout import Layout
from raysl.storage.model import task_of
from raysl.workflows.evaluate.candidates import Entrant
from raysl.workflows.evaluate.splitter import HIDDEN, LABELED, TEST, UNLABELED, Fold, Targets


class Protocol(Settings):
    """The ``evaluate`` section of a job, which `raysl sweep` follows too."""

    folds: int = Field(5, ge=2)
    repeats: int = Field(1, ge=1)
    labeled_fraction: Annotated[float, Field(gt=0, le=1)] | None = None
    group: str | None = None
    time: str | None = None
    metrics: Paths = Field([])  # recorded beside the job's metric
    fan_out: bool | None = None  # whether a fold spreads its own work; by default if it is large
    # These two are for `raysl evaluate` alone.
    methods: list[str | dict[str, Any]] = Field([])
    datasets: list[str | dict[str, Any]] = Field([])

    def summary(self) -> dict[str, Any]:
        return self.model_dump(include={"folds", "repeats", "labeled_fraction", "group", "time"})


@dataclass(frozen=True, eq=False)
class Problem:
    name: str
    X: Matrix  # every row of the table, before preprocessing
    targets: Targets
    layout: Layout
    pool: Pool  # unlabeled rows outside the table
    metric: str
    protocol: Protocol
    seed: int
    notes: tuple[str, ...] = ()
    others: tuple[str, ...] = ()  # the protocol's metrics, with their positive class
    is_plain_table: bool = True  # whether every release prepared and dealt its rows alike
    # Unlabeled copies of rows that were labeled later: their places in the table and in the pool.
    copies: tuple[Ints, Ints] = (np.empty(0, np.int64), np.empty(0, np.int64))
    keeps_outputs: bool = False  # whether results hold them, for a test over the held-out rows

    @staticmethod
    def of(
        name: str,
        labeled: LabeledRows,
        *,
        pool: Pool | None,
        metric: str | None,
        protocol: Protocol,
        seed: int,
        notes: Any = (),
        positive: Any = None,
    ) -> Problem:
        if pool and pool.weak and labeled.classes is not None:
            labeled = with_weak_classes(labeled, pool.weak)
            classes = tuple(np.asarray(labeled.classes).tolist())
            pool = replace(pool, weak=replace(pool.weak, classes=classes))
        targets = Targets.of(labeled)
        if labeled.tag_form:
            metric = metric or tags.METRIC
            both = dict.fromkeys([*protocol.metrics, "f1_micro", "f1_macro"])
            protocol = protocol.model_copy(update={"metrics": [m for m in both if m != metric]})
        first, *others = (
            for_classes(each, labeled.classes, labeled.y, positive)
            for each in (metric_name(metric, targets.n_classes), *protocol.metrics)
        )
        problem = Problem(
            name,
            labeled.table,
            targets,
            labeled.layout,
            pool or Pool(),
            first,
            protocol,
            seed,
            tuple(notes),
            tuple(others),
            labeled.is_plain_table,
        )
        problem._check()
        return problem

    @property
    def task(self) -> str:
        return task_of(self.targets.classes, self.targets.tag_form)

    @property
    def is_of_files(self) -> bool:
        """Whether files decided the layout. Otherwise each method reads X in its own way."""
        return bool(self.layout.file_columns)

    @property
    def binary(self) -> Metric | None:
        """A metric that scores one class, if there is one."""
        return next((m for m in (self.metric, *self.others) if isinstance(m, Metric)), None)

    @property
    def loss(self) -> str:
        return "error" if self.targets.n_classes else "rmse"

    def folds(self, outer: Fold | None = None) -> list[Fold]:
        """The protocol's folds, of the table or of the training rows of ``outer``."""
        protocol = self.protocol
        whole = self.targets.split(protocol.folds, protocol.repeats, self.seed, outer)
        return [self.ready(fold) for fold in whole]

    def hidden(self, fold: Fold) -> Fold:
        return self.targets.hide(fold, self.protocol.labeled_fraction, self.seed)

    def ready(self, fold: Fold) -> Fold:
        """Hide the labels of ``fold``, and check that it can be fitted and scored."""
        fold, y, n_classes = self.hidden(fold), self.targets.y, self.targets.n_classes
        if y.ndim == 2 and not y[fold.rows(LABELED)].any():
            raise InputError(f"A fold of {self.name} would train on no row with a tag.")
        if n_classes and y.ndim == 1 and len(np.unique(y[fold.rows(LABELED)])) < 2:
            raise InputError(
                f"A fold of {self.name} would train on one class alone. Every class needs "
                "labeled rows in at least two folds."
            )
        truth = y[fold.rows(TEST)]
        if not np.isfinite(self._try(self.metric, truth, "Use fewer folds or another metric.")):
            raise InputError(
                f"The metric {self.metric!r} is undefined on a fold of {len(truth)} rows. "
                "Use fewer folds or another metric."
            )
        return fold

    def _check(self) -> None:
        """Refuse metrics that do not suit the target, and warn of what weakens the scores."""
        y, classes = self.targets.y[self.targets.labeled], self.targets.classes
        for metric in (self.metric, *self.others):
            self._try(metric, y)
        if classes is not None and len(
            lone := classes[indicators(y, len(classes)).sum(axis=0) == 1]
        ):
            kind = "tags" if y.ndim == 2 else "classes"
            warnings.warn(
                f"{len(lone)} of the {kind}, such as {lone.tolist()[0]!r}, have one labeled "
                "row, which cannot be predicted when it is held out.",
                RayslWarning,
                stacklevel=2,
            )

    def _try(self, metric: str, truth: Any, hint: str | None = None) -> float:
        n_classes = self.targets.n_classes
        try:
            return try_metric(metric, truth, n_classes)
        except InputError as error:
            if hint:
                error.add_note(hint)
            raise

    def gives_weak_labels(self, entrant: Entrant) -> bool:
        is_offered = self.pool.weak and entrant.kind not in ("baseline", "labels_only")
        return bool(is_offered) and access.takes_weak_labels(entrant.estimator)

    def pool_rows(self, fold: Fold) -> int:
        in_table = np.setdiff1d(fold.rows(HIDDEN, UNLABELED), self.copies[0])
        return len(in_table) + self.pool.n_rows - len(self.copies[1])

    def identity(self) -> dict[str, str]:
        """The values that must match on a resume. Repeats only add folds, so they may change."""
        targets = self.targets
        layout, groups, times = self.layout, targets.provenance.groups, targets.provenance.times
        media = [(name, kind) for name, kind, _ in layout.columns() if kind in ("text", "image")]
        labels = [targets.labeled, targets.y, np.array(repr(targets.classes))]
        settings = self.protocol.model_dump(include={"folds", "labeled_fraction", "metrics"})
        # Stored folds that name no positive class scored the second.
        if self.binary and self.binary.positive != 1:
            settings["the positive class"] = self.binary.label
        return {
            **open_pool(self.X, self.layout, "the table").fingerprint,
            "the target": f"digest {digest(*labels)}",
            "the groups": "none" if groups is None else f"digest {digest(groups)}",
            **({} if times is None else {"the times": f"digest {digest(times)}"}),
            "the text and images": str((media, layout.image_shape, layout.embed)),
            "the seed": str(self.seed),
            "the metric": self.metric,
            **{name: str(value) for name, value in settings.items()},
            **self.pool.fingerprint,
            **weak_identity(self.pool, layout),
        }
