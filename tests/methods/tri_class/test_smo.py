"""The solver against SciPy's general one, run on the primal problem (Eqs. 12.7 and 12.8)."""

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, linprog, minimize
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC

from raysl.learners.kernel import matrix as kernel_rows
from raysl.learners.kernel.expansion import Kernel
from raysl.learners.kernel.matrix import KernelRows
from raysl.methods.tri_class.smo import solve


def problem(seed, touching, rows=18):
    """A thin middle group that lies among the others pushes the thresholds together."""
    rng = np.random.default_rng(seed)
    groups = np.resize([0, 2] * 8 + [1] if touching else [0, 1, 2], rows)
    X = rng.normal(size=(rows, 3)) + (0 if touching else 1.0) * groups[:, None]
    return X, groups, rng.uniform(0.5, 1.5, rows) * rng.choice([0.3, 3.0])


def margins(groups):
    """Each constraint's row, plane and side."""
    sides = [(0, 0, -1), (1, 0, 1), (1, 1, -1), (2, 1, 1)]
    return np.array(
        [(i, p, s) for i, g in enumerate(groups) for group, p, s in sides if g == group]
    ).T


def primal(K, groups, bounds):
    """The optimum, the scores at it, and the least and greatest optimal thresholds."""
    values, vectors = np.linalg.eigh(K)
    features = (vectors * np.sqrt(values.clip(0)))[:, values > 1e-10]
    (row, plane, side), d = margins(groups), features.shape[1]
    A = np.hstack(
        [side[:, None] * features[row], -side[:, None] * np.eye(2)[plane], np.eye(len(row))]
    )
    A = np.vstack([A, np.r_[np.zeros(d), -1, 1, np.zeros(len(row))]])
    floor, linear = np.r_[np.ones(len(row)), 0], np.r_[np.zeros(d + 2), bounds[row]]
    box = [(None, None)] * (d + 2) + [(0, None)] * len(row)
    found = minimize(
        lambda v: (v[:d] @ v[:d] / 2 + linear @ v, np.r_[v[:d], linear[d:]]),
        np.r_[np.zeros(d + 2), np.ones(len(row))],
        jac=True,
        method="SLSQP",
        bounds=box,
        constraints=LinearConstraint(A, floor),
        options={"ftol": 1e-13, "maxiter": 500},
    )
    # With the direction fixed, the thresholds that cost no more form a range.
    rest = np.vstack([-A[:, d:], linear[d:]])
    limit = np.r_[A[:, :d] @ found.x[:d] - floor, linear @ found.x + 1e-7]
    both = np.r_[1, 1, np.zeros(len(row))]
    ends = [linprog(sign * both, rest, limit, bounds=box[d:]).x[:2] for sign in (1, -1)]
    return found.fun, features @ found.x[:d], ends


@pytest.mark.parametrize("name", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("touching", [False, True])
def test_matches_a_general_solver(name, touching):
    touched = []
    for seed in range(6):
        X, groups, bounds = problem(seed, touching)
        K = pairwise_kernels(X, metric=name, filter_params=True, gamma=0.2, degree=2, coef0=1)
        objective, scores, ends = primal(K, groups, bounds)
        ours = solve(KernelRows.of(Kernel(name, 0.2, 2, 1), X), groups, bounds, 1e-9)
        assert ours.objective == pytest.approx(objective, rel=1e-6)
        np.testing.assert_allclose(K @ ours.multipliers.sum(axis=0), scores, atol=1e-4)
        np.testing.assert_allclose(ours.thresholds, np.mean(ends, axis=0), atol=1e-3)
        touched.append(ours.thresholds[0] == ours.thresholds[1])
    assert np.mean(touched) > 0.5 if touching else np.mean(touched) < 0.5


def test_without_a_middle_group_it_is_the_ordinary_svm():
    X, groups, _ = problem(0, False, 90)
    X, groups = X[groups != 1], groups[groups != 1]
    ours = solve(KernelRows.of(Kernel(gamma=0.3), X), groups, np.full(60, 2.0), 1e-8)
    theirs = SVC(C=2, gamma=0.3, tol=1e-8).fit(X, groups)
    np.testing.assert_allclose(ours.thresholds, -theirs.intercept_[0], atol=1e-5)
    coef = ours.multipliers.sum(axis=0)[theirs.support_]
    np.testing.assert_allclose(coef, theirs.dual_coef_[0], atol=1e-3)


@pytest.mark.parametrize("touching", [False, True])
def test_a_long_solve_closes_the_duality_gap_whatever_the_cache_holds(touching, monkeypatch):
    X, groups, bounds = problem(1, touching, 400)
    function, bounds = Kernel(gamma=0.2), 30 * bounds / bounds.mean()
    ours = solve(KernelRows.of(function, X), groups, bounds, 1e-6)
    assert ours.steps > 2000  # so it was shrunk
    coef, (row, plane, side) = ours.multipliers.sum(axis=0), margins(groups)
    scores = function(X, X) @ coef
    slack = (1 - side * (scores[row] - ours.thresholds[plane])).clip(0)
    assert coef @ scores / 2 + bounds[row] @ slack == pytest.approx(ours.objective, rel=1e-6)
    monkeypatch.setattr(kernel_rows, "CACHE_BYTES", 0)
    cramped = solve(KernelRows.of(function, X), groups, bounds, 1e-6)
    np.testing.assert_array_equal(cramped.multipliers, ours.multipliers)


def test_a_warm_start_saves_steps_and_a_wrong_one_is_ignored():
    X, groups, bounds = problem(2, False, 200)
    earlier = solve(KernelRows.of(Kernel(), X[:198]), groups[:198], bounds[:198], 1e-3).multipliers
    cold, warm, wrong = (
        solve(KernelRows.of(Kernel(), X), groups, bounds, 1e-3, start)
        for start in (None, earlier, earlier[:, :100])
    )
    assert warm.steps < cold.steps == wrong.steps
    assert warm.objective == pytest.approx(cold.objective, rel=1e-5)
