"""What is fitted on the folds: methods, and the controls that they are measured against."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from sklearn.base import clone

from raysl import migrations
from raysl.core.errors import InputError, suggest
from raysl.core.identity import code_digest, stable_path
from raysl.ensemble.metrics import Metric
from raysl.methods import access, registry
from raysl.methods.base.estimator import CommitteeEstimator, takes_oracle
from raysl.methods.base.specs import to_spec

# Parameters that do not affect a score. The experiment sets them, and they cannot be searched.
NOT_SETTINGS = ("backend", "verbose", "missing_label")


@dataclass(frozen=True, eq=False)
class Entrant:
    name: str
    estimator: Any  # a raysl estimator, or None for the baseline
    kind: str = "method"  # or "labels_only", "random", "baseline", "defaults", "plain"
    of: str | None = None  # the method that this is a control for
    watched: bool = False  # whether its loss is measured after every round
    tag: str = ""  # tells apart parameters that have no written form, such as functions

    @property
    def is_active(self) -> bool:
        """Whether it asks an oracle for labels."""
        if self.kind in ("baseline", "labels_only"):
            return False
        return takes_oracle(self.estimator)

    @cached_property
    def key(self) -> str:
        """The cache key, equal for candidates that give the same results."""
        cls = type(self.estimator)
        kind = repr(cls) if self.estimator is None else f"<class '{stable_path(cls)}'>"
        unset = migrations.unchanged_parameters(self.estimator)
        described = [kind, {k: v for k, v in self.params().items() if k not in unset}, self.tag]
        if (code := code_digest(self.estimator)) != "none":
            described.append(code)
        text = json.dumps([described, self.kind == "labels_only", self.watched], default=str)
        return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()

    def params(self) -> dict[str, Any]:
        given = {} if self.estimator is None else self.estimator.get_params(deep=False)
        return dict(to_spec({k: v for k, v in given.items() if k not in NOT_SETTINGS}))

    def controls(self, has_pool: bool) -> list[Entrant]:
        """The same committee without the pool and, if it asks for labels, asking at random."""
        found = []
        if has_pool:
            name = f"{self.name} (labels only)"
            found.append(replace(self, name=name, kind="labels_only", of=self.name, watched=False))
        if self.is_active and getattr(self.estimator, "strategy", "random") != "random":
            blind = clone(self.estimator).set_params(strategy="random")
            name = f"{self.name} (random queries)"
            found.append(replace(self, name=name, estimator=blind, kind="random", of=self.name))
        return found


BASELINE = Entrant("baseline", None, "baseline")


def takes(cls: type[CommitteeEstimator], name: str) -> bool:
    return name.partition("__")[0] in access.parameter_names(cls)


def require_known(names: Any, classes: list[type[CommitteeEstimator]]) -> None:
    """Refuse a parameter that none of the methods has."""
    for name in names:
        if not any(takes(cls, name) for cls in classes):
            known = sorted({known for cls in classes for known in access.parameter_names(cls)})
            methods = list(dict.fromkeys(access.name(cls) for cls in classes))
            who = f"{methods[0]} has no" if len(methods) == 1 else "None of the methods has a"
            hint = suggest(name.partition("__")[0], known)
            raise InputError(f"{who} parameter {name.partition('__')[0]!r}. {hint}")


def seeded(estimator: CommitteeEstimator, seed: int, metric: str | None) -> CommitteeEstimator:
    """A copy with the experiment's seed and metric, unless it has its own."""
    estimator = clone(copy(estimator).set_params(backend="auto"))
    if not isinstance(to_spec(estimator.random_state), int):
        estimator.set_params(random_state=seed)
    if metric and takes(type(estimator), "scoring") and estimator.get_params()["scoring"] is None:
        estimator.set_params(scoring=str(metric))
        if isinstance(metric, Metric) and takes(type(estimator), "positive"):
            estimator.set_params(positive=metric.label)
    return estimator


def task_of(methods: Sequence[Any]) -> str | None:
    """The task that estimators, or the names of methods, leave no doubt about."""
    for method in methods:
        if not isinstance(method, str | CommitteeEstimator):
            raise InputError(
                f"Give a raysl estimator or a method's name, not a {type(method).__name__}. Other "
                "estimators can use raysl.SemiSupervisedKFold in scikit-learn's own tools."
            )
    tasks = [
        list(registry.tasks_of(m)) if isinstance(m, str) else [access.task(m)] for m in methods
    ]
    return next((found[0] for found in tasks if len(found) == 1), None)
