"""Linear members that are accurate on the labels and disagree on the pool (Zhou's talk, 2009).

Each class against the rest minimises, over all members at once,

    |W|^2 / 2 + C * squared hinge losses + C2 * sum over pairs of members of mean(f_p * f_q),

where the talk's f is the sign of a member's score. Here it is tanh, which has a gradient.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from raysl.core.method import Context, Step
from raysl.core.rows import Floats, stack_rows
from raysl.learners.combine.committee import Committee
from raysl.learners.linear.predictors import Linear
from raysl.learners.links import Link
from raysl.learners.matrices import as_finite
from raysl.methods.committees.samples import fixed_sample, unchanged

START_STEPS, ROUND_STEPS = 100, 20  # of L-BFGS
TOLERANCE = 1e-4  # the relative fall of the loss in a round


@dataclass(frozen=True, eq=False)
class Loss:
    X: Any  # the labeled rows, then any others on which diversity counts
    C: float
    C2: float

    def __call__(self, flat: Floats, signs: Floats) -> tuple[float, Floats]:
        """The value and gradient. ``flat`` has a column a member, with the biases last."""
        W = flat.reshape(self.X.shape[1] + 1, -1)
        scores = self.X @ W[:-1] + W[-1]
        short = np.maximum(1 - signs[:, None] * scores[: len(signs)], 0)
        f = np.tanh(scores)
        others, share = f.sum(axis=1, keepdims=True) - f, self.C2 / len(f)
        value = flat @ flat / 2 + self.C * (short**2).sum() + share * (f * others).sum() / 2
        slopes = share * others * (1 - f * f)
        slopes[: len(signs)] -= 2 * self.C * signs[:, None] * short
        return float(value), flat + np.vstack([self.X.T @ slopes, slopes.sum(axis=0)]).ravel()


def _descend(loss: Loss, steps: int, task: tuple[Floats, Floats]) -> tuple[Floats, float, float]:
    """The new weights, and the loss before and after."""
    from scipy.optimize import minimize

    W, signs = task
    found = minimize(loss, W.ravel(), (signs,), "L-BFGS-B", jac=True, options={"maxiter": steps})
    return found.x.reshape(W.shape), loss(W.ravel(), signs)[0], float(found.fun)


@dataclass(frozen=True)
class DiverseLinear:
    """The state is the weights, (problems, features + 1, members); two classes are one problem."""

    n_estimators: int
    max_iter: int
    pool_size: int
    C: float
    diversity: float

    def start(self, context: Context) -> Floats:
        """The talk's LCD, with diversity on the labeled rows. Members must start apart."""
        X = as_finite(context.X)
        problems = 1 if context.n_classes == 2 else context.n_classes
        W = context.rng("start").normal(size=(problems, X.shape[1] + 1, self.n_estimators))
        return self._descend(context, X, W / np.sqrt(X.shape[1] + 1), START_STEPS)[0]

    def step(self, state: Floats, context: Context) -> Step[Floats]:
        rows = fixed_sample(context, self.pool_size)
        if not len(rows):
            return unchanged(state, context)
        X = as_finite(stack_rows([context.X, rows.X]))
        W, before, after = self._descend(context, X, state, ROUND_STEPS)
        stop = "converged" if before - after <= TOLERANCE * abs(before) else None
        return Step(W, record={"loss": after}, stop=stop)

    def model(self, state: Floats) -> Committee:
        n_classes = max(len(state), 2)
        link = Link("sigmoid", np.arange(n_classes), n_classes)
        members = 2 * np.moveaxis(state, 2, 0)  # the sigmoid of twice a score is its tanh, rescaled
        return Committee(tuple(Linear(W[:, :-1].copy(), W[:, -1].copy(), link) for W in members))

    def _descend(
        self, context: Context, X: Any, W: Floats, steps: int
    ) -> tuple[Floats, float, float]:
        # Scaled so that `diversity` weighs a member's mean agreement against its mean hinge loss.
        C2 = self.diversity * self.C * len(context.y) * 2 / max(self.n_estimators - 1, 1)
        classes = range(context.n_classes - len(W), context.n_classes)
        signs = (np.where(context.y == label, 1.0, -1.0) for label in classes)
        task = partial(_descend, Loss(X.astype(np.float64), self.C, C2), steps)
        weights, before, after = zip(*context.map(task, zip(W, signs, strict=True)), strict=True)
        return np.stack(weights), sum(before), sum(after)
