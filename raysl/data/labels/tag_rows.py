"""Each row's tags, from lists or from an indicator matrix."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.errors import InputError
from raysl.core.rows import is_sparse
from raysl.schema.inputs import is_blank

LISTS, INDICATORS = "lists", "indicators"
_COLLECTIONS = list, tuple, set, frozenset, np.ndarray


class Tags(tuple[Any, ...]):
    """One row's tags, sorted. A row of an indicator matrix knows that matrix's ``columns``.

    They travel with the value, so they survive any slicing or joining of ``y``.
    """

    columns: tuple[Any, ...] | None = None

    def __str__(self) -> str:
        return ";".join(map(str, self))


def as_cells(rows: Iterable[Tags | None]) -> NDArray[Any]:
    return np.fromiter(rows, object)


def of_marks(marks: NDArray[np.bool_], names: NDArray[Any], is_matrix: bool) -> NDArray[Any]:
    """``marks`` are (rows, tags)."""
    cells, columns = as_cells(Tags(names[row].tolist()) for row in marks), tuple(names.tolist())
    for cell in cells if is_matrix else ():
        cell.columns = columns
    return cells


def has_tags(y: Any) -> bool:
    """Whether ``y`` holds several labels in some row."""
    shape: Any = getattr(y, "shape", ())
    if len(shape) == 2:
        return bool(shape[1] > 1)
    if getattr(getattr(y, "dtype", None), "kind", "O") != "O":
        return False
    return any(isinstance(cell, _COLLECTIONS) and len(cell) > 1 for cell in _listed(y))


def tag_rows(y: Any, missing_label: Any = None, known: Sequence[Any] = ()) -> NDArray[Any]:
    """`Tags` for each row, or None. Unnamed columns of a matrix stand for the ``known`` tags."""
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    if hasattr(y, "column_names") or hasattr(y, "columns"):
        names = list(getattr(y, "column_names", None) or y.columns)
        is_by_place = list(known) == [*range(len(names))]  # the model's tags have no names
        first = [] if names[1:] else _listed(y[names[0]])
        if not any(isinstance(cell, _COLLECTIONS) for cell in first):
            return _of_matrix(
                np.column_stack([_numbers(_listed(y[name])) for name in names]),
                list(known) if is_by_place and {*names} != {*known} else names,
            )
        y = first
    if len(getattr(y, "shape", ())) != 2:
        if not are_indicators(cells := _listed(y), (0, 1, -1)):
            return as_cells(_of_cell(cell, missing_label) for cell in cells)
        width = len(next(cell for cell in cells if isinstance(cell, _COLLECTIONS)))
        y = [cell if isinstance(cell, _COLLECTIONS) else [None] * width for cell in cells]
    matrix = _numbers(y.toarray() if is_sparse(y) else y)
    if known and matrix.shape[1] != len(known):
        raise InputError(f"y has {matrix.shape[1]} columns, and the model has {len(known)} tags.")
    return _of_matrix(matrix, list(known or range(matrix.shape[1])))


def are_indicators(cells: Iterable[Any], values: Sequence[Any]) -> bool:
    """Whether the lists are equally long and hold only ``values``, which no lists of tags do."""
    lists = [cell for cell in cells if isinstance(cell, _COLLECTIONS)]
    if len({*map(len, lists)}) != 1 or len(lists[0]) < 2 or isinstance(lists[0], Tags | set):
        return False
    return all(is_blank(item) or item in values for cell in lists for item in cell)


def _listed(y: Any) -> list[Any]:
    for method in "to_pylist", "to_list", "tolist":
        if hasattr(y, method):
            return list(getattr(y, method)())
    return list(y) if isinstance(y, list | tuple) else []


def _numbers(values: Any) -> NDArray[Any]:
    """With NaN for a blank, and infinity for what is no number."""
    if (array := np.asarray(values)).dtype.kind in "biuf":
        return array
    each = (np.nan if is_blank(v) else v if v in (0, 1, -1) else np.inf for v in array.flat)
    return np.fromiter(each, np.float64).reshape(array.shape)


def _of_matrix(matrix: NDArray[Any], names: list[Any]) -> NDArray[Any]:
    is_on, is_unknown = matrix == 1, (matrix == -1) | (matrix != matrix)
    if not (is_on | is_unknown | (matrix == 0)).all():
        raise InputError("As a matrix, y must hold 0 and 1. Give tags by name as a list of lists.")
    if (is_partial := is_unknown.any(axis=1) & ~is_unknown.all(axis=1)).any():
        raise InputError(
            f"Row {is_partial.argmax()} of y is blank or -1 for only some tags. Write 0 for a tag "
            "that a row lacks, or leave the whole row blank if it is unlabeled."
        )
    if len(set(names)) < len(names):
        raise InputError("Two columns of y have the same name.")
    cells, is_labeled = np.full(len(matrix), None), ~is_unknown.all(axis=1)
    cells[is_labeled] = of_marks(is_on[is_labeled], as_names(names), True)
    return cells


def _of_cell(cell: Any, missing_label: Any) -> Tags | None:
    if isinstance(cell, Tags):
        return cell
    if not isinstance(cell, _COLLECTIONS):
        if is_blank(cell) or cell == (-1 if missing_label is None else missing_label):
            return None
        raise InputError(
            f"y must hold a list of tags for each row, or None, and not {cell!r}. Split such text, "
            "as in y.str.split(';'), and give [] for a row without a tag."
        )
    if any(isinstance(tag, (*_COLLECTIONS, dict)) for tag in cell):
        raise InputError(f"A row of y holds {cell!r}, which is no plain list of tags.")
    tags = {tag.item() if isinstance(tag, np.generic) else tag for tag in cell if not is_blank(tag)}
    return Tags(sorted(tags - {""}, key=str))


def as_names(tags: Sequence[Any]) -> NDArray[Any]:
    if len({isinstance(tag, str) for tag in tags}) > 1:
        raise InputError("Tags must be all text or all numbers.")
    return np.array(tags, object if tags and isinstance(tags[0], str) else None)


def marked(cells: Sequence[Tags], known: Sequence[Any]) -> tuple[NDArray[np.bool_], list[Any]]:
    """Booleans (rows, tags) and those tags: the ``known`` ones, and then any others."""
    codes = {tag: code for code, tag in enumerate(known)}
    places = [codes.setdefault(tag, len(codes)) for cell in cells for tag in cell]
    marks = np.zeros((len(cells), len(codes)), bool)
    marks[np.repeat(np.arange(len(cells)), [len(cell) for cell in cells]), places] = True
    return marks, list(codes)
