import numpy as np
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.datasets import make_circles, make_regression

from raysl.ensemble.metrics import score_outputs
from raysl.methods.supervised.baseline import BaselineClassifier, BaselineRegressor


def test_it_chooses_a_family_that_suits_the_data():
    X, y = make_circles(260, noise=0.05, factor=0.4, random_state=0)
    y = np.array(["outer", "inner"])[y]
    model = BaselineClassifier(random_state=0).fit(X[:60], y[:60])
    assert model.score(X[60:], y[60:]) > 0.95 > 0.7 > model.scores_["logistic regression"]
    X, y = make_regression(40, 5, noise=1.0, random_state=0)
    assert BaselineRegressor(random_state=0).fit(X, y).chosen_ == "ridge"


def test_it_survives_sparse_rows_and_one_label_a_class():
    X = sparse.csr_matrix(np.eye(2))
    probabilities = BaselineClassifier(random_state=0).fit(X, [5, 7]).predict_proba(X)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_scores_are_scikit_learns():
    rng = np.random.default_rng(0)
    y, p = rng.integers(2, size=50), rng.dirichlet([1, 1], 50)
    assert score_outputs(None, y, p) == metrics.accuracy_score(y, p.argmax(axis=1))
    assert score_outputs("f1", y, p) == metrics.f1_score(y, p.argmax(axis=1))
    assert score_outputs("roc_auc", y, p) == metrics.roc_auc_score(y, p[:, 1])
    assert score_outputs("r2", *p.T) == metrics.r2_score(*p.T)
    assert score_outputs(None, *p.T) == pytest.approx(-metrics.root_mean_squared_error(*p.T))
