"""What is known of each row beside its features: who it is, and how it came to be labeled."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from raysl.core.errors import InputError
from raysl.core.rows import Floats, Ints, Matrix, count_rows, is_arrow
from raysl.core.weak import OTHER_GROUP, UNKNOWN_GROUP
from raysl.schema import columns, inputs
from raysl.schema.cells import BadCell, Notation
from raysl.schema.labels import class_key
from raysl.schema.names import Finder

ORIGINS = ("unknown", "random", "chosen")
UNKNOWN, RANDOM, CHOSEN = range(len(ORIGINS))
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d:\d\d)(?:\.(\d+))?(?:Z|\+00:?00)?)?")
_CHOSEN_SHARE = 0.05  # fewer chosen rows hardly move a score


@dataclass(frozen=True, eq=False)
class Provenance:
    origins: NDArray[np.int8]  # places in `ORIGINS`
    files: NDArray[np.int32]  # the number of each row's file
    ids: pa.ChunkedArray | None = None
    groups: Ints | None = None  # -1 for a row without one
    times: Floats | None = None  # NaN for a row without one
    time_kind: str | None = None  # "date" or "number"

    @staticmethod
    def of(n_rows: int, groups: Any = None, time: Any = None) -> Provenance:
        """For rows that were passed from Python, with a value of each for every row."""
        for name, values in ("groups", groups), ("time", time):
            if values is not None and np.shape(values) not in ((n_rows,), (n_rows, 1)):
                raise InputError(f"{name} must have one value for each of the {n_rows} rows of X.")
        try:
            timed = (None, None) if time is None else read_times(_column(time), "time", Notation())
        except BadCell as bad:
            raise InputError("time, row {}: {}".format(*bad.args)) from None
        codes = None if groups is None else group_codes(listed_values(groups))
        return Provenance(
            np.zeros(n_rows, np.int8), np.zeros(n_rows, np.int32), None, codes, *timed
        )

    def take(self, rows: Ints) -> Provenance:
        return Provenance(
            self.origins[rows],
            self.files[rows],
            None if self.ids is None else self.ids.take(rows),
            None if self.groups is None else self.groups[rows],
            None if self.times is None else self.times[rows],
            self.time_kind,
        )

    @property
    def is_chosen(self) -> bool:
        """Whether raysl selected so many of the rows that they are not a random sample."""
        return bool(np.count_nonzero(self.origins == CHOSEN) > _CHOSEN_SHARE * len(self.origins))

    def filled_groups(self) -> Ints | None:
        """The groups, with a new one for each row that has none."""
        if (groups := self.groups) is None:
            return None
        return np.where(groups < 0, groups.max() + 1 + np.arange(len(groups)), groups)

    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.origins, minlength=len(ORIGINS)).tolist()
        return dict(zip(ORIGINS, counts, strict=True))


def from_python(X: Matrix, groups: Any, time: Any) -> tuple[Matrix, Provenance]:
    X, groups, time = without_fold_columns(X, groups, time)
    return X, Provenance.of(count_rows(X), groups, time)


def without_fold_columns(
    X: Matrix, groups: Any, time: Any, source: str = "X"
) -> tuple[Matrix, Any, Any]:
    """``groups`` and ``time`` are values, or each names a column, which then leaves ``X``."""
    given, names = {"groups": groups, "time": time}, set()
    for argument, name in given.items():
        if isinstance(name, str):
            found = X.column_names if is_arrow(X) else list(getattr(X, "columns", ()))
            if (place := Finder(list(map(str, found)), source).find(name)) is None:
                raise InputError(f"{source} has no column {name!r}, which {argument}= names.")
            given[argument] = X[found[place]]
            names.add(found[place])
    if names:
        X = X.drop_columns(list(names)) if is_arrow(X) else X.drop(columns=list(names))
    return X, given["groups"], given["time"]


def group_codes(names: Any) -> Ints:
    codes: dict[Any, int] = {}
    found = [-1 if inputs.is_blank(name) else codes.setdefault(name, len(codes)) for name in names]
    return np.array(found, np.int64)


def group_key(name: Any) -> Any:
    """Equal for 007, 7 and 7.0, or a day and its midnight, as other programs may have saved it."""
    if inputs.is_blank(name):
        return None
    if moment := _MOMENT.fullmatch(text := str(name)):
        day, time, fraction = moment.groups("")
        return f"{day} {time or '00:00:00'}.{fraction.rstrip('0')}"
    return class_key(text)


def codes_like(names: Any, known_names: Any, known_codes: Ints) -> Ints:
    """The codes that the labeled rows' groups have, for weakly labeled rows."""
    codes = dict(zip(map(group_key, known_names), known_codes.tolist(), strict=True))
    codes[None] = UNKNOWN_GROUP
    return np.array([codes.get(group_key(name), OTHER_GROUP) for name in names], np.int64)


def require_one_clock(kinds: Mapping[str, str | None]) -> None:
    """``kinds`` are those of each source's times."""
    sources = {kind: source for source, kind in kinds.items() if kind}
    if len(sources) > 1:
        raise InputError(
            f"The times of {sources['date']} are dates, and those of {sources['number']} are "
            "numbers, so they cannot be compared."
        )


def read_times(column: pa.Array, name: str, notation: Notation) -> tuple[Floats, str | None]:
    """Numbers that order the rows as their dates, times or numbers do, and which they were.

    Raises `BadCell`.
    """
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    kind = "date" if columns.kind_of(column, name, notation)[0] == "date" else "number"
    try:
        times = columns.to_numpy(columns.cast(column, name, kind, 1, notation), kind).astype("d")
        return times, None if np.isnan(times).all() else kind
    except BadCell as bad:
        if kind == "date":
            raise
        cell = str(column[bad.args[0]].as_py())[:60]
        raise BadCell(bad.args[0], f"{cell!r} is neither a date nor a number.") from None


def listed_values(given: Any) -> list[Any]:
    if hasattr(given, "to_pylist"):
        return given.to_pylist()
    return np.asarray(given, object).ravel().tolist()


def _column(given: Any) -> pa.Array:
    if isinstance(given, pa.Array | pa.ChunkedArray):
        return given
    if str(getattr(given, "dtype", "")).startswith("period"):
        given = given.astype("datetime64[us]")
    values = np.asarray(given).ravel()
    if values.dtype.kind == "M":
        values = values.astype("M8[us]")
    return inputs.to_column(values, "time")
