import numpy as np
import pytest
import scipy.sparse
from sklearn.datasets import load_digits, make_blobs
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import raysl
from raysl.methods.class_trees.predictor import COMBINERS, RULES, ClassForest, support
from raysl.methods.class_trees.supervised import most_diverse

DIGITS, DIGIT = load_digits(return_X_y=True)
# Four classes, and two views that are independent given the class.
X, y = make_blobs(900, centers=2.2 * np.tile(np.eye(4), 2), random_state=0)
VIEWS = [[0, 1, 2, 3], [4, 5, 6, 7]]
LOCAL = {"backend": "local", "random_state": 0}


@pytest.mark.parametrize("combiner", COMBINERS)
def test_every_combiner_reads_digits_also_after_loading(combiner, tmp_path):
    model = raysl.ClassTreeClassifier(combiner=combiner, **LOCAL).fit(DIGITS[::3], DIGIT[::3])
    assert model.score(DIGITS[1::3], DIGIT[1::3]) > 0.85
    model.save(tmp_path / "model.raysl")
    loaded = raysl.load(tmp_path / "model.raysl")
    assert loaded.hierarchy_ == model.hierarchy_
    assert (loaded.predict_proba(DIGITS[:50]) == model.predict_proba(DIGITS)[:50]).all()


def test_two_hundred_classes():
    rows, labels = make_blobs(1200, 10, centers=200, cluster_std=0.5, random_state=0)
    model = raysl.ClassTreeClassifier(combiner="dempster-shafer", **LOCAL)
    assert model.fit(rows[:1000], labels[:1000]).score(rows[1000:], labels[1000:]) > 0.8


def test_a_given_hierarchy_works_on_text():
    texts = np.array(["it purrs", "it barks", "it honks", "purrs a lot", "barks a lot", "honks"])
    tree = [["cat", "dog"], "car"]
    node = make_pipeline(CountVectorizer(), MultinomialNB(fit_prior=False))
    model = raysl.ClassTreeClassifier(node, hierarchy=tree, preprocess=None, **LOCAL)
    model.fit(texts, ["cat", "dog", "car"] * 2)
    assert model.hierarchy_ == tree
    assert model.predict(np.array(["honks", "purrs"])).tolist() == ["car", "cat"]


def test_sparse_rows_give_the_dense_tree():
    model = raysl.ClassTreeClassifier(hierarchy="bottom-up", preprocess=None, **LOCAL)
    dense = model.fit(X[:80], y[:80]).predict_proba(X)
    rows = scipy.sparse.csr_array(X)
    np.testing.assert_allclose(model.fit(rows[:80], y[:80]).predict_proba(rows), dense)


