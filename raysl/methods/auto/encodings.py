"""The two encodings of a row: scaled on the labeled rows, or scaled on the pool.

Supervised candidates use only the first, so their blend equals the model fitted without a pool,
whatever the pool contains.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from raysl.core.members import Predictor
from raysl.core.rows import Matrix, is_sparse
from raysl.data.features.encoder import Encoder
from raysl.learners.linear.projection import Transformed
from raysl.learners.matrices import as_finite
from raysl.methods.auto import media
from raysl.methods.auto.inputs import Bounded, Span
from raysl.methods.setup.training import Training

Side = bool | None  # whether a predictor reads the pool's scales, or None if it reads both


@dataclass(frozen=True, eq=False)
class View:
    """The input of a group of candidates: one encoder's output, after ``transforms``."""

    on_pool_scales: bool
    transforms: tuple[Any, ...]

    def __call__(self, X: Matrix) -> Matrix:
        for transform in self.transforms:
            X = transform(X)
        return as_finite(X)

    def then(self, transform: Any) -> View:
        return replace(self, transforms=(*self.transforms, transform)) if transform else self

    def around(self, predictor: Predictor) -> Predictor:
        for transform in reversed(self.transforms):
            predictor = Transformed(transform, predictor)
        return predictor


@dataclass(frozen=True, eq=False)
class Encodings:
    """The two encoders and their labeled rows. Equal unless preprocessing used the pool."""

    labeled: Encoder
    labeled_X: Matrix
    pooled: Encoder
    pooled_X: Matrix
    n_classes: int

    @staticmethod
    def of(data: Training) -> Encodings:
        if data.survey is None or data.encoder.raw:
            return Encodings(data.encoder, data.X, data.encoder, data.X, data.n_classes)
        labeled = data.labeled
        return Encodings(labeled.encoder, labeled.X, data.encoder, data.X, data.n_classes)

    @cached_property
    def bounded(self) -> View:
        """Every column, on the labels' scales."""
        return View(False, ()).then(Bounded.of(self.labeled_X, self.labeled, self.n_classes))

    @cached_property
    def for_labels(self) -> View:
        return self.bounded.then(media.main_view(self.labeled.views()))

    @cached_property
    def for_sample(self) -> View:
        """Input of the pool-sample candidates. Only text, images and columns of one unit use the
        pool's scales: with heavy tails, those would flatten differences between labeled rows."""
        views = self.pooled.views()
        if self.pooled is self.labeled or not (views or self.pooled.shared):
            return self.for_labels
        return View(True, ()).then(media.main_view(views))

    def encoder(self, view: View) -> Encoder:
        return self.pooled if view.on_pool_scales else self.labeled

    def rows(self, view: View) -> Matrix:
        """The labeled rows."""
        return view(self.pooled_X if view.on_pool_scales else self.labeled_X)

    @staticmethod
    def side_of(on_pool_scales: Sequence[Side]) -> Side:
        """What a blend of such candidates reads."""
        return on_pool_scales[0] if len({*on_pool_scales}) == 1 else None

    def encoder_for(self, on_pool_scales: Sequence[Side]) -> Encoder:
        """The smallest encoder that serves all candidates of a blend."""
        if (side := self.side_of(on_pool_scales)) is False or self.pooled is self.labeled:
            return self.labeled
        return self.pooled if side else self._both

    def placed(
        self, predictors: Sequence[Predictor], on_pool_scales: Sequence[Side]
    ) -> tuple[Predictor, ...]:
        """Wrap ``predictors`` so that each reads its columns of `encoder_for`'s output."""
        if not (both := self.encoder_for(on_pool_scales)).labels_only:
            return tuple(predictors)
        spans = {
            True: Span(0, self.pooled.n_outputs, not is_sparse(self.pooled_X)),
            False: Span(self.pooled.n_outputs, both.n_outputs, not is_sparse(self.labeled_X)),
        }
        pairs = zip(predictors, on_pool_scales, strict=True)
        return tuple(p if side is None else Transformed(spans[side], p) for p, side in pairs)

    @cached_property
    def _both(self) -> Encoder:
        return replace(self.pooled, labels_only=self.labeled)
