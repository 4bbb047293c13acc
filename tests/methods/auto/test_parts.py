import numpy as np
import pytest
from scipy.optimize import minimize

from raysl.ensemble.shares import rebalanced
from raysl.learners.combine.calibration import temper
from raysl.methods.auto import blend
from raysl.methods.auto.candidates.pseudo_labels import class_priors, surest
from raysl.methods.auto.candidates.sample_graph import neighbor_graph
from raysl.methods.graph.diffusion import Diffusion


def test_stacking_agrees_with_a_general_solver():
    rng = np.random.default_rng(0)
    errors = rng.normal(size=(4, 200, 3)) * np.array([1, 1.2, 1.5, 0.1])[:, None, None]
    errors[3] += 3 * errors[0]
    default = np.array([0.4, 0.3, 0.2, 0.1])
    ridge = blend.PLAIN.caution * np.square(errors).sum(axis=(1, 2)).min() / 200

    def loss(w):
        return np.square(np.tensordot(w, errors, 1)).sum() / ridge + np.square(w - default).sum()

    simplex = {"bounds": [(0, 1)] * 4, "constraints": {"type": "eq", "fun": lambda w: w.sum() - 1}}
    expected = minimize(loss, default, **simplex).x
    np.testing.assert_allclose(blend.stack(errors, default), expected, atol=1e-3)


def test_absolute_stacking_forgives_a_few_large_errors():
    errors = np.random.default_rng(0).normal(size=(2, 1_000, 1))
    errors[0] *= np.where(np.arange(1_000) < 50, 15, 0.2)[:, None]
    assert blend.stack(errors, np.ones(2))[0] < 0.5 < blend.stack(errors, np.ones(2), True)[0]


def test_calibration_undoes_overconfidence():
    rng = np.random.default_rng(0)
    truth = rng.dirichlet([2, 2, 2], 4_000)
    y = rng.multinomial(1, truth).argmax(axis=1)
    sure = truth**2 / (truth**2).sum(axis=1, keepdims=True)
    assert np.abs(temper(sure, blend.fit_power(sure, y)) - truth).mean() < 0.015


def test_diffusion_solves_the_linear_system():
    points = np.random.default_rng(0).normal(size=(80, 3))
    graph, sources = neighbor_graph(points, 5), np.eye(80)[:, :3] * [1, 1, 0]
    assert np.linalg.eigvalsh(graph.toarray()).max() == pytest.approx(1)
    expected = np.linalg.solve(np.eye(80) - 0.9 * graph.toarray(), sources)
    np.testing.assert_allclose(Diffusion(graph).solve(sources, 0.9), expected, atol=2e-4)


def test_pseudo_labels_follow_the_priors():
    beliefs, priors = np.random.default_rng(0).dirichlet([3, 1], 200), np.array([0.25, 0.75])
    np.testing.assert_allclose(rebalanced(beliefs, priors).mean(axis=0), priors, atol=1e-3)
    rows, labels = surest(beliefs, priors, 0.199)
    assert np.bincount(labels).tolist() == [10, 30]
    assert set(rows[labels == 0]) == set(np.argsort(-beliefs[:, 0])[:10])


def test_priors_ignore_chance_but_not_real_imbalance():
    beliefs = np.eye(4)[np.arange(40) % 4]
    np.testing.assert_allclose(class_priors(np.repeat(range(4), [8, 12, 9, 11]), beliefs), 0.25)
    assert class_priors(np.repeat(range(4), [70, 10, 10, 10]), beliefs)[0] > 0.4
