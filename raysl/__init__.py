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
    "estimators.cobc": ["CoBCClassifier"],
    "estimators.registry": ["load"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = ["__version__", *sorted(_HOMES)]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        if name[0].isupper():  # TEMPORARY until every method is listed above
            import pkgutil

            from raysl import estimators

            for info in pkgutil.iter_modules(estimators.__path__, "raysl.estimators."):
                if hasattr(module := importlib.import_module(info.name), name):
                    return getattr(module, name)
        raise AttributeError(f"module 'raysl' has no attribute {name!r}")
    return getattr(importlib.import_module(f"raysl.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
