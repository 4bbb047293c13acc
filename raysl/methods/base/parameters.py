"""An estimator's parameters as class fields, so that each is declared once."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T", bound=type)

# What every method takes, after its own parameters.
SHARED: dict[str, tuple[str, Any]] = {
    "preprocess": ("Any", "auto"),
    "missing_label": ("Any", None),
    "backend": ("Any", "auto"),
    "random_state": ("Any", None),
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


def added(default: Any) -> Any:
    """Declare a new parameter of a released method. ``default`` must mean the old behaviour.

    Runs that were stored without the parameter then resume while it is left at its default.
    """
    return field(default=default, kw_only=True, metadata={"added": True})


def unset_additions(estimator: Any) -> set[str]:
    """The `added` parameters that are at their defaults."""
    own = fields(estimator) if is_dataclass(estimator) else ()
    new = (item for item in own if item.metadata.get("added"))
    return {item.name for item in new if repr(getattr(estimator, item.name)) == repr(item.default)}
