"""The committee family on pools of sparse rows and of raw text."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import raysl
from raysl.methods.registry import find
from tests.fixtures.rounds import PLAIN, clusters

METHODS = [
    "self-training", "tri-training", "co-forest", "democratic", "co-training", "co-em", "oltv",
    "assemble", "semiboost", "diverse-linear",
]  # fmt: skip
PIPELINE = make_pipeline(CountVectorizer(), MultinomialNB())


def texts(X):
    return [" ".join(f"w{j}{'ab'[int(x > 0)]}" for j, x in enumerate(row)) for row in X]


@pytest.mark.filterwarnings("ignore::raysl.RayslWarning")
@pytest.mark.parametrize("name", METHODS)
def test_a_sparse_pool(name):
    X, y, pool, test, y_test = clusters(0, labeled=40, gap=1.0, pool=100)
    X, pool, test = (sparse.csr_array(rows.clip(0)) for rows in (X, pool, test))
    cls = find(name, "classification")
    model = cls(random_state=0, **cls._small).fit(X, y, pool)
    assert model.n_iter_
    assert model.score(test, y_test) > 0.75


def test_coreg_gives_sparse_rows_the_picks_of_dense_ones():
    X, _, pool, *_ = clusters(0, labeled=20, features=3, pool=30)
    model = raysl.CoRegRegressor(max_iter=2, **PLAIN)
    rows = [
        model.fit(kind(X), X[:, 0], kind(pool)).pseudo_labels_["row"].to_pylist()
        for kind in (np.asarray, sparse.csr_array)
    ]
    assert rows[0] == rows[1] != []


@pytest.mark.parametrize("name", ["self-training", "tri-training", "co-forest"])
def test_a_pool_of_texts(name):
    X, y, pool, test, y_test = clusters(0, labeled=20, pool=60)
    cls = find(name, "classification")
    model = cls(PIPELINE, **cls._small, **PLAIN).fit(texts(X), y, texts(pool))
    assert len(model.pseudo_labels_)
    assert model.score(texts(test), y_test) > 0.8


@pytest.mark.parametrize("name", ["assemble", "semiboost", "oltv", "co-training"])
def test_texts_are_refused_where_rows_are_compared_or_split(name):
    X, y, *_ = clusters(0)
    with pytest.raises(raysl.InputError, match=r"compares rows|not a list of texts"):
        find(name, "classification")(PIPELINE, **PLAIN).fit(texts(X), y)
