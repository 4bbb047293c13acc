"""Whether rows to predict are unlike the labeled rows: unseen, missing or far away."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from raysl.core.errors import RayslWarning
from raysl.core.rows import Floats, Matrix, evenly_spaced, is_sparse
from raysl.data.features.encoder import Encoder

KINDS = ("missing", "far from the labeled values", "of categories that the labeled rows lack")
MARGIN = 0.25  # margin above the share expected from the labeled rows
LOOKED_AT, FEWEST_ROWS, MOST_COLUMNS = 256, 10, 5


@dataclass(frozen=True, eq=False)
class Surprises:
    """`Encoder.odd_shares` as counts, which add up over blocks."""

    counts: Any = 0
    n_rows: int = 0

    @staticmethod
    def among(encoder: Encoder, X: Matrix, is_first: bool = True) -> Surprises:
        """Judged from a few of the preprocessed rows, if their columns were looked into."""
        if encoder.raw or encoder.layout.is_sparse:
            return Surprises()
        most = LOOKED_AT if is_first else LOOKED_AT // 4  # the samples of many blocks add up
        some = X[evenly_spaced(X.shape[0], most)][:, : encoder.n_structured]
        found = encoder.odd_shares(some.toarray() if is_sparse(some) else some)
        return Surprises(found * X.shape[0], X.shape[0])

    def __add__(self, other: Surprises) -> Surprises:
        return Surprises(self.counts + other.counts, self.n_rows + other.n_rows)

    def warn(self, encoder: Encoder, stacklevel: int = 1) -> None:
        if self.n_rows >= FEWEST_ROWS:
            for message in _messages(encoder, self.counts / self.n_rows, self.n_rows):
                warnings.warn(message, RayslWarning, stacklevel=stacklevel + 1)


def _messages(encoder: Encoder, found: Floats, n_rows: int) -> list[str]:
    excess = found - (0 if encoder.usual_shares is None else encoder.usual_shares)
    worst = np.argsort(-excess, axis=None, kind="stable")[:MOST_COLUMNS]
    kinds = (*KINDS[:2], f"missing, or {KINDS[2]}")
    return [
        f"In column {encoder.layout.column_names[column]!r}, {found[kind, column]:.0%} of the "
        f"values are {kinds[kind]}. Check its type and units: the predictions may be poor."
        for kind, column in zip(*np.unravel_index(worst, found.shape), strict=True)
        if excess[kind, column] > MARGIN + 1 / np.sqrt(n_rows)
    ]
