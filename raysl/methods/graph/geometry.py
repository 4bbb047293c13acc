"""The coordinates in which a graph measures distances. They are learned from the pool."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from raysl.core.method import Context, Derived
from raysl.core.rows import Ints, Matrix, is_sparse
from raysl.core.stored import require, require_array, stored
from raysl.core.strands import Strand
from raysl.data.features.encoder import Encoder
from raysl.learners.linear.projection import NormalScores, Projection
from raysl.learners.matrices import as_finite, as_numbers, dense
from raysl.learners.neighbors.clusters import Points

NAMES = ("plain", "ranks", "angles")
AXES, VARIANCE = (50, 128), 0.8  # as many axes as hold this share, within these bounds
FITTED_ROWS = 10_000
LONGEST = 1e6  # keeps squared distances within float32


@stored("geometry")
@dataclass(frozen=True, eq=False)
class Geometry:
    """The preprocessed rows ("plain"), their columns' "ranks", or their directions ("angles")."""

    name: str
    width: int
    ranks: NormalScores | None
    projection: Projection | None
    columns: Ints | None = None

    @staticmethod
    def of(name: str, X: Matrix, columns: Ints | None = None) -> Geometry:
        from scipy.special import ndtr

        X, ranks, projection = as_finite(X)[:: 1 + (X.shape[0] - 1) // FITTED_ROWS], None, None
        X = X if columns is None else _unless_sparse(X[:, columns])
        if name == "ranks":
            ranks = NormalScores.of(dense(X))
            ranks = replace(ranks, scores=ndtr(ranks.scores))  # uniform, so that no tail is long
            X = ranks(dense(X))
        if X.shape[1] > AXES[0]:
            projection = replace(_leading_axes(X), single=True)
        width = X.shape[1] if projection is None else len(projection.axes)
        return Geometry(name, width, ranks, projection, columns)

    def __call__(self, X: Matrix) -> Points:
        X = as_numbers(X if self.columns is None else X[:, self.columns])
        X = X if self.ranks is None else self.ranks(dense(X))
        X = as_finite(dense(X) if self.projection is None else self.projection(X))
        if self.name == "angles":
            X = X / (np.sqrt(np.square(X, dtype=np.float64).sum(axis=1, keepdims=True)) + 1e-30)
        return np.ascontiguousarray(X.clip(-LONGEST, LONGEST) + 0.0, np.float32)  # and no -0.0

    @property
    def key(self) -> str:
        chosen = "all" if self.columns is None else hash(tuple(self.columns.tolist()))
        return f"{self.name} of {chosen}"

    def derived(self) -> Derived:
        return Derived(self.key, self, 4 * self.width)

    def check(self) -> None:
        require(self.name in NAMES, "a known geometry")
        require(isinstance(self.ranks, NormalScores | None), "ranks")
        require(isinstance(self.projection, Projection | None), "a projection")
        if self.columns is not None:
            require_array(self.columns, "columns", np.int64, (None,), below=2**31)


def _unless_sparse(X: Matrix) -> Matrix:
    """Densify a sparse matrix that is mostly non-zero, such as an embedding next to words."""
    return dense(X) if is_sparse(X) and 2 * X.nnz > X.shape[0] * X.shape[1] else X


def of_pool(context: Context, name: str, columns: Ints | None = None) -> Geometry:
    return context.result(begin(context, name, columns))


def begin(context: Context, name: str, columns: Ints | None) -> Strand[Geometry]:
    key = "geometry", name, None if columns is None else columns.tobytes()
    fit = partial(Geometry.of, name, columns=columns)
    return context.begin(key, lambda: context.map(fit, [context.survey()])[0])


def _leading_axes(X: Matrix) -> Projection:
    projection = Projection.principal(X, AXES[1], 0)
    some = X[:: 1 + X.shape[0] // 2_000].astype(np.float64)
    squares = some.multiply(some) if is_sparse(some) else some * some
    total = squares.sum() / some.shape[0] - np.square(np.asarray(some.mean(axis=0))).sum()
    held = projection(some).var(axis=0).cumsum()
    return projection.first(max(AXES[0], int(np.searchsorted(held, VARIANCE * total)) + 1))


def suited(X: Matrix, shared: bool) -> tuple[str, ...]:
    """Geometries to try, most promising first. ``shared``: all columns have one scale."""
    return ("angles",) if is_sparse(X) or (shared and X.shape[1] >= 16) else ("plain", "ranks")


def likeliest(encoder: Encoder, X: Matrix) -> tuple[str, Ints | None]:
    """The geometry to use without validation, and the columns that it reads."""
    views = encoder.views()
    columns = next(
        (views[name] for name in ("embedding", "orientation", "words") if name in views), None
    )
    return suited(X, encoder.shared or bool(views))[0], columns
