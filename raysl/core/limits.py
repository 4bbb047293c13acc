"""Stated limits, set above real use, so that a mistake is refused before it costs anything."""

from __future__ import annotations

from raysl.core.errors import InputError

# name: (the largest value allowed, what it counts, what a value past it usually means)
LIMITS: dict[str, tuple[int, str, str]] = {
    "columns": (
        100_000,
        "dense columns",
        "Check that rows and columns are not swapped, or pass a sparse matrix.",
    ),
    "classes": (
        2_000,
        "classes",
        "Check that the target is not an id, or a quantity that calls for regression.",
    ),
    "members": (2_000, "committee members", "Lower n_estimators."),
    "model_bytes": (
        8 * 2**30,
        "bytes in a model file, unpacked",
        "Use fewer or smaller members, or a lower growth.",
    ),
}


def check_limit(name: str, value: int, source: object = None) -> None:
    """Refuse a ``value`` past the limit ``name``. ``source`` is the file or setting at fault."""
    limit, unit, advice = LIMITS[name]
    if value > limit:
        where = "" if source is None else f"{source}: "
        raise InputError(f"{where}{value:,} {unit} is past the limit of {limit:,}. {advice}")
