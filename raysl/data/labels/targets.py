"""A file's target column as labels: the unlabeled marks, the values and the task."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from raysl.core.errors import InputError
from raysl.data.labels.tags import as_text, single_labels
from raysl.io.csv_writer import spell
from raysl.schema import columns
from raysl.schema.cells import (
    MISSING,
    BadCell,
    NotANumber,
    Notation,
    WrongType,
    count,
    is_text,
    looks_numeric,
)
from raysl.schema.conform import Locate
from raysl.schema.inputs import INFINITE
from raysl.schema.labels import label_key

TASKS = ("classification", "regression", "multilabel")
_LARGEST = 1e150  # beyond it, squared errors overflow
_PLAIN_MARKS = ("", "?", "unlabeled", "unlabelled")
_MAX_CLASSES = 30  # whole numbers with more distinct values, and gaps, are taken for a quantity


@dataclass
class Target:
    """One file's target column."""

    column: pa.ChunkedArray
    name: str
    source: str
    locate: Locate
    notation: Notation
    nominal: bool  # declared as categories
    class_names: Sequence[str] = ()  # in the order of the codes that the file holds
    is_sheet: bool = False  # whether raysl wrote the file, to be labeled

    def __post_init__(self) -> None:
        self.column = as_text(self.column)

    def codes(self) -> pa.ChunkedArray:
        """A ``ClassLabel`` column as its file holds it."""
        return pc.index_in(self.column, pa.array([name.strip() for name in self.class_names]))

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.source}, {self.locate(row)}, column {self.name!r}: {problem}")

    def blank_marks(self, missing_label: str | None) -> list[str]:
        """Make the unlabeled cells null. Returns notes on marks that could be classes."""
        column = self.column
        if pa.types.is_nested(column.type):
            raise InputError(f"{self.source}: the target {self.name!r} holds {column.type}.")
        if pa.types.is_decimal(column.type):  # as databases export every number
            floats = column.cast(pa.float64())
            whole = not count(pc.not_equal(pc.floor(floats), floats))
            column = column.cast(pa.int64(), safe=False) if whole else floats
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            numbers = [np.nan, *columns.numeric_marks([missing_label or ""])]
            marked = pc.is_in(column.cast(pa.float64(), safe=False), pa.array(numbers))
            self.column = pc.if_else(marked, pa.scalar(None, column.type), column)
            return []
        try:
            text = single_labels(pc.utf8_trim_whitespace(spell(column)))
        except BadCell as bad:
            raise self.error(*bad.args) from None
        seen = pc.unique(text).drop_null()
        if not (missing_label or "")[:1].isdigit():  # a numeric target has millions of values
            seen = seen.filter(pc.invert(pc.ascii_is_decimal(pc.utf8_slice_codeunits(seen, 0, 1))))
        marks = [word for word in seen.to_pylist() if self.is_mark(word, missing_label)]
        marked = pc.is_in(text, pa.array(marks, pa.string()))
        kept = column if pa.types.is_boolean(column.type) else text
        self.column = pc.if_else(marked, pa.scalar(None, kept.type), kept) if marks else kept
        return [
            f"{word!r} in {self.name!r} marks unlabeled rows ({count(pc.equal(text, word)):,} of "
            "them). If it is a class, pass --missing-label ''."
            for word in marks
            if missing_label is None and word.lower() not in _PLAIN_MARKS
        ]

    def is_mark(self, word: str, missing_label: str | None) -> bool:
        if missing_label is not None:
            numbers = columns.numeric_marks([word, missing_label])
            same = len(numbers) == 2 and numbers[0] == numbers[1]
            return same or label_key(word) in ("", label_key(missing_label))
        if word.lower() in (*_PLAIN_MARKS, "<null>"):
            return True
        return not self.nominal and (word.lower() in MISSING or word == "None")

    def values(self) -> NDArray[np.float64]:
        names = pa.array(self.class_names, pa.string())
        column = self.codes() if count(looks_numeric(names)) < len(names) else self.column
        try:
            column = columns.cast(column, self.name, "number", 1, self.notation)
        except BadCell as bad:
            row, problem = bad.args
            cell = str(self.column[row].as_py())
            is_word = isinstance(bad, NotANumber) and not count(looks_numeric(pa.array([cell])))
            if is_word or isinstance(bad, WrongType):
                problem = (
                    f"{cell[:60]!r} is not a number, as regression needs. "
                    "Correct it, or pass --missing-label if it marks unlabeled rows, or "
                    "--task classification."
                )
            raise self.error(row, problem) from None
        values = columns.to_numpy(column, "number").astype(np.float64)
        if np.isinf(values).any():
            raise self.error(int(np.isinf(values).argmax()), INFINITE)
        if (huge := np.abs(values) > _LARGEST).any():
            row = int(huge.argmax())
            raise self.error(row, f"{values[row]:g} is too large to fit. Correct or rescale it.")
        return values

    def is_numeric(self) -> bool:
        """Whether it holds numbers, but for a few strays among many distinct ones."""
        if not is_text(self.column.type):
            return not pa.types.is_boolean(self.column.type)
        cells = self.column.drop_null()[:100_000]
        distinct = pc.unique(cells)
        numeric = count(looks_numeric(distinct))
        if numeric == len(distinct):
            return not count(pc.match_substring_regex(distinct, r"^0\d+$"))  # codes, such as 007
        return numeric > _MAX_CLASSES and self.notation.kind(cells, self.name) == "number"


def choose_task(targets: Sequence[Target]) -> tuple[str, list[str]]:
    """The task that the labels suggest, with a note where the other is plausible too."""
    if targets[0].nominal or not all(target.is_numeric() for target in targets):
        return "classification", []
    values = np.concatenate([_head(target).values() for target in targets])
    values = values[~np.isnan(values)]
    distinct = np.unique(values)
    n, whole = len(distinct), not (distinct % 1).any()
    if not whole and n > 10:
        return "regression", []
    counted = n > 0 and distinct[-1] - distinct[0] == n - 1 and distinct[0] in (-1, 0, 1)
    repeated = 2 * n <= len(values)
    few = n <= 2 or (n <= _MAX_CLASSES and (repeated or counted)) or (counted and repeated)
    task, other = TASKS[:2] if whole and few else TASKS[1::-1]
    held = f"{n:,} distinct {'whole numbers' if whole else 'values'}"
    return task, [
        f"{targets[0].name!r} holds {held}, so the task is {task}. If not, pass --task {other}."
    ]


def _head(target: Target) -> Target:
    """The target cut after its first 100,000 labels, which tell the task well enough."""
    labeled = np.flatnonzero(target.column.is_valid().to_numpy())[:100_000]
    end = labeled[-1] + 1 if len(labeled) else 0
    return Target(**vars(target) | {"column": target.column[:end]})
