"""Adapts a user's oracle (row positions to labels) to the engine (pool ids to codes)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.errors import InputError
from raysl.core.limits import check_limit
from raysl.core.rows import Ints
from raysl.data.labels.classes import typed_like
from raysl.methods.setup.training import Training
from raysl.schema.cells import MISSING
from raysl.schema.inputs import is_blank
from raysl.schema.labels import class_key


def is_skipped(answer: Any) -> bool:
    return is_blank(answer) or str(answer).strip().lower() in (*MISSING, "unlabeled")


@dataclass(frozen=True, eq=False)
class Oracle:
    """Accepts the same answers as a query file: new classes, other spellings and blanks."""

    ask: Callable[[Ints], Any]
    data: Training

    def __post_init__(self) -> None:
        if 0 < len(self.data.marked) < self.data.pool.n_rows:
            raise InputError(
                "An oracle is asked by row position, so give the unlabeled rows either in X or "
                "as `unlabeled`, not in both."
            )

    def __call__(self, ids: Ints, found: tuple[Any, ...]) -> tuple[NDArray[Any], tuple[Any, ...]]:
        """See `raysl.core.method.Context.ask`."""
        answers = answers_of(self.ask, self.data.origin(ids)[1])
        if self.data.classes is None:
            return values_of(answers), found
        classes = [*self.data.classes.tolist(), *found]
        codes = np.array([class_code(answer, classes) for answer in answers], np.int64)
        check_limit("classes", len(classes))
        return codes, tuple(classes[self.data.n_classes :])


def answers_of(ask: Callable[[Ints], Any], rows: Ints) -> list[Any]:
    answers: list[Any] = np.asarray(ask(rows), dtype=object).ravel().tolist()
    if len(answers) != len(rows):
        raise InputError(f"The oracle gave {len(answers)} labels for {len(rows)} rows.")
    return answers


def values_of(answers: list[Any]) -> NDArray[Any]:
    try:
        values = np.array([np.nan if is_skipped(one) else one for one in answers], np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The oracle of a regression must give numbers: {error}.") from None
    if np.isinf(values).any():
        raise InputError("The oracle gave an infinite value.")
    return values


def class_code(answer: Any, classes: list[Any]) -> int:
    """A new class is appended to ``classes``."""
    if not is_blank(answer) and answer in classes:
        return classes.index(answer)
    word = str(answer).strip()
    if is_skipped(answer) or word == "-1":
        return -1
    keys = [class_key(str(name)) for name in classes]
    if class_key(word) in keys:
        return keys.index(class_key(word))
    if (label := typed_like(word, classes[0]) if classes else answer) is None:
        raise InputError(f"The oracle gave {answer!r}, unlike the classes, such as {classes[0]!r}.")
    classes.append(label)
    return len(classes) - 1
