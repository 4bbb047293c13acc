"""What every short name promises."""

import dataclasses

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.svm import SVC

from raysl import InputError
from raysl.core.members import Member
from raysl.learners.names import NAMES, make_learner
from raysl.storage.codec import Reader, Writer

X, y = make_blobs(150, 5, centers=3, cluster_std=1.5, random_state=0)
X = (X / X.std()).astype(np.float32)
X.flags.writeable = False
VALUES = 1000 + 300 * X[:, 0].astype(float) - 100 * X[:, 1]
CASES = [(name, 3) for name in NAMES] + [(name, 0) for name in NAMES if name != "lda"]
# RBF networks have tests of their own for these.
NOT_RBF = pytest.mark.parametrize(
    "case", [c for c in CASES if c[0] != "rbf"], ids=str, indirect=True
)


def fit(name, X, y, n_classes, **more):
    learner = make_learner(name, "classification" if n_classes else "regression")
    return learner.fit(X, y, n_classes=n_classes, seed=1, **more)


def round_trip(value):
    writer = Writer(opaque=None)
    return Reader(writer.arrays.__getitem__, opaque=None).read(writer.write(value))


@pytest.fixture(scope="module", params=CASES, ids=str)
def case(request):
    name, n_classes = request.param
    target = y if n_classes else VALUES
    return name, n_classes, target, fit(name, X[:90], target[:90], n_classes)


def test_learns(case):
    _, n_classes, target, model = case
    output = model.predict(X[90:])
    if n_classes:
        np.testing.assert_allclose(output.sum(axis=1), 1)
        assert (output.argmax(axis=1) == target[90:]).mean() > 0.85
    else:
        assert np.sqrt(np.mean((output - target[90:]) ** 2)) < 0.6 * target.std()


def test_a_row_does_not_depend_on_its_batch_or_on_storage(case):
    model = case[-1]
    parts = [model.predict(part) for part in np.split(X, [0, 1, 4, 37])]
    np.testing.assert_array_equal(np.concatenate(parts), round_trip(model).predict(X))


def test_reads_its_columns_and_no_further(case):
    model, columns = case[-1], np.array([9, 1, 7, 3, 4])
    wide = np.hstack([X, X])
    expected = model.predict(wide[:, columns])
    np.testing.assert_array_equal(Member(model, columns).predict(wide), expected)
    with pytest.raises(InputError):
        model.predict(X[:, :4])
    with pytest.raises((InputError, IndexError)):
        Member(model, columns).predict(wide[:, :9])


@NOT_RBF
def test_takes_sparse_rows(case):
    name, n_classes, target, model = case
    rows = sparse.csr_array(X)
    np.testing.assert_allclose(model.predict(rows), model.predict(X), rtol=1e-4, atol=1e-4)
    output = round_trip(fit(name, rows[:90], target[:90], n_classes)).predict(rows[90:])
    if n_classes:
        assert (output.argmax(axis=1) == target[90:]).mean() > 0.85
    else:
        assert np.corrcoef(output, target[90:])[0, 1] > 0.8


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [[0], [0, 0, 0], [0, 1], [0, 0, 1, 1]], ids=str)
def test_fits_on_almost_nothing(case, rows):
    name, n_classes, _, _ = case
    labels = np.array([1, 3])[rows] if n_classes else VALUES[rows]
    output = round_trip(fit(name, X[rows], labels, n_classes and 5)).predict(X[rows])
    assert np.isfinite(output).all()
    if n_classes:
        assert output.shape == (len(rows), 5)
        assert set(output.argmax(axis=1)) <= set(labels)


@pytest.mark.parametrize("name", NAMES)
def test_ignores_rows_without_weight(name):
    wrong = np.concatenate([y[:45], (y[45:] + 1) % 3])
    weights = np.where(np.arange(150) < 45, np.linspace(0.001, 0.009, 150), 0)
    assert (fit(name, X, wrong, 3, weights=weights).predict(X).argmax(axis=1) == y).mean() > 0.85


@NOT_RBF
def test_a_damaged_array_is_refused_or_harmless(case):
    """Each array in turn is cut short, or if it holds indices, sent out of range."""
    model = case[-1]
    for field in dataclasses.fields(model):
        array = getattr(model, field.name)
        if isinstance(array, np.ndarray):
            damaged = [array[:-1], array.astype(str)] + [array + 10**6] * (array.dtype.kind == "i")
            for value in damaged:
                with pytest.raises(InputError):
                    dataclasses.replace(model, **{field.name: value}).check()


@pytest.mark.parametrize("name", ["knn", "svm", "linear", "bayes", "lda"])
def test_names_the_remedy_for_missing_values(name):
    holed = X.copy()
    holed[3, 2] = np.nan
    with pytest.raises(InputError, match="preprocess='auto'"):
        fit(name, holed, y, 3)
    with pytest.raises(InputError, match="preprocess='auto'"):
        fit(name, X, y, 3).predict(holed)


@pytest.mark.parametrize("rows", [30, 600])
def test_lda_is_as_good_as_scikit_learns_with_more_or_fewer_rows_than_columns(rows):
    rng = np.random.default_rng(0)
    labels = np.arange(2000) % 3
    data = rng.normal(size=(2000, 60)) + rng.normal(size=(2000, 1)) + np.eye(3, 60)[labels] * 2.5
    theirs = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
    expected = theirs.fit(data[:rows], labels[:rows]).score(data[600:], labels[600:])
    ours = fit("lda", data[:rows], labels[:rows], 3).predict(data[600:]).argmax(axis=1)
    assert (ours == labels[600:]).mean() > expected - 0.02


@pytest.mark.parametrize(
    ("estimator", "task", "message"),
    [
        ("forrest", "classification", "Did you mean 'forest'"),
        ("lda", "regression", "only classifies"),
        (SVC, "classification", r"write SVC\(\)"),
        (SVC(), "regression", "SVC is a classifier"),
        (Ridge(), "classification", "Ridge is a regressor"),
        (3, "classification", "one of knn, tree"),
    ],
)
def test_refuses(estimator, task, message):
    with pytest.raises(InputError, match=message):
        make_learner(estimator, task)
