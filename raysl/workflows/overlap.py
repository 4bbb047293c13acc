"""Groups and copies among test rows and labeled rows, which weaken a test score."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from raysl.backends.threads import one_thread
from raysl.core.errors import RayslWarning
from raysl.core.rows import Floats, Ints, Matrix, evenly_spaced, stack_rows, take_rows
from raysl.core.weak import WeakLabels
from raysl.data.dataset import Dataset
from raysl.data.labels.provenance import group_key
from raysl.ensemble import gains
from raysl.ensemble.validation import joined_units
from raysl.methods.setup.labeled_rows import LabeledRows
from raysl.methods.setup.near_copies import find_copies, find_equal

SEARCHED_ROWS = 3000  # for near-copies; the rest are only compared for equality
NOTABLE_SHARE = 0.05


def units_of(test: Dataset, X: Matrix, y: NDArray[Any], data: LabeledRows) -> Ints:
    """A number for each test row, shared by the rows of one group and by copies."""
    with one_thread():
        is_small = len(y) <= SEARCHED_ROWS
        units = find_copies(X, y, data.encoder)[0] if is_small else find_equal(X, y, data.encoder)
    given, groups = test.provenance.groups, test.provenance.filled_groups()
    if given is None or groups is None or len(np.unique(given)) < gains.FEWEST_UNITS:
        return units
    joined = joined_units(groups, units)
    return joined if 2 * len(np.unique(joined)) >= len(np.unique(groups)) else groups


@dataclass(frozen=True, eq=False)
class Overlap:
    """Test rows that are near-copies of labeled rows, or have their ids.

    They stay in the score, since new rows may repeat old ones just as often.
    """

    share: float
    others: Ints  # the searched rows that are no such copies

    @staticmethod
    def of(test: Dataset, X: Matrix, data: LabeledRows) -> Overlap | None:
        searched, labeled = (
            np.arange(len(y))[evenly_spaced(len(y), SEARCHED_ROWS)] for y in (test.y, data.y)
        )
        both = stack_rows([take_rows(data.X, labeled), take_rows(X, searched)])
        with one_thread():
            sets = find_copies(both, np.zeros(both.shape[0]), data.encoder)[0]
        is_copy = np.isin(sets[len(labeled) :], sets[: len(labeled)])
        ids, known = test.ids, data.provenance.ids
        if ids is not None and known is not None and not _are_row_numbers(ids):
            names = known.cast(pa.string()).combine_chunks()
            is_copy |= pc.is_in(
                ids.take(searched).cast(pa.string()), names, skip_nulls=True
            ).to_numpy()
        share = float(is_copy.mean())
        return Overlap(share, searched[~is_copy]) if share >= NOTABLE_SHARE else None


def _are_row_numbers(ids: pa.ChunkedArray) -> bool:
    """Files that each number their own rows share ids by accident."""
    names = ids.cast(pa.string()).drop_null()
    digits = pc.replace_substring_regex(names, r"^\D*(\d{1,15})\D*$", r"\1")
    if not (len(names) and pc.all(pc.match_substring_regex(digits, r"^\d{1,15}$")).as_py()):
        return False
    return bool(pc.max(digits.cast(pa.int64())).as_py() <= 2 * len(ids))


def warn_of_shared_groups(test: Dataset, training: Dataset) -> None:
    if test.group_names is not None and training.group_names is not None:
        seen = {*map(group_key, training.group_names[training.labeled])} - {None}
        _warn_of_groups(sum(group_key(name) in seen for name in test.group_names), test, "labeled")


def warn_of_weak_neighbours(test: Dataset, weak: WeakLabels) -> None:
    names = () if test.group_names is None else test.group_names
    _warn_of_groups(
        sum(group_key(name) in weak.group_names for name in names), test, "weakly labeled"
    )
    times = [each.places.times for each in weak.sources if each.places.times is not None]
    _warn_of_times(np.concatenate([[], *times]), test, "weakly labeled")


def warn_of_early_rows(test: Dataset, data: LabeledRows) -> None:
    _warn_of_times(data.provenance.times, test, "labeled")


def _warn_of_groups(count: int, test: Dataset, kind: str) -> None:
    if count:
        warnings.warn(
            f"{count:,} of the {len(test.y):,} test rows share a group with {kind} rows, so "
            "the test score is for known groups, and not for new ones.",
            RayslWarning,
            stacklevel=4,
        )


def _warn_of_times(trained: Floats | None, test: Dataset, kind: str) -> None:
    if (times := test.provenance.times) is None or trained is None:
        return
    if count := (times < np.nanmax(trained, initial=-np.inf)).sum():
        warnings.warn(
            f"{count:,} of the {len(test.y):,} test rows are earlier than {kind} rows, so the "
            "test score is not that of a forecast.",
            RayslWarning,
            stacklevel=4,
        )
