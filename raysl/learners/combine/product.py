"""A product of classifiers' probabilities, each raised to its own power."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raysl.core.members import Predictor
from raysl.core.rows import Floats, Ints, Matrix
from raysl.core.stored import require, require_array, stored
from raysl.jit.probabilities import softmax

FLOOR = 0.02  # spread over the classes, so that no member can rule one out


def evidence(probabilities: Floats, known: Floats) -> Floats:
    """Logarithms, (rows, classes). A member is neutral on a class that is 0 in ``known``."""
    return known * np.log(FLOOR + probabilities * known.sum())


@stored("product")
@dataclass(frozen=True, eq=False)
class Product:
    members: tuple[Predictor, ...]
    powers: Floats  # (members,)
    known: Floats  # (members, classes): 1 for the classes that a member has learned

    def predict(self, X: Matrix) -> Floats:
        parts = zip(self.members, self.powers, self.known, strict=True)
        each = [power * evidence(member.predict(X), known) for member, power, known in parts]
        return softmax(np.sum(each, axis=0))

    def dissent(self, X: Matrix, classes: Ints) -> Floats:
        """For each row, the share of the power whose members favour another class."""
        votes = [member.predict(X).argmax(axis=1) for member in self.members]
        differs = (np.array(votes) != classes) * self.known[:, classes]
        return np.asarray(self.powers @ differs / self.powers.sum())

    def check(self) -> None:
        is_whole = bool(self.members) and all(hasattr(m, "predict") for m in self.members)
        require(is_whole, "a product to hold predictors")
        require_array(self.powers, "powers", np.float64, (len(self.members),))
        require_array(self.known, "known", np.float64, (len(self.members), None))
