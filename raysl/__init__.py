"""Semi-supervised learning with committees, on Ray.

The names in ``__all__`` are the public interface. Submodules are private.
"""

from __future__ import annotations

import importlib
from typing import Any

from raysl import migrations
from raysl.core.version import __version__

# Imported on first use, so that ``raysl --help`` and Ray's workers start quickly.
_MODULES = {
    "backends.options": ["RayOptions"],
    "core.errors": ["InputError", "RayslWarning", "RunError"],
    "methods.active.estimators": ["CoTestingClassifier", "QBCClassifier", "QBCRegressor"],
    "methods.auto.estimators": ["AutoCommitteeClassifier", "AutoCommitteeRegressor"],
    "methods.auto.multilabel": ["MultiLabelClassifier"],
    "methods.base.features": ["Features"],
    "methods.boosting.estimators": ["AssembleClassifier", "SemiBoostClassifier"],
    "methods.class_trees.co_training_estimators": [
        "CoTrainOfTreesClassifier",
        "TreeOfCoTrainsClassifier",
    ],
    "methods.class_trees.estimators": ["ClassTreeClassifier", "MultiViewForestClassifier"],
    "methods.cobc.estimators": ["CoBCClassifier", "SelfTrainingClassifier"],
    "methods.cobc.regressors": ["CoBCRegressor", "CoRegRegressor"],
    "methods.diverse_linear.estimators": ["DiverseLinearClassifier"],
    "methods.em.estimators": ["EMClassifier"],
    "methods.graph.estimators": ["GraphClassifier", "GraphRegressor"],
    "methods.combining": ["combine"],
    "methods.pruning": ["prune"],
    "methods.s3vm": ["S3VMClassifier"],
    "methods.supervised.decorate": ["DecorateClassifier"],
    "methods.active.stream": ["query_stream"],
    "methods.registry": ["load"],
    "methods.supervised.rbf_network": ["RBFNetworkClassifier", "RBFNetworkRegressor"],
    "methods.tri_class.estimators": ["TriClassCoTrainingClassifier"],
    "methods.tri_class.supervector": ["GMMSupervector"],
    "methods.tri_class.svc": ["TriClassSVC"],
    "methods.views.estimators": ["CoEMClassifier", "CoTrainingClassifier", "OLTVClassifier"],
    "methods.voting.estimators": [
        "CoForestClassifier",
        "DemocraticClassifier",
        "TriTrainingClassifier",
    ],
    "workflows.evaluate.api": ["evaluate"],
    "workflows.evaluate.splitter": ["SemiSupervisedKFold"],
    "workflows.sweep.api": ["sweep"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = ["__version__", *sorted(_HOMES)]
migrations.open_old_pickles()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'raysl' has no attribute {name!r}")
    return getattr(importlib.import_module(f"raysl.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
