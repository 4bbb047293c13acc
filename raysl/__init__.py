"""Semi-supervised learning with committees, on Ray.

The names in ``__all__`` are the public interface. Submodules are private.
"""

from __future__ import annotations

import importlib
from typing import Any

from raysl.core.version import __version__

# Imported on first use, so that ``raysl --help`` and Ray's workers start quickly.
_MODULES = {
    "backends.options": ["RayOptions"],
    "core.errors": ["InputError", "RayslWarning", "RunError"],
    "estimators.active": ["CoTestingClassifier", "QBCClassifier", "QBCRegressor"],
    "estimators.assemble": ["AssembleClassifier"],
    "estimators.auto": ["AutoCommitteeClassifier", "AutoCommitteeRegressor"],
    "estimators.class_tree": ["ClassTreeClassifier", "MultiViewForestClassifier"],
    "estimators.co_em": ["CoEMClassifier"],
    "estimators.co_forest": ["CoForestClassifier"],
    "estimators.co_training": ["CoTrainingClassifier"],
    "estimators.cobc": ["CoBCClassifier"],
    "estimators.cobcreg": ["CoBCRegressor"],
    "estimators.coreg": ["CoRegRegressor"],
    "estimators.democratic": ["DemocraticClassifier"],
    "estimators.diverse_linear": ["DiverseLinearClassifier"],
    "estimators.oltv": ["OLTVClassifier"],
    "estimators.pruning": ["prune"],
    "estimators.rbf": ["RBFNetworkClassifier", "RBFNetworkRegressor"],
    "estimators.registry": ["load"],
    "estimators.self_training": ["SelfTrainingClassifier"],
    "estimators.semiboost": ["SemiBoostClassifier"],
    "estimators.supervector": ["GMMSupervector"],
    "estimators.tree_co_training": ["CoTrainOfTreesClassifier", "TreeOfCoTrainsClassifier"],
    "estimators.tri_class": ["TriClassCoTrainingClassifier"],
    "estimators.tri_class_svc": ["TriClassSVC"],
    "estimators.tri_training": ["TriTrainingClassifier"],
    "experiments.crossval.api": ["evaluate"],
    "experiments.crossval.splitter": ["SemiSupervisedKFold"],
    "experiments.search.api": ["sweep"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = ["__version__", *sorted(_HOMES)]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'raysl' has no attribute {name!r}")
    return getattr(importlib.import_module(f"raysl.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
