"""Exact nearest neighbours, and the members built on them (thesis 9.2.4)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from raysl.core.errors import InputError
from raysl.core.members import Member
from raysl.core.rows import Floats, Ints, Matrix, is_sparse
from raysl.core.stored import require, require_array, stored
from raysl.jit.compile import frozen, kernel
from raysl.learners.matrices import (
    as_finite,
    as_numbers,
    dense,
    require_classes,
    require_count,
    require_finite,
    require_points,
    resample,
    row_blocks,
    sparse_products,
    with_columns,
)
from raysl.learners.neighbors.lists import Lists
from raysl.learners.neighbors.screen import screen
from raysl.learners.neighbors.search import by_minkowski, closest

SHARED_BYTES = 2**22  # smaller matrices are copied per member, which makes prediction faster
EPSILON = 1e-6  # keeps the weight of a duplicate row finite (Eq. 9.3)


def _nearest_squares(
    train: Any, X: Matrix, k: int, p: float = 2.0, columns: Ints | None = None
) -> tuple[Ints, Floats]:
    X, columns = with_columns(X, columns, train.shape[1])
    shape = X.shape[0], min(k, train.shape[0])
    indices, squares = np.empty(shape, np.int64), np.empty(shape)
    if not indices.size:
        return indices, squares
    if p in range(1, 9) and not (is_sparse(train) or is_sparse(X)):
        dtype = np.result_type(train.dtype, X.dtype) if p == 2 else np.float64
        train, X = frozen(train, dtype), frozen(X, dtype)
        pays = len(train) >= 64 and len(columns) >= 8 and train.size >= 3000
        if k == 1 and dtype == np.float32 and pays:
            screen(train, X, columns, indices, squares)
            close = np.flatnonzero(indices < 0)
            indices[close], squares[close] = closest(train, frozen(X[close]), columns)
        elif p != 2:
            by_minkowski(train, X, columns, int(p), indices, squares)
            squares **= 2 / p
        elif k == 1:
            indices[:], squares[:] = closest(train, X, columns)
        else:
            whole = np.array_equal(columns, np.arange(X.shape[1]))
            indices[:], squares[:] = Lists.of(train).nearest(
                X if whole else X[:, columns], shape[1]
            )
    else:
        for block in row_blocks(shape[0], train.shape[0] + (p != 2) * train.shape[1]):
            every = _all_squares(train, X[block][:, columns], p)
            order = every.argmin(axis=1)[:, None] if k == 1 else every.argsort(kind="stable")
            indices[block] = order[:, :k]
            squares[block] = np.take_along_axis(every, indices[block], axis=1)
    require_finite(squares)
    return indices, squares


def _all_squares(train: Any, X: Any, p: float) -> Floats:
    if p == 2:
        return sparse_products(X, train, distances=True)
    from scipy.spatial.distance import cdist

    return cdist(dense(X), dense(train), "minkowski", p=p) ** 2


def nearest(train: Matrix, X: Matrix, k: int, p: float = 2.0) -> tuple[Ints, Floats]:
    """The ``k`` rows of ``train`` (or all, if fewer) nearest to each row of ``X``.

    Returns their indices and Minkowski distances, nearest first, ties to the lower index.
    Euclidean distances are summed in float32 when both sides are dense float32.
    """
    indices, squares = _nearest_squares(as_numbers(train), X, k, p)
    return indices, np.sqrt(squares)


@stored("neighbors")
@dataclass(frozen=True, eq=False)
class Neighbors:
    """``weighting`` is ``laplace`` (Eq. 9.6), or scikit-learn's ``uniform`` or ``distance``."""

    train: Any  # (rows, features)
    y: NDArray[Any]  # (rows,)
    n_classes: int
    k: int = 1
    weighting: str = "laplace"
    p: float = 2.0
    columns: Ints | None = None  # the columns to use, where members share ``train``

    def rows(self, start: int = 0) -> Any:
        rows = self.train[start:] if start else self.train
        return rows if self.columns is None else rows.take(self.columns, axis=1)

    def predict(self, X: Matrix) -> Floats:
        return self.predict_columns(X, None)

    def predict_columns(self, X: Matrix, columns: Ints | None) -> Floats:
        return self._vote(*_nearest_squares(self.rows(), X, self.k, self.p, columns))

    def predict_since(self, X: Matrix, memo: Floats) -> tuple[Floats, Floats]:
        """`predict` that compares each row only with the training rows that are new to it.

        A row of ``memo`` holds the number of training rows compared so far, the nearest of
        them and its squared distance; zeros for a row never seen. It stays valid while training
        rows are only appended. Only the Euclidean 1-NN uses it.
        """
        if self.k > 1 or self.p != 2:
            return self.predict(X), memo
        X, memo, total = as_numbers(X), np.array(memo, np.float64), len(self.y)
        for seen in np.unique(memo[:, 0]):
            if seen == total:
                continue
            rows = np.flatnonzero(memo[:, 0] == seen)
            start = int(seen) if 0 < seen < total else 0
            part = X if len(rows) == len(memo) else X[rows]
            index, square = _nearest_squares(self.rows(start), part, 1)
            closer = (square[:, 0] < memo[rows, 2]) | (start == 0)
            memo[rows[closer], 1] = index[closer, 0] + start
            memo[rows[closer], 2] = square[closer, 0]
        memo[:, 0] = total
        return self._vote(memo[:, 1:2].astype(np.int64), memo[:, 2:]), memo

    def _vote(self, indices: Ints, squares: Floats) -> Floats:
        if self.weighting == "laplace":
            weights = 1 / (np.sqrt(squares) + EPSILON)
        elif self.weighting == "distance":
            exact = squares == 0
            with np.errstate(divide="ignore"):
                weights = np.where(exact[:, :1], exact, 1 / np.sqrt(squares))
        else:
            weights = np.ones_like(squares)
        if not self.n_classes:
            return (weights * self.y[indices]).sum(axis=1) / weights.sum(axis=1)
        prior = 1 / len(self.y) if self.weighting == "laplace" else 0.0
        shares = np.empty((len(indices), self.n_classes))
        _share_out(frozen(self.y[indices], np.int64), frozen(weights), prior, shares)
        return shares

    def check(self) -> None:
        require_points(self.train, "the neighbours")
        require_classes(self.n_classes)
        require_count(self.k, "k", 1)
        if self.columns is not None:
            require(not is_sparse(self.train), "shared rows to be dense")
            require_array(self.columns, "columns", np.integer, (None,), below=self.train.shape[1])
        require_count(self.train.shape[0], "the number of neighbours", 1)
        dtype = np.integer if self.n_classes else np.floating
        require_array(self.y, "y", dtype, self.train.shape[:1], below=self.n_classes or None)
        require(self.weighting in ("laplace", "uniform", "distance"), "a known weighting")
        require(isinstance(self.p, int | float) and self.p > 0, "a positive Minkowski order")


