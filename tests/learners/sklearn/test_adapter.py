import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn import ensemble, linear_model, naive_bayes, neighbors, preprocessing, svm, tree
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.kernel_ridge import KernelRidge
from sklearn.pipeline import make_pipeline

from raysl import InputError
from raysl.learners.links import MARGIN_SLOPE
from raysl.learners.sklearn.adapter import SklearnLearner
from raysl.learners.sklearn.fitted import FittedSklearn
from tests.learners.test_names import round_trip

pytestmark = pytest.mark.filterwarnings(
    "ignore::FutureWarning", "ignore::sklearn.exceptions.ConvergenceWarning"
)
X, y = make_classification(200, 6, n_informative=4, n_classes=4, random_state=0)
X = X - X.min()
VALUES = X[:, 0] * X[:, 1]
SAME_OUTPUT = [
    tree.DecisionTreeClassifier(min_samples_leaf=3),
    tree.ExtraTreeRegressor(),
    ensemble.RandomForestClassifier(5),
    ensemble.ExtraTreesRegressor(5),
    ensemble.GradientBoostingClassifier(n_estimators=5),
    ensemble.GradientBoostingRegressor(n_estimators=5, loss="huber"),
    ensemble.HistGradientBoostingClassifier(max_iter=5),
    ensemble.HistGradientBoostingRegressor(max_iter=5, loss="poisson"),
    neighbors.KNeighborsClassifier(),
    neighbors.KNeighborsClassifier(3, weights="distance", p=3),
    neighbors.KNeighborsRegressor(4, weights="distance", metric="chebyshev"),
    linear_model.LogisticRegression(),
    linear_model.SGDClassifier(loss="log_loss", alpha=0.1),
    linear_model.SGDClassifier(loss="modified_huber", alpha=0.1),
    linear_model.SGDRegressor(),
    linear_model.Ridge(),
    linear_model.Lasso(fit_intercept=False),
    linear_model.BayesianRidge(),
    LinearDiscriminantAnalysis(),
    naive_bayes.GaussianNB(),
    naive_bayes.MultinomialNB(),
    naive_bayes.ComplementNB(),
    svm.SVR(),
    svm.NuSVR(kernel="poly", degree=2, coef0=1),
    svm.SVR(kernel="sigmoid", gamma="auto"),
    svm.LinearSVR(),
    KernelRidge(),
    KernelRidge(kernel="rbf"),
    make_pipeline(preprocessing.StandardScaler(), neighbors.KNeighborsClassifier()),
    make_pipeline(preprocessing.RobustScaler(), preprocessing.MinMaxScaler(), svm.SVR()),
]


def both(estimator, X, target):
    """Our predictor, from storage, and scikit-learn's own fit with the same seed."""
    learner = SklearnLearner(estimator)
    assert learner.storable
    n_classes = int(target.max()) + 1 if is_classifier(estimator) else 0
    ours = learner.fit(X[:120], target[:120], n_classes=n_classes, seed=3)
    return round_trip(ours), learner._clone(3, 120).fit(X[:120], target[:120])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("estimator", SAME_OUTPUT, ids=lambda e: type(e).__name__)
def test_gives_scikit_learns_output(estimator, dtype):
    rows, atol = X.astype(dtype), 2e-3 if dtype == np.float32 else 1e-9
    for target in [y, y % 2] if is_classifier(estimator) else [VALUES]:
        ours, theirs = both(estimator, rows, target)
        expected = getattr(theirs, "predict_proba", theirs.predict)(rows)
        np.testing.assert_allclose(ours.predict(rows), expected, atol=atol, rtol=atol)


@pytest.mark.parametrize(
    "estimator",
    [svm.SVR(), KernelRidge(kernel="poly"), tree.ExtraTreeRegressor(), linear_model.Ridge()],
    ids=str,
)
def test_gives_scikit_learns_output_on_sparse_rows(estimator):
    rows = sparse.csr_matrix(X * (X > 4))
    ours, theirs = both(estimator, rows, VALUES)
    np.testing.assert_allclose(ours.predict(rows), theirs.predict(rows))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_gives_an_svms_scores_and_platt_probabilities(n_classes, form):
    ours, theirs = both(svm.SVC(decision_function_shape="ovo"), form(X), y % n_classes)
    scores = theirs.decision_function(X).reshape(len(X), -1) * (-1 if n_classes == 2 else 1)
    np.testing.assert_allclose(ours.scores(X), MARGIN_SLOPE * scores, atol=1e-9)
    assert (ours.predict(X).argmax(axis=1) == theirs.predict(X)).mean() > 0.9
    ours, theirs = both(svm.SVC(probability=True), form(X), y % n_classes)
    np.testing.assert_allclose(ours.predict(X), theirs.predict_proba(X), atol=0.01)


