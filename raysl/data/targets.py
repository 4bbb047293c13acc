"""A file's target column as labels: the unlabeled marks, the task, and one spelling a class."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from raysl.core.errors import InputError
from raysl.data import columns
from raysl.data.cells import MISSING, BadCell, Notation, count, first, is_text, looks_numeric
from raysl.data.csv_writer import spell
from raysl.data.inputs import INFINITE
from raysl.data.labels import ClassNumber, label_key
from raysl.data.layout import Locate

TASKS = ("classification", "regression")
_PLAIN_MARKS = ("", "?", "unlabeled", "unlabelled")
_MAX_CLASSES = 30  # whole numbers with more distinct values, and gaps, are taken for a quantity
_INTEGER = re.compile(r"(0|-?[1-9]\d{0,17}|-?[1-8]\d{18})(\.0+)?")


@dataclass
class Target:
    """One file's target column."""

    column: pa.ChunkedArray
    name: str
    source: str
    locate: Locate
    notation: Notation
    nominal: bool  # declared as categories

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.source}, {self.locate(row)}, column {self.name!r}: {problem}")

    def blank_marks(self, missing_label: str | None) -> list[str]:
        """Make the unlabeled cells null. Returns notes on marks that could be classes."""
        column = self.column
        if pa.types.is_nested(column.type):
            raise InputError(f"{self.source}: the target {self.name!r} holds {column.type}.")
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            marks = [np.nan, *columns.numeric_marks([missing_label or ""])]
            marked = pc.is_in(column.cast(pa.float64(), safe=False), pa.array(marks))
            self.column = pc.if_else(marked, pa.scalar(None, column.type), column)
            return []
        text = pc.utf8_trim_whitespace(spell(column))
        seen = pc.unique(text).drop_null()
        if not (missing_label or "")[:1].isdigit():  # a numeric target has millions of values
            seen = seen.filter(pc.invert(pc.ascii_is_decimal(pc.utf8_slice_codeunits(seen, 0, 1))))
        marks = [word for word in seen.to_pylist() if self._is_mark(word, missing_label)]
        marked = pc.is_in(text, pa.array(marks, pa.string()))
        kept = column if pa.types.is_boolean(column.type) else text
        self.column = pc.if_else(marked, pa.scalar(None, kept.type), kept) if marks else kept
        return [
            f"{count(pc.equal(text, word)):,} rows whose {self.name!r} is {word!r} count as "
            "unlabeled. If that is a class, pass --missing-label ''."
            for word in marks
            if missing_label is None and word.lower() not in _PLAIN_MARKS
        ]

    def _is_mark(self, word: str, missing_label: str | None) -> bool:
        if missing_label is not None:
            numbers = columns.numeric_marks([word, missing_label])
            same = len(numbers) == 2 and numbers[0] == numbers[1]
            return same or label_key(word) in ("", label_key(missing_label))
        if word.lower() in (*_PLAIN_MARKS, "<null>"):
            return True
        return not self.nominal and (word.lower() in MISSING or word == "None")

    def values(self) -> NDArray[np.float64]:
        try:
            column = columns.cast(self.column, self.name, "number", 1, self.notation)
        except BadCell as bad:
            row, problem = bad.args
            if "--read missing" in problem or "labelled rows hold" in problem:
                problem = (
                    f"{str(self.column[row].as_py())[:60]!r} is not a number, as regression needs. "
                    "Correct it, or pass --missing-label if it marks unlabeled rows, or "
                    "--task classification."
                )
            raise self.error(row, problem) from None
        values = columns.to_numpy(column, "number").astype(np.float64)
        if np.isinf(values).any():
            raise self.error(int(np.isinf(values).argmax()), INFINITE)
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
    task, other = TASKS if whole and few else TASKS[::-1]
    held = f"{n:,} distinct {'whole numbers' if whole else 'values'}"
    return task, [
        f"{targets[0].name!r} holds {held}, so the task is {task}. If not, pass --task {other}."
    ]


def _head(target: Target) -> Target:
    """The target cut after its first 100,000 labels, which tell the task well enough."""
    labelled = np.flatnonzero(target.column.is_valid().to_numpy())[:100_000]
    end = labelled[-1] + 1 if len(labelled) else 0
    return Target(**vars(target) | {"column": target.column[:end]})