def sharing_rows(members: list[Member], X: Matrix) -> list[Member]:
    """``members``, which were all fitted on ``X``, with its rows stored once between them."""

    def is_copy(member: Member) -> bool:
        model = member.predictor
        if type(model) is not Neighbors or member.columns is None or model.train.dtype != X.dtype:
            return False
        return np.array_equal(
            model.train, X.take(member.columns, axis=1)
        )  # a learner may drop rows

    if not isinstance(X, np.ndarray) or X.nbytes < SHARED_BYTES:
        return members
    copies: dict[int, Any] = {at: member for at, member in enumerate(members) if is_copy(member)}
    if sum(len(member.columns) for member in copies.values()) <= X.shape[1]:
        return members
    for at, member in copies.items():
        copies[at] = Member(
            replace(member.predictor, train=X, columns=member.columns), member.columns
        )
    return [copies.get(at, member) for at, member in enumerate(members)]


@kernel()
def _share_out(labels: Any, weights: Any, prior: float, shares: Any) -> None:
    for row in range(len(labels)):
        total = prior * shares.shape[1]
        for j in range(labels.shape[1]):
            total += weights[row, j]
        scale = 1 / total
        for label in range(shares.shape[1]):
            shares[row, label] = prior * scale
        for j in range(labels.shape[1]):
            shares[row, labels[row, j]] += weights[row, j] * scale


@dataclass(frozen=True)
class NeighborsLearner:
    """By default neighbours count by inverse distance, with Laplace's correction for classes."""

    k: int = 1
    weighting: str = "laplace"
    p: float = 2.0
    storable: ClassVar[bool] = True
    takes_weights: ClassVar[bool] = False  # weights are applied by resampling

    def __post_init__(self) -> None:
        if self.k < 1:
            raise InputError(f"The number of neighbours must be at least 1, not {self.k}.")

    def fit(
        self,
        X: Matrix,
        y: NDArray[Any],
        *,
        n_classes: int,
        seed: int,
        weights: Floats | None = None,
        previous: Any = None,
    ) -> Neighbors:
        X = as_finite(X)
        if weights is not None:
            X, y = resample(X, y, weights, seed)
        y = np.asarray(y, np.int64 if n_classes else np.float64)
        return Neighbors(X, y, n_classes, self.k, self.weighting, float(self.p))
