"""All that raysl knows of what its earlier releases stored. It is applied when that is opened.

It imports nothing of raysl's, so that every layer may use it.
"""

from __future__ import annotations

import importlib
import json
import sys
from collections.abc import Collection, Iterable
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

# Model files and checkpoints

_DROPPED_FIELDS = {"layout": ("chosen",)}


def upgraded_fields(tag: str, fields: dict[str, Any]) -> dict[str, Any]:
    """The fields of a stored type as its class takes them today."""
    return {name: node for name, node in fields.items() if name not in _DROPPED_FIELDS.get(tag, ())}


def matching_keys(stored: str, keys: Iterable[str]) -> list[str]:
    """The learners' keys that a stored one may mean. Format 1 left out the user's functions."""
    return [key for key in keys if key.startswith(stored)]


# Stopped runs

# Checkpoints and finished folds before this version come from these methods' older algorithms,
# from other preprocessing of text, times and wild values, and from folds that split near-copies.
SOUND_FORMAT = 3
REVISED_METHODS = ("auto", "s3vm")
RESTARTED = "{} was begun by an earlier release of raysl, which would have fitted another model"

_DROPPED_FACTS = ("raysl's version",)
# Facts that earlier releases did not record, so a resume cannot ask for them.
_LATER_FACTS = (
    "--read",
    "the class",
    "the code of the members",
    "the columns",
    "the labeled data beside text and images",
    "the labeled data's units",
    "the labeled rows' origin",
    "the pool's partition values",
    "the text and images",
)
# Parameters that released methods have gained, each with the value that means the old behaviour.
_LATER_PARAMETERS: dict[str, dict[str, Any]] = {
    "CoTrainingClassifier": {"codes": None},
    "QBCClassifier": {"redraw": False, "em": None},
    "CoTestingClassifier": {"co_em": False},
    "AutoCommittee": {"positive": None, "candidates": None, "members": None},
}
# Where format 1 found these classes. Its checkpoints and finished folds hash the paths.
_FIRST_MODULES = {
    "active": "CoTestingClassifier QBCClassifier QBCRegressor",
    "assemble": "AssembleClassifier",
    "auto": "AutoCommitteeClassifier AutoCommitteeRegressor",
    "class_tree": "ClassTreeClassifier MultiViewForestClassifier",
    "co_em": "CoEMClassifier",
    "co_forest": "CoForestClassifier",
    "co_training": "CoTrainingClassifier",
    "cobc": "CoBCClassifier",
    "cobcreg": "CoBCRegressor",
    "coreg": "CoRegRegressor",
    "democratic": "DemocraticClassifier",
    "diverse_linear": "DiverseLinearClassifier",
    "oltv": "OLTVClassifier",
    "rbf": "RBFNetworkClassifier RBFNetworkRegressor",
    "self_training": "SelfTrainingClassifier",
    "semiboost": "SemiBoostClassifier",
    "supervector": "GMMSupervector",
    "tree_co_training": "CoTrainOfTreesClassifier TreeOfCoTrainsClassifier",
    "tri_class": "TriClassCoTrainingClassifier",
    "tri_class_svc": "TriClassSVC",
    "tri_training": "TriTrainingClassifier",
}


def is_outdated(version: int, methods: Collection[str], is_prepared_anew: bool) -> bool:
    """Whether stored rounds or folds must be run again."""
    return version < SOUND_FORMAT and (
        is_prepared_anew or any(method in REVISED_METHODS for method in methods)
    )


def upgraded_identity(before: dict[str, str], now: dict[str, str]) -> dict[str, str]:
    """What a stopped run recorded, with the facts that today's release compares."""
    assumed = {name: now[name] for name in _LATER_FACTS if name in now}
    for parameters in _LATER_PARAMETERS.values():
        facts = {f"the parameter {name}": json.dumps(value) for name, value in parameters.items()}
        assumed |= {fact: value for fact, value in facts.items() if fact in now}
    kept = {name: value for name, value in before.items() if name not in _DROPPED_FACTS}
    return kept | {name: value for name, value in assumed.items() if name not in kept}