def read_classes(
    targets: Sequence[Target], exact: bool, known: Sequence[Any] = ()
) -> tuple[NDArray[Any], list[Any], list[str]]:
    """Each row's class or None, the classes, and notes. ``known`` classes keep their spelling."""
    encoded = [spell(t.column).combine_chunks().dictionary_encode() for t in targets]
    counts: list[Counter[str]] = []
    for column in encoded:
        times = np.bincount(column.indices.drop_null().to_numpy()).tolist()
        counts.append(Counter(dict(zip(column.dictionary.to_pylist(), times, strict=True))))
    key = str if exact else _class_key
    # A class is spelled as it most often is in the first file that has it.
    groups: dict[Any, list[str]] = {}
    for word in dict.fromkeys(word for file in counts for word, _ in file.most_common()):
        groups.setdefault(key(word), []).append(word)
    _refuse_quantity(targets[0], list(groups), sum(file.total() for file in counts))
    booleans = pa.types.is_boolean(targets[0].column.type)
    classes = dict(zip(groups, _typed(list(groups.values()), booleans, exact), strict=True))
    notes = [
        f"The labels {' and '.join(map(repr, words))} were merged as one class. "
        "To keep them apart, pass --read labels=exact."
        for words in groups.values()
        if any(len(file.keys() & words) > 1 for file in counts)
    ]
    notes += _near_twins([words[0] for words in groups.values()])
    earlier = {key(str(label)): label for label in known}
    seen = set(earlier) or {key(word) for word in counts[0]}
    if known:
        classes = {k: earlier.get(k, _like(words[0], known[0])) for k, words in groups.items()}
    parts = []
    for target, column, file in zip(targets, encoded, counts, strict=True):
        for word in file:
            if classes[key(word)] is None:
                row = first(pc.equal(column.dictionary_decode(), word))
                raise target.error(row, f"{word!r} is not like the classes, such as {known[0]!r}.")
            if seen and key(word) not in seen:
                notes.append(f"{target.source} brings a new class, {word!r} ({file[word]:,} rows).")
        seen |= {key(word) for word in file}
        labels = [classes[key(word)] for word in file]
        parts.append(_rows(labels, column.indices.fill_null(-1).to_numpy()))
    filled = [part for part in parts if len(part)] or parts
    if len({part.dtype for part in filled}) > 1:
        filled = [part.astype(object) for part in filled]
    return np.concatenate(filled), sorted(set(classes.values())), notes


def _refuse_quantity(target: Target, keys: list[Any], n_rows: int) -> None:
    """Fractions that seldom repeat were not meant as classes."""
    fractions = sum(bool(re.fullmatch(r"[-+]?\d*[.,]\d+", str(key))) for key in keys[:1000])
    if fractions > 10 and 3 * len(keys) > n_rows:
        raise InputError(
            f"{target.source}: {target.name!r} holds {len(keys):,} different numbers in "
            f"{n_rows:,} rows, which are no classes. Use --task regression, with a method for it."
        )


def _near_twins(words: list[str]) -> list[str]:
    """Notes on classes such as "cat" and "cat.", which are kept apart since "A" and "A-" are."""
    return [
        f"The labels {bare!r} and {word!r} count as separate classes. If not, correct the file."
        for word in words[:2000]
        if (bare := word.rstrip(".,;:")) != word and bare in words
    ]


def _class_key(word: str) -> Any:
    """Equal for 1, 1.0 and +1, and for words that differ only in case or spaces."""
    if whole := re.fullmatch(r"([+-]?\d{1,40})([.,]0{1,2}|\.0*)?", word):
        return int(whole[1])
    if re.fullmatch(r"[+-]?\d(\.\d+)?[eE][+-]?\d\d", word) and float(word).is_integer():
        return int(float(word))
    return label_key(word)


def _typed(groups: list[list[str]], booleans: bool, exact: bool) -> list[Any]:
    """Numbers and booleans, where writing them gives the same spelling, and otherwise text."""
    words = [group[0] for group in groups]
    if booleans and {word.lower() for word in words} <= {"true", "false"}:
        return [word.lower() == "true" for word in words]
    spellings = [word for group in groups for word in group]
    if all(re.fullmatch(r"-?(0|[1-9]\d{0,8})\.0", word) for word in spellings):
        return [float(word) for word in words]
    mixed = not exact and any("." not in word for word in spellings)
    if all(_INTEGER.fullmatch(word) and (mixed or "." not in word) for word in words):
        return [int(word.partition(".")[0]) for word in words]
    return words


def _like(word: str, example: Any) -> Any:
    """``word`` in the type of the known classes, or None if it cannot be."""
    if isinstance(example, str):
        return word
    number = _class_key(word)
    return type(example)(number) if isinstance(number, int) and type(example) is not bool else None


def _rows(labels: list[Any], codes: NDArray[Any]) -> NDArray[Any]:
    """``labels[codes]``, where code -1 is an unlabeled row."""
    if -1 in labels:
        labels = [ClassNumber(-1) if label == -1 else label for label in labels]
    elif labels and not isinstance(labels[0], str) and codes.min() >= 0:
        return np.array(labels)[codes]
    return np.array([*labels, None], object)[codes]
