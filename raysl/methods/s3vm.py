"""A linear semi-supervised SVM (thesis 5.5), whose gradient is a sum over the whole pool."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from raysl.core import sums
from raysl.core.method import Context, Step
from raysl.core.pool import Pool
from raysl.core.rows import Floats, Rows
from raysl.learners.linear.predictors import Linear, affine
from raysl.learners.links import MARGIN_SLOPE, Link
from raysl.methods.base import checks
from raysl.methods.base.estimator import CommitteeClassifier
from raysl.methods.base.parameters import parameters
from raysl.methods.committees.rounds import require_numbers, whole_pool_size
from raysl.methods.committees.samples import SHOWN_ROWS, labeled_by
from raysl.methods.setup.training import Training

VALUE_BITS, SLACK_BITS = 14, 16
PASSES = 15  # about, in a round


def _column_sums(rows: Rows) -> tuple[Any, int]:
    return sums.products(sums.fixed(rows.X, VALUE_BITS), np.ones((len(rows), 1))), len(rows)


def _pool_terms(coef: Floats, bias: Floats, rows: Rows) -> tuple[Any, ...]:
    """The summed loss of the rows as their likeliest classes, and what its gradient needs."""
    scores = affine(rows.X, coef, bias)
    # Use the argmax class: with independent signs, every SVM could reject the same row.
    signs = np.sign(scores) if len(coef) == 1 else 2 * np.eye(len(coef))[scores.argmax(axis=1)] - 1
    slack = (1 - signs * scores).clip(0)
    pull = sums.fixed(slack * signs, SLACK_BITS)
    loss = sums.fixed(slack**2, 24).astype(np.int64).sum()
    whole = sums.fixed(rows.X, VALUE_BITS)
    return loss, sums.products(whole, pull), pull.astype(np.int64).sum(axis=0)


@dataclass(frozen=True)
class S3VM:
    """One SVM per class, or one for two. The pool's weight doubles each round to pool_weight."""

    max_iter: int
    C: float
    pool_weight: float
    pool_size: int

    def start(self, context: Context) -> Linear:
        signs, width = self._signs(context), context.X.shape[1]

        def objective(coef_and_bias: Floats) -> tuple[float, Floats]:
            value, by_coef, by_bias = self._labeled_terms(
                context, coef_and_bias[:, :-1], coef_and_bias[:, -1]
            )
            return value, np.column_stack([by_coef, by_bias])

        coef_and_bias = _minimised(objective, np.zeros((signs.shape[1], width + 1)), 200)[0]
        return self._linear(context, coef_and_bias[:, :-1], coef_and_bias[:, -1])

    def step(self, state: Linear, context: Context) -> Step[Linear]:
        shown, pool = context.at(0).draw(SHOWN_ROWS, "shown"), context.limited(self.pool_size)
        if not len(shown):
            return Step(state, stop="pool_exhausted", idle=True)
        if "mean" not in context.scratch:
            context.scratch["mean"] = pool.sum(_column_sums)
        totals, count = context.scratch["mean"]
        mean = totals[:, 0] / 2.0**VALUE_BITS / count
        level = (state.coef @ mean + state.bias) / MARGIN_SLOPE
        weight = self.pool_weight * self.C * len(context.y) / count
        weight /= 2.0 ** (self.max_iter - context.round)

        def objective(coef: Floats) -> tuple[float, Floats]:
            # This bias holds the pool's mean score where the labels alone put it. The labels' mean
            # sign is above -1, which would squeeze a rare class's machine into its own margin.
            bias = level - coef @ mean
            value, by_coef, by_bias = self._labeled_terms(context, coef, bias)
            terms: Any = pool.sum(partial(_pool_terms, coef, bias))
            by_coef -= 2 * weight * terms[1].T / 2.0 ** (VALUE_BITS + SLACK_BITS)
            by_bias -= 2 * weight * terms[2] / 2.0**SLACK_BITS
            return value + weight * terms[0] / 2.0**24, by_coef - np.outer(by_bias, mean)

        coef, value = _minimised(objective, state.coef / MARGIN_SLOPE, PASSES)
        model = self._linear(context, coef, level - coef @ mean)
        record = {"objective": value, "pool_rows_used": int(count)}
        return Step(model, labeled_by(model, shown, context), True, record)

    def model(self, state: Linear) -> Linear:
        return state

    def _signs(self, context: Context) -> Floats:
        signs = 2.0 * np.eye(context.n_classes)[context.y] - 1
        return signs[:, 1:] if context.n_classes == 2 else signs

    def _labeled_terms(self, context: Context, coef: Floats, bias: Floats) -> tuple[Any, ...]:
        signs = self._signs(context)
        slack = (1 - signs * affine(context.X, coef, bias)).clip(0)
        pull = -2 * self.C * slack * signs
        value = np.square(coef).sum() / 2 + self.C * np.square(slack).sum()
        return value, coef + (context.X.T @ pull).T, pull.sum(axis=0)

    def _linear(self, context: Context, coef: Floats, bias: Floats) -> Linear:
        link = Link("sigmoid", np.arange(context.n_classes), context.n_classes)
        return Linear(np.ascontiguousarray(MARGIN_SLOPE * coef), MARGIN_SLOPE * bias, link)


def _minimised(objective: Any, start: Floats, calls: int) -> tuple[Floats, float]:
    from scipy.optimize import minimize

    def flat(values: Floats) -> tuple[float, Floats]:
        value, gradient = objective(values.reshape(start.shape))
        return value, gradient.ravel()

    found = minimize(flat, start.ravel(), jac=True, method="L-BFGS-B", options={"maxfun": calls})
    return found.x.reshape(start.shape), float(found.fun)


@parameters
class S3VMClassifier(CommitteeClassifier):
    """A linear SVM whose margin is also kept clear of the pool's rows.

    Section 5.5 of M. F. Abdel Hady, *Semi-Supervised Learning with Committees*, 2010, with squared
    hinges. It suits classes with a gap between them, in the shares that the labels have.

    Parameters
    ----------
    C : float, default=0.1
        The weight of a labeled row's loss, against the size of the coefficients.
    pool_weight : float, default=1.0
        What the whole pool finally weighs, as a multiple of all labeled rows.
    max_iter : int, default=6
        Rounds, of about 15 passes each. The pool's weight doubles from one to the next.
    pool_size : int or "all", default="all"
        A number limits the work to a uniform sample, which is held in memory.
    preprocess, missing_label, backend, random_state, verbose
        As in `CoBCClassifier`, whose ``history_`` and ``pseudo_labels_`` it also has.
    """

    _name = "s3vm"
    _space: ClassVar[dict[str, Any]] = {
        "C": {"low": 0.001, "high": 10.0, "log": True},
        "pool_weight": {"low": 0.1, "high": 10.0, "log": True},
    }
    _small: ClassVar[dict[str, Any]] = {"max_iter": 2}

    _: KW_ONLY
    C: float = 0.1
    pool_weight: float = 1.0
    max_iter: int = 6
    pool_size: int | str = "all"

    def _learns_from(self, pool: Pool) -> bool:
        return self.max_iter != 0

    def _method(self, data: Training) -> S3VM:
        require_numbers(data, "s3vm")
        return S3VM(
            checks.whole("max_iter", self.max_iter, 0),
            checks.positive("C", self.C),
            checks.number("pool_weight", self.pool_weight),
            whole_pool_size(self.pool_size, data),
        )

    def _seconds(self, method: Any, data: Training) -> float:
        return 1e-6 * PASSES * method.max_iter * method.pool_size