def test_nodes_choose_the_view_that_tells_their_classes_apart():
    rows = np.column_stack([8 * (y % 2), 30 * (y // 2)]) + X[:, :2] / 3
    model = raysl.ClassTreeClassifier(views=[[0], [1]], **LOCAL).fit(rows[:200], y[:200])
    assert (model.hierarchy_, model.node_views_) == ([[0, 1], [2, 3]], [1, 0, 0])
    assert model.score(rows, y) > 0.97


class Fixed:
    def __init__(self, *values):
        self.support = lambda X: np.array([values])


def test_forest_rules():
    trees = Fixed(0.5, 0.4, 0.1), Fixed(0.3, 0.2, 0.1), Fixed(0.0, 0.3, 0.7)
    expected = {
        "vote": [2, 0, 1],
        "min": [0, 0.2, 0.1],
        "max": [0.5, 0.4, 0.7],
        "mean": [0.8, 0.9, 0.9],
        "product": [0, 0.024, 0.007],
    }
    for rule in RULES:
        shares = np.divide(expected[rule], sum(expected[rule]))
        np.testing.assert_allclose(ClassForest(trees, rule).predict(None)[0], shares, atol=1e-6)
    for rule in ("min", "product"):
        vetoed = ClassForest((Fixed(0.6, 0), Fixed(0, 0.2)), rule)
        np.testing.assert_allclose(vetoed.predict(None), [[0.75, 0.25]])


def test_kappa_selection_passes_over_near_copies():
    # Members 1 and 2 both disagree most with member 0, but are nearly the same.
    agreement = np.array([[10, 2, 3, 6], [2, 10, 9, 5], [3, 9, 10, 5], [6, 5, 5, 10]]) / 10
    chosen = [most_diverse(agreement, 0, count) for count in (1, 2, 3, 9)]
    assert chosen == [[0], [0, 1], [0, 1, 3], [0, 1, 2, 3]]


def test_a_forest_over_all_sets_of_views_drops_identical_trees():
    rows = np.column_stack([X[:, :4], np.random.default_rng(0).random((900, 4))])
    model = raysl.MultiViewForestClassifier(views=VIEWS, max_views="all", **LOCAL)
    assert model.fit(rows[:200], y[:200]).node_views_ == [[0] * 3, [1] * 3, [0] * 3]
    assert model.set_params(n_estimators=3).fit(rows[:200], y[:200]).node_views_ == [
        [0] * 3,
        [1] * 3,
    ]
    with pytest.raises(raysl.InputError, match="only 3 trees"):
        model.set_params(n_estimators=4).fit(rows, y)


def co_trained(name, **params):
    model = getattr(raysl, name)(**{"views": VIEWS, "n_centers": 3, **LOCAL, **params})
    return model.fit(X[:16], y[:16], unlabeled=X[16:500])


@pytest.mark.parametrize("name", ["CoTrainOfTreesClassifier", "TreeOfCoTrainsClassifier"])
def test_co_training_gains_over_its_start_with_mostly_right_labels(name):
    before, after = co_trained(name, max_iter=0), co_trained(name, max_iter=8)
    assert after.score(X[500:], y[500:]) > before.score(X[500:], y[500:])
    picks = after.pseudo_labels_
    assert np.mean(y[16:][picks["row"].to_numpy()] == picks["label"].to_numpy()) > 0.85


@pytest.mark.parametrize("self_training", [False, True])
def test_a_trees_picks_go_to_the_other_tree_or_to_itself(self_training):
    # Four rows are too few for both trees' quotas, so the trees pick different numbers.
    model = raysl.CoTrainOfTreesClassifier(views=VIEWS, self_training=self_training, **LOCAL)
    model.set_params(max_iter=1).fit(X[:16], y[:16], unlabeled=X[16:19])
    picked = np.bincount(model.pseudo_labels_["member"].to_numpy(), minlength=2)
    received = [tree.nodes[0].predictor.n_rows - 16 for tree in model._model.predictor.members]
    assert picked[0] != picked[1]
    assert received == (picked if self_training else picked[::-1]).tolist()


@pytest.mark.parametrize("self_training", [False, True])
def test_a_node_learns_only_from_rows_that_its_parent_sends(self_training):
    chain = [0, [1, [2, 3]]]
    settings = {"hierarchy": chain, "self_training": self_training, "preprocess": None}
    model = co_trained("TreeOfCoTrainsClassifier", max_iter=2, **settings)
    picks, nodes = model.pseudo_labels_.to_pandas(), model._model.predictor.nodes
    assert {len(node.members) for node in nodes} == {1 if self_training else 2}
    assert picks.groupby("member")["round"].max().tolist() == [1, 2, 2]
    for node in (1, 2):
        node_picks = picks[picks["member"] == node]
        assert (node_picks["label"] >= node).all()
        for ancestor in nodes[:node]:
            assert support(ancestor, X[16:][node_picks["row"]]).argmax(axis=1).all()


@pytest.mark.parametrize("name", ["CoTrainOfTreesClassifier", "TreeOfCoTrainsClassifier"])
def test_other_nodes_three_views_a_trained_combiner_and_a_full_scan(name):
    settings = {"views": [[0, 1, 2], [3, 4, 5], [6, 7, 0]], "combiner": "rbf", "pool_size": "all"}
    assert co_trained(name, estimator="bayes", max_iter=2, **settings).score(X, y) > 0.6