@pytest.mark.parametrize(
    "estimator",
    [svm.LinearSVC(), linear_model.RidgeClassifier(), linear_model.SGDClassifier()],
    ids=str,
)
def test_probabilities_from_margins_keep_the_prediction(estimator):
    for target in (y, y % 2):
        ours, theirs = both(estimator, X, target)
        np.testing.assert_array_equal(ours.predict(X).argmax(axis=1), theirs.predict(X))


@pytest.mark.parametrize(
    "estimator",
    [ensemble.RandomForestClassifier(3), ensemble.HistGradientBoostingClassifier(max_iter=3)],
    ids=str,
)
def test_sends_missing_values_where_scikit_learn_does(estimator):
    holed = np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X)
    ours, theirs = both(estimator, holed, y)
    np.testing.assert_allclose(ours.predict(holed), theirs.predict_proba(holed))


class Contrary(tree.DecisionTreeClassifier):
    def predict_proba(self, X):
        return super().predict_proba(X)[:, ::-1]


@pytest.mark.parametrize(
    "estimator",
    [
        Contrary(),
        neighbors.KNeighborsClassifier(metric="cosine"),
        ensemble.BaggingClassifier(n_estimators=3, n_jobs=-1),
        make_pipeline(preprocessing.Normalizer(), svm.LinearSVC()),
    ],
    ids=lambda e: type(e).__name__,
)
def test_keeps_other_estimators_whole_with_a_recipe(estimator):
    learner = SklearnLearner(estimator)
    assert not learner.storable
    weights = np.linspace(0.1, 1, len(y))
    member = learner.fit(X, 2 * y, n_classes=8, seed=0, weights=weights)
    assert isinstance(member, FittedSklearn)
    assert member.estimator.get_params().get("n_jobs") in (None, 1)
    output = member.predict(X)
    np.testing.assert_allclose(output[:, ::2].sum(axis=1), 1)
    np.testing.assert_array_equal(member.recipe().predict(X), output)


def test_takes_a_text_pipeline():
    texts = np.array(["red apple", "green apple", "fast car", "slow car"], object)
    learner = SklearnLearner(make_pipeline(CountVectorizer(), naive_bayes.MultinomialNB()))
    member = learner.fit(texts, np.array([0, 0, 1, 1]), n_classes=2, seed=0)
    assert member.predict(np.array(["car", "apple"], object)).argmax(axis=1).tolist() == [1, 0]


def test_members_differ_by_seed_whatever_the_random_state():
    piped = make_pipeline(preprocessing.StandardScaler(), tree.ExtraTreeClassifier(random_state=0))
    learner = SklearnLearner(piped)
    a, b, c = (learner.fit(X[:99], y[:99], n_classes=4, seed=s).predict(X) for s in (1, 1, 2))
    assert (a == b).all() and (a != c).any()


def test_a_class_without_weight_is_absent():
    output = (
        SklearnLearner(svm.SVC()).fit(X, y, n_classes=4, seed=0, weights=1.0 * (y != 1)).predict(X)
    )
    assert output.any(axis=0).tolist() == [True, False, True, True]


def test_uses_fewer_neighbours_when_there_are_few_rows():
    member = SklearnLearner(neighbors.KNeighborsClassifier(9)).fit(
        X[:3], np.array([0, 0, 2]), n_classes=3, seed=0
    )
    np.testing.assert_allclose(member.predict(X[:1]), [[2 / 3, 0, 1 / 3]])


def test_the_key_follows_the_parameters_alone():
    piped = make_pipeline(preprocessing.FunctionTransformer(np.log1p), svm.SVC())
    key = SklearnLearner(piped).key
    assert SklearnLearner(pickle.loads(pickle.dumps(piped))).key == key
    assert SklearnLearner(clone(piped).set_params(svc__C=2)).key != key


def test_a_bad_parameter_is_the_users_error():
    with pytest.raises(InputError, match=r"SVC could not be fitted.*'C'"):
        SklearnLearner(svm.SVC(C=-1)).fit(X, y, n_classes=4, seed=0)
