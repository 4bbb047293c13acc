"""An estimator's parameters as class fields, so that each is declared once."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T", bound=type)

# The last parameters of every estimator, as (type, default). `types` defines the aliases.
SHARED: dict[str, tuple[str, Any]] = {
    "preprocess": ("Preprocess", "auto"),
    "missing_label": ("Label | None", None),
    "backend": ("BackendChoice", "auto"),
    "random_state": ("RandomState", None),
    "verbose": ("int", 0),
}


@dataclass_transform(eq_default=False)
def parameters(cls: T) -> T:
    """Make the constructor from the class's annotated fields, followed by the shared ones."""
    for name, (kind, default) in SHARED.items():
        if name not in cls.__annotations__:
            cls.__annotations__[name] = kind
            setattr(cls, name, field(default=default, kw_only=True))
    dataclass(eq=False, repr=False)(cls)
    return cls
