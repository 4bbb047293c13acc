import numpy as np
import pytest
from scipy import sparse

from raysl.learners.network import train_network


def test_a_sparse_step_is_the_dense_one():
    X = np.random.default_rng(0).normal(size=(20, 5))
    targets = np.eye(2)[(X[:, 0] > 0) * 1]
    dense, other = (
        train_network(rows, targets, True, np.random.default_rng(1), 8).predict(X)
        for rows in (X, sparse.csr_matrix(X))
    )
    assert other == pytest.approx(dense, abs=1e-3)


def test_a_student_learns_from_wide_sparse_rows():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=1500)
    words = rng.zipf(1.3, (1500, 20)) % 2000 + (rng.random((1500, 20)) < 0.4) * y[:, None] * 2000
    X = sparse.csr_matrix((np.full(words.size, 0.2), words.ravel(), np.arange(1501) * 20))
    student = train_network(X[:1000], np.eye(3)[y[:1000]], True, rng, 16)
    assert np.mean(student.predict(X[1000:]).argmax(axis=1) == y[1000:]) > 0.95
