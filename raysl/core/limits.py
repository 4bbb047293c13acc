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
    "tags": (2_000, "tags", "Check that the target is not free text, and keep the commoner tags."),
    "members": (2_000, "committee members", "Lower n_estimators."),
    "components": (10_000, "mixture components, over all classes,", "Lower n_components."),
    "pair_rows": (
        2**26,
        "rows, counted once for each pair of classes,",
        "A tri-class SVM trains each pair on all rows: choose another method.",
    ),
    "cell": (2**24, "characters in a cell", "Shorten it."),
    "line": (2**26, "characters in a line", "Check the file's line endings."),
    "job_bytes": (2**22, "bytes of YAML", "Check that it is a job file."),
    "job_depth": (40, "levels of nesting", "Check for an alias that holds itself."),
    "job_values": (500_000, "values, with aliases written out,", "Use fewer aliases."),
    "workbook_bytes": (2**31, "bytes in a workbook, unpacked,", "Save the sheet as CSV."),
    "sample_bytes": (
        2**30,
        "bytes of pool rows in memory",
        "This method holds its sample in the driver: give pool_size a smaller number, or choose "
        "auto, graph or em, which read the whole pool where it lies.",
    ),
    "manifest_bytes": (
        2**27,
        "bytes in the manifest of a model file",
        "Use fewer or smaller members, or fewer rounds.",
    ),
    "model_bytes": (
        8 * 2**30,
        "bytes in a model file, unpacked",
        "Use fewer or smaller members, or a lower growth.",
    ),
}


def check_limit(name: str, value: int, source: object = None) -> None:
    """Refuse a ``value`` past the limit ``name``. ``source`` is the file or setting at fault."""
    limit, unit, remedy = LIMITS[name]
    if value > limit:
        where = "" if source is None else f"{source}: "
        raise InputError(f"{where}{value:,} {unit} is past the limit of {limit:,}. {remedy}")
