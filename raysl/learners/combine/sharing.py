"""Members that begin with the same change of coordinates compute it once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from raysl.core.members import Predictor
from raysl.core.rows import Floats, Matrix
from raysl.learners.linear.projection import Transformed


def outputs_of(members: Sequence[Predictor], X: Matrix) -> Iterator[Floats]:
    """Each member's output, (rows, classes) or (rows,), computing equal transforms once."""
    done: list[tuple[Any, Matrix, Matrix]] = []  # a transform, its input and its output

    def apply(transform: Any, rows: Matrix) -> Matrix:
        for other, given, result in done:
            if given is rows and _equal(other, transform):
                return result
        done.append((transform, rows, transform(rows)))
        return done[-1][2]

    def output(member: Any, rows: Matrix) -> Floats:
        if isinstance(member, Transformed):
            return output(member.predictor, apply(member.transform, rows))
        if hasattr(member, "adjusted"):  # it only changes its predictor's output
            return member.adjusted(output(member.predictor, rows))
        return member.predict(rows)

    return (output(member, X) for member in members)


def _equal(a: Any, b: Any) -> bool:
    """Compare by value, since tasks and model files return separate copies of a transform."""
    if a is b or type(a) is not type(b):
        return a is b
    if is_dataclass(a):
        return all(_equal(getattr(a, field.name), getattr(b, field.name)) for field in fields(a))
    return (
        np.array_equal(a, b) if isinstance(a, np.ndarray) else isinstance(a, str | int) and a == b
    )
