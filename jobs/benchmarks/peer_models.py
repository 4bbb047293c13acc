"""The same members and sizes for raysl and for each peer that has the method."""

import numpy as np
from sklearn.ensemble import BaggingClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.tree import DecisionTreeClassifier

# method: the peers that have it, with those limited to two classes marked
PEERS = {
    "self-training": ["sslearn"],
    "cobc": ["sslearn"],
    "tri-training": ["sslearn", "LAMDA-SSL"],
    "co-forest": ["sslearn"],
    "democratic": ["sslearn"],
    "co-training": ["sslearn", "LAMDA-SSL (2)", "mvlearn (2)"],
    "assemble": ["LAMDA-SSL"],
    "semiboost": ["LAMDA-SSL (2)"],
    "coreg": ["sslearn", "LAMDA-SSL"],
    "coreg on views": ["mvlearn"],
}


def members(method, width, built_in=False):
    """scikit-learn's members or, with ``built_in``, raysl's own of the same kind."""
    tries = int(np.log2(width)) + 1 if method == "co-forest" else None
    depth = 4 if method in ("assemble", "semiboost") else None
    if built_in:
        from raysl.learners.neighbors.exact import NeighborsLearner
        from raysl.learners.trees.learner import TreeLearner

        tree = TreeLearner(tries, min_samples_leaf=1, max_depth=depth, laplace=False)
        bayes, neighbors = "bayes", NeighborsLearner
    else:
        tree = DecisionTreeClassifier(criterion="entropy", max_features=tries, max_depth=depth)
        bayes, neighbors = GaussianNB(), KNeighborsClassifier
    special = {"self-training": bayes, "co-training": bayes, "cobc": neighbors(1)}
    return (special | {"democratic": [tree, bayes, neighbors(3)]}).get(method, tree)


def halves(width):
    return [list(range(width // 2)), list(range(width // 2, width))]


def ours(method, X, y, pool, seed, built_in):
    """A fitted model's ``predict``. So are the peers'."""
    from raysl.methods.registry import find

    width, n_classes = X.shape[1], len(set(y))
    params = {
        "self-training": {"max_iter": 10, "growth": 30, "pool_size": "all"},
        "cobc": {"n_estimators": 10, "max_iter": 5, "growth": 10, "pool_size": 100},
        "co-forest": {"n_estimators": 6, "threshold": 0.75},
        "co-training": {"views": halves(width), "max_iter": 30, "growth": n_classes},
        "assemble": {"max_iter": 25},
        "semiboost": {"max_iter": 20},
        "coreg on views": {"views": halves(width), "orders": [2, 2]},
    }.get(method, {})
    if method == "co-training":
        params |= {"pool_size": 75}
    if method.startswith("coreg"):
        model = find("coreg", "regression")(max_iter=10, pool_size=50, **params)
    else:
        model = find(method, "classification")(members(method, width, built_in), **params)
    model.set_params(preprocess=None, backend="local", random_state=seed)
    return model.fit(X, y, pool).predict


def sslearn(method, X, y, pool, seed):
    from sslearn import wrapper

    member, more = members(method, X.shape[1]), {}
    if method == "self-training":  # its own wrapper of this class fails on scikit-learn 1.7
        model = SelfTrainingClassifier(member, criterion="k_best", k_best=30, max_iter=10)
    elif method == "cobc":
        committee = BaggingClassifier(member, 10, max_features=0.5, bootstrap=False)
        model = wrapper.CoTrainingByCommittee(committee, 5, poolsize=100, random_state=seed)
    elif method == "tri-training":
        model = wrapper.TriTraining(member, random_state=seed)
    elif method == "co-forest":
        model = wrapper.CoForest(member, 6, random_state=seed)
    elif method == "democratic":
        model = wrapper.DemocraticCoLearning(member, random_state=seed)
    elif method == "co-training":
        model = wrapper.CoTraining(member, max_iterations=30, poolsize=75, random_state=seed)
        more = {"features": halves(X.shape[1]), "number_per_class": dict.fromkeys(set(y), 2)}
    else:
        model = wrapper.CoReg(max_iterations=10, pool_size=50, random_state=seed)
    marks = np.full(len(pool), np.nan if method == "coreg" else -1)
    model.fit(np.vstack([X, pool]), np.append(y, marks), **more)
    return model.predict


def lamda_ssl(method, X, y, pool, seed):
    from LAMDA_SSL.Algorithm.Classification import Assemble, Co_Training, SemiBoost, Tri_Training
    from LAMDA_SSL.Algorithm.Regression import CoReg

    np.float = float  # it uses this name, which NumPy has removed
    member = members(method, X.shape[1])
    if method == "co-training":
        first, second = halves(X.shape[1])
        model = Co_Training.Co_Training(member, GaussianNB(), 1, 1, 30, 75, random_state=seed)
        model.fit(X[:, first], y, pool[:, first], X[:, second], pool[:, second])
        return lambda rows: model.predict(rows[:, first], rows[:, second])
    if method == "tri-training":
        model = Tri_Training.Tri_Training(member, None, None)
    elif method == "assemble":
        model = Assemble.Assemble(member, T=25)
    elif method == "semiboost":
        model = SemiBoost.SemiBoost(member, T=20, sample_percent=0.1)
    else:
        model = CoReg.CoReg(max_iters=10, pool_size=50)
    return model.fit(X, y, pool).predict


def mvlearn(method, X, y, pool, seed):
    from mvlearn.semi_supervised import CTClassifier, CTRegressor
    from sklearn.neighbors import KNeighborsRegressor

    if method == "co-training":
        model = CTClassifier(p=1, n=1, unlabeled_pool_size=75, num_iter=30, random_state=seed)
    else:
        pair = KNeighborsRegressor(3), KNeighborsRegressor(3)
        model = CTRegressor(*pair, 3, unlabeled_pool_size=50, num_iter=10, random_state=seed)

    def views(rows):
        return [rows[:, view] for view in halves(X.shape[1])]

    model.fit(views(np.vstack([X, pool])), np.append(y, np.full(len(pool), np.nan)))
    return lambda rows: model.predict(views(rows))