def settings_of_first_study(identity: dict[str, str], has_space: bool) -> dict[str, Any]:
    """What a study of format 1 took by default, and so goes on with. It has no trial of the
    defaults, and for `auto` it searched two parameters."""
    settings: dict[str, Any] = {
        "parallel": int(identity["parallel"]),
        "sampler": identity["sampler"],
    }
    if identity["the method"] == "auto" and not has_space:
        space = {"pool_size": {"low": 500, "high": 10_000}, "max_iter": {"low": 0, "high": 3}}
        settings["space"] = {k: v for k, v in space.items() if f"the space of {k}" in identity}
    return settings


def unchanged_parameters(estimator: Any) -> set[str]:
    """Its later parameters that mean the old behaviour. The keys of folds leave these out."""
    later = (_LATER_PARAMETERS.get(cls.__name__, {}) for cls in type(estimator).__mro__)
    pairs = (pair for parameters in later for pair in parameters.items())
    return {name for name, value in pairs if getattr(estimator, name, value) is value}


def first_module(class_name: str) -> str:
    """The module that the keys of folds name for one of raysl's classes, wherever it is today."""
    found = (module for module, names in _FIRST_MODULES.items() if class_name in names.split())
    return next((f"raysl.estimators.{module}" for module in found), "raysl")


def is_parquet_part(part: bytes) -> bool:
    """Whether a finished part of one output file is Parquet, as in format 1, and not Arrow."""
    return part.startswith(b"PAR1")


# Pickles, which name each class by its module

_GONE = {
    "data": "known_rows layout options preprocess",
    "learners": (
        "adapter ballots calibration class_tree committee discriminants expansion foreign "
        "gaussian_process hierarchy projection smo soft_neighbors tri_class"
    ),
    "methods": "democratic lessons",
}
_GONE_MODULES = {
    f"raysl.{package}.{name}" for package, names in _GONE.items() for name in names.split()
}
_ELSEWHERE = {
    "ClassNumber": "data.labels.split.ClassNumber",
    "Foreign": "learners.sklearn.fitted.FittedSklearn",
    "Lesson": "methods.voting.relabeling.PseudoLabelSet",
    "SklearnLearner": "learners.sklearn.adapter.SklearnLearner",
}
_NOW_PACKAGES = {
    "raysl.data.labels",
    *(f"raysl.learners.{name}" for name in ("linear", "neighbors", "rbf", "trees")),
    *(f"raysl.methods.{name}" for name in ("boosting", "tri_class")),
}


def upgraded_pickle(state: dict[str, Any], record_type: type) -> dict[str, Any]:
    """The attributes of an estimator that joblib or pickle saved."""
    state = {name: value for name, value in state.items() if name != "_first_release"}
    if "_about" in state:
        state["_record"] = record_type(**state.pop("_about"))
    return state


def _moved_class(name: str) -> Any:
    """The class that had this name, wherever it is today."""
    raysl = sys.modules["raysl"]
    if name in _ELSEWHERE:
        module, _, name = _ELSEWHERE[name].rpartition(".")
        return getattr(importlib.import_module(f"raysl.{module}"), name)
    if name[:1].isupper():
        if name in raysl.__all__:
            return getattr(raysl, name)
        for cls in importlib.import_module("raysl.storage.codec").stored_types():
            if cls.__name__ == name:
                return cls
    raise AttributeError(name)


class _OldModules(MetaPathFinder, Loader):
    """Stands in for modules that are gone, and adds the old names to those that became packages."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name in _GONE_MODULES or f"{name}.".startswith("raysl.estimators."):
            return ModuleSpec(name, self, is_package=True)
        spec = PathFinder.find_spec(name, path) if name in _NOW_PACKAGES else None
        if spec is not None:
            spec.loader, spec.loader_state = self, spec.loader
        return spec

    def exec_module(self, module: ModuleType) -> None:
        if module.__spec__ and (usual_loader := module.__spec__.loader_state):
            usual_loader.exec_module(module)
        vars(module)["__getattr__"] = _moved_class


def open_old_pickles() -> None:
    sys.meta_path.insert(0, _OldModules())
