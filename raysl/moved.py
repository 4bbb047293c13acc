"""Lets pickles of raysl 0.1, which name each class by its module, find the classes today."""

from __future__ import annotations

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_GONE = {
    "data": "known_rows layout options preprocess",
    "learners": (
        "adapter ballots calibration class_tree committee discriminants expansion foreign "
        "gaussian_process hierarchy projection smo soft_neighbors tri_class"
    ),
    "methods": "democratic lessons",
}
_MODULES = {f"raysl.{package}.{name}" for package, names in _GONE.items() for name in names.split()}
_ELSEWHERE = {
    "ClassNumber": "data.labels.split.ClassNumber",
    "Foreign": "learners.sklearn.fitted.FittedSklearn",
    "Lesson": "methods.voting.relabeling.PseudoLabelSet",
    "SklearnLearner": "learners.sklearn.adapter.SklearnLearner",
}


def find(name: str) -> Any:
    """The class that had this name. It is the ``__getattr__`` of modules that became packages."""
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


class _Finder(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        gone = name in _MODULES or f"{name}.".startswith("raysl.estimators.")
        return ModuleSpec(name, self, is_package=True) if gone else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = find


def install() -> None:
    sys.meta_path.append(_Finder())
