"""Gaussian models of the classes: regularised discriminants, and the metrics that they imply."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Floats, Ints, Matrix
from raysl.core.stored import require_array, stored
from raysl.jit.products import Affine, laid_out
from raysl.learners.linear.predictors import Linear, affine
from raysl.learners.linear.projection import Projection
from raysl.learners.links import Link, require_link
from raysl.learners.matrices import as_numbers, dense, row_blocks

Metric = Literal["relevance", "discriminant"]


@dataclass(frozen=True, eq=False)
class Moments:
    """Priors, means and within-class covariance of the classes that occur in ``y``."""

    classes: Ints
    priors: Floats  # (classes,)
    means: Floats  # (classes, features)
    residuals: Floats  # (rows, features): row minus class mean, times sqrt(weight)
    within: Floats  # (features, features): pooled covariance, shrunk towards a sphere

    @staticmethod
    def of(X: Matrix, y: Ints, weights: Floats | None, shrinkage: float) -> Moments:
        X = np.asarray(X, np.float64)
        weights = np.ones(len(y)) if weights is None else weights
        classes, codes = np.unique(y, return_inverse=True)
        shares = (codes == np.arange(len(classes))[:, None]) * weights
        sizes = shares.sum(axis=1)
        means = shares @ X / sizes[:, None]
        residuals = (X - means[codes]) * np.sqrt(weights)[:, None]
        within = residuals.T @ residuals / sizes.sum()
        # Classes of one repeated row have no spread of their own to scale the sphere by.
        level = max(np.trace(within) / len(within), 1e-3 * means.var(axis=0).mean()) or 1.0
        within = (1 - shrinkage) * within + shrinkage * level * np.eye(len(within))
        return Moments(classes, sizes / sizes.sum(), means, residuals, within)


def learn_metric(kind: Metric, X: Matrix, y: Ints, weights: Floats | None = None) -> Projection:
    """Coordinates in which the classes lie further apart.

    "relevance" stretches each column by how well it separates them. "discriminant" whitens the
    classes, then shrinks the directions in which their means do not differ.
    """
    width = X.shape[1]
    moments = Moments.of(X, y, weights, max(0.1, width / (width + len(y))))
    gaps = moments.means - moments.priors @ moments.means
    between = (gaps.T * moments.priors) @ gaps
    if kind == "relevance":
        spread = np.diag(moments.within)
        axes = np.diag(np.sqrt(np.diag(between) / (spread * (spread + np.diag(between)))))
    else:
        whiten = np.linalg.inv(np.linalg.cholesky(moments.within))
        ratios, directions = np.linalg.eigh(whiten @ between @ whiten.T)
        stretch = np.sqrt(ratios.clip(0, 1) + min(0.1, 1 / width))
        axes = (directions * stretch).T @ whiten
    return Projection(axes, np.zeros(width))


@stored("quadratic")
@dataclass(frozen=True, eq=False)
class Quadratic:
    """A class's score is its ``bias`` minus the squared norm of an affine map of the row."""

    coef: Floats  # (classes, features, features)
    shift: Floats  # (classes, features)
    bias: Floats
    link: Link
    single: bool = False  # whether the maps are computed in float32

    def predict(self, X: Matrix) -> Floats:
        count, width = self.shift.shape
        X, scores = as_numbers(X, width), np.empty((X.shape[0], count))
        maps = self.coef.reshape(-1, width), self.shift.ravel()
        times: Any = (
            laid_out(self, lambda: Affine(*maps)) if self.single else lambda X: affine(X, *maps)
        )
        for block in row_blocks(len(scores), 16 * count * width):
            mapped = times(dense(X[block]))
            mapped = mapped.reshape(-1, count, width)
            scores[block] = self.bias - np.einsum("ijk,ijk->ij", mapped, mapped)
        return self.link(scores)

    def check(self) -> None:
        require_array(self.bias, "bias", np.float64, (require_link(self.link),))
        require_array(self.shift, "shift", np.float64, (len(self.bias), None))
        require_array(self.coef, "coef", np.float64, (*self.shift.shape, self.shift.shape[1]))


@dataclass(frozen=True)
class DiscriminantLearner:
    """LDA or, with ``pooling``, Friedman's regularised QDA, on dense rows.

    Each class's covariance then counts ``pooling`` rows a column of the pooled one. The log
    densities are divided by ``temperature``, since Gaussians are far too sure of real data.
    """

    pooling: float | None = None
    shrinkage: float = 0.02
    temperature: float = 3.0

    def fit(
        self,
        X: Matrix,
        y: NDArray[Any],
        *,
        n_classes: int,
        seed: int,
        weights: Floats | None = None,
        previous: Any = None,
    ) -> Linear | Quadratic:
        moments = Moments.of(X, y, weights, self.shrinkage)
        link, bias = Link("softmax", moments.classes, n_classes), np.log(moments.priors)
        if self.pooling is None:
            coef = np.ascontiguousarray(np.linalg.solve(moments.within, moments.means.T).T)
            bias -= (coef * moments.means).sum(axis=1) / 2
            return Linear(coef / self.temperature, bias / self.temperature, link)
        borrowed, total = self.pooling * X.shape[1], len(y) if weights is None else weights.sum()
        covariances = []
        for label, prior in zip(moments.classes, moments.priors, strict=True):
            residuals = moments.residuals[y == label]
            scatter = residuals.T @ residuals + borrowed * moments.within
            covariances.append(scatter / (prior * total + borrowed))
        roots = np.linalg.cholesky(np.array(covariances))
        bias -= np.log(np.einsum("cii->ci", roots)).sum(axis=1)
        coef = np.linalg.inv(roots) / np.sqrt(2 * self.temperature)
        shift = -np.einsum("cij,cj->ci", coef, moments.means)
        return Quadratic(coef, shift, bias / self.temperature, link)
