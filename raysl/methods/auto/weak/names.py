"""Labels pool rows with the class whose names they are most like."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from raysl.core.method import Context
from raysl.core.rows import Floats, Ints, Matrix, stack_rows, take_rows
from raysl.core.weak import MOST_ROWS
from raysl.ensemble.shares import balancing_factors
from raysl.jit.probabilities import softmax
from raysl.learners.matrices import dense
from raysl.methods.auto.media import Views
from raysl.methods.auto.weak.sources import Votes
from raysl.methods.graph import geometry
from raysl.methods.graph.build import link
from raysl.methods.graph.diffusion import Diffusion

PASSES = 3
TEMPERATURE, SURE_SHARE = 0.025, 0.7
# The power of the factors that would make the classes equally common. It is 1 in the first pass,
# when a class may be rare only because its name is.
BALANCE = 0.5
NEIGHBORS, REACH = 10, 0.5


def named(names: Votes, context: Context, views: Views) -> Votes:
    """The names themselves, and the pool rows that they are surest of.

    A name has few words, so after each pass the rows that it took stand beside it.
    """
    pool = context.at(0).draw(MOST_ROWS, "named").X
    columns = views.get("embedding", views.get("words"))
    if columns is None or not pool.shape[0]:
        return names
    from sklearn.preprocessing import normalize

    present, classes = np.unique(names.y, return_inverse=True)
    vectors, one_hot = normalize(pool[:, columns]), np.eye(len(present))
    centres = of_names = normalize(one_hot[classes].T @ dense(normalize(names.X[:, columns])))
    smoothed = _smoother(context, pool, columns, len(present))
    for at in range(PASSES):
        cosines = np.asarray(vectors @ centres.T, np.float64)
        balance = (BALANCE if at else 1.0) * (len(present) == context.n_classes)
        rows, best = _surest(cosines, smoothed(cosines), balance)
        centres = normalize(of_names + normalize((vectors[rows].T @ one_hot[best]).T))
    X = stack_rows([names.X, take_rows(pool, rows)])
    return Votes(names.name, X, np.r_[names.y, present[best]])


def _smoother(
    context: Context, pool: Matrix, columns: Ints, n_classes: int
) -> Callable[[Floats], Floats]:
    """Averages values, (rows, classes), over each row's neighbours and theirs."""
    count = pool.shape[0]
    # In a small pool, so many neighbours would be of other classes.
    if not (neighbors := min(NEIGHBORS, count // (5 * n_classes))):
        return lambda values: values
    angles = geometry.of_pool(context, "angles", columns)
    points, rows = context.predict(angles, pool), np.arange(count)
    graph = link(context, angles, points, np.ones_like(rows), rows, neighbors)
    diffusion, roots, back = Diffusion(graph.edges), graph.roots[:, None], graph.rows.argsort()

    def smoothed(values: Floats) -> Floats:
        sources = (roots * values[graph.rows]).astype(np.float32)
        return np.asarray((1 - REACH) * diffusion.solve(sources, REACH) / roots, np.float64)[back]

    return smoothed


def _surest(cosines: Floats, smoothed: Floats, balance: float) -> tuple[Ints, Ints]:
    """Each class's surer rows, and their classes. The pool's geometry decides the others."""
    like = np.flatnonzero(np.ptp(cosines, axis=1) > 0)  # others share no word with a name
    if not len(like):
        return like, like
    shares, K = softmax(smoothed[like] / TEMPERATURE), cosines.shape[1]
    # Otherwise a vague name would take most rows.
    shares *= balancing_factors(shares, np.full(K, 1 / K), 20, most_factor=100.0) ** balance
    best, sure = shares.argmax(axis=1), shares.max(axis=1) / shares.sum(axis=1)
    least = np.array([np.quantile(np.r_[sure[best == c], 1], 1 - SURE_SHARE) for c in range(K)])
    # Balancing must not give a row to a class with whose names it shares no word.
    is_kept = (sure >= least[best]) & (cosines[like, best] != 0)
    return like[is_kept], best[is_kept]
