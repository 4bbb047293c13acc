"""EM as a candidate. Actors hold a small pool, and all folds share each pass over a large one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import product
from typing import Any

from raysl.core import sums
from raysl.core.method import Context
from raysl.core.rows import Ints, Matrix, Rows, count_bytes
from raysl.learners.linear.projection import Transformed
from raysl.methods.auto.candidates.base import Split
from raysl.methods.em.densities import Gaussians, Mixture
from raysl.methods.em.estimators import for_weighted_words
from raysl.methods.em.method import EM, Labeled, expectations, expected, sufficient
from raysl.methods.graph import geometry

WORD_ROUNDS, GAUSSIAN_ROUNDS = 10, 4
POOL_TO_LABELS_WEIGHT = 10  # in a Gaussian mixture
HELD_BYTES = 2**25  # of encoded rows; their statistics take several times as much


@dataclass(frozen=True, eq=False)
class ByEM:
    """Multinomial on words, or else Gaussian in a graph's geometry."""

    geometry: str | None
    columns: Ints | None = None
    # Factors on the usual settings.
    pool_weight: float = 1.0
    smoothing: float = 1.0
    sharpness: float = 1.0

    def usual(self, context: Context, sample: Matrix) -> EM:
        if self.geometry is None:
            return for_weighted_words(context.survey(), WORD_ROUNDS, self.columns)
        weight = min(1.0, POOL_TO_LABELS_WEIGHT * len(context.y) / context.pool_rows)
        return EM(GAUSSIAN_ROUNDS, Gaussians.of(sample, 5.0), pool_weight=weight, balance=True)

    def varied(self, usual: EM) -> EM:
        return replace(
            usual,
            density=replace(usual.density, alpha=usual.density.alpha * self.smoothing),
            pool_weight=(usual.pool_weight or 1.0) * self.pool_weight,
            sharpness=usual.sharpness * self.sharpness,
        )


@dataclass(frozen=True, eq=False)
class _Held:
    """The labeled rows, a sample and perhaps the whole pool, in EM's geometry."""

    X: Matrix
    y: Ints
    n_classes: int
    usual: EM
    sample: Matrix
    blocks: list[Matrix] | None

    @cached_property
    def of_sample(self) -> Matrix:
        return self.usual.density(self.sample)

    @cached_property
    def of_blocks(self) -> list[tuple[Any, Any]]:
        return [sufficient(self.usual.density, block) for block in self.blocks or ()]

    def labeled(self, split: Split) -> Labeled:
        return self.usual.density(self.X[split[0]]), self.y[split[0]]

    def result(self, model: Mixture, split: Split) -> Any:
        return model if split[1] is None else model.predict(self.X[split[1]])


def _run(held: _Held, task: tuple[EM, Split]) -> Any:
    method, split = task
    model = method.first(labeled := held.labeled(split), held.n_classes)
    for _ in range(method.max_iter):
        totals = reduce(sums.add, (expected([model], *block) for block in held.of_blocks))
        model = method.improved(model, labeled, totals[0], held.of_sample)
    return held.result(model, split)


def _improve(held: _Held, task: tuple[EM, Split, Mixture, Any]) -> Mixture:
    method, split, model, totals = task
    return method.improved(model, held.labeled(split), totals, held.of_sample)


def _values(rows: Rows) -> Matrix:
    return rows.X


def validate_by_em(
    context: Context, candidates: Sequence[ByEM], splits: Sequence[Split]
) -> list[list[Any]]:
    """As `OnGraph.validate`, for candidates of one geometry."""
    first, placed = candidates[0], None
    if first.geometry is not None:
        placed = geometry.of_pool(context, first.geometry, first.columns)
    derived = placed.derived() if placed else None

    def hold() -> _Held:
        X, sample, blocks = context.X, context.survey()[::4], None
        X, sample = (placed(X), placed(sample)) if placed else (X, sample)
        if context.pool_rows * count_bytes(sample) // sample.shape[0] <= HELD_BYTES:
            blocks = context.gather(_values, derived, include_barred=False)
        return _Held(X, context.y, context.n_classes, first.usual(context, sample), sample, blocks)

    key = "EM", first.geometry, context.pool_rows, first.columns is None or first.columns.tobytes()
    held = context.result(context.begin(key, hold))
    fits = list(product([each.varied(held.usual) for each in candidates], splits))
    if held.blocks is not None:
        found = context.train(_run, held, fits)
    else:
        models = [method.first(held.labeled(split), held.n_classes) for method, split in fits]
        for _ in range(fits[0][0].max_iter):
            steps = zip(fits, models, expectations(context, models, derived), strict=True)
            models = context.train(_improve, held, [(*fit, now, of) for fit, now, of in steps])
        found = [held.result(model, split) for model, (_, split) in zip(models, fits, strict=True)]
    found = [Transformed(placed, r) if placed and isinstance(r, Mixture) else r for r in found]
    return [found[at : at + len(splits)] for at in range(0, len(found), len(splits))]
