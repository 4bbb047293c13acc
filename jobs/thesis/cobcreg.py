"""Tables 11.2 and 11.3 of the thesis: CoBCReg on six functions, without and with noise.

    python jobs/thesis/cobcreg.py [--runs 5] [--run tables caveats]

The data is generated, as in Table 11.1. The caveats are, on the first run's four folds, a
larger pool and two models that never see an unlabeled row.
"""

import argparse

import numpy as np
from sklearn.datasets import make_friedman1, make_friedman2, make_friedman3
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import minmax_scale
from sklearn.svm import SVR

import raysl
from raysl.learners.rbf.network import RBFLearner

# name: rows, the noise's standard deviation, RMSE (before, after) in Table 11.2 and in 11.3
THESIS = {
    "Friedman 1": (3000, 1.0, (0.0687, 0.0590), (0.0748, 0.0677)),
    "Friedman 2": (5000, 125.0, (0.0354, 0.0294), (0.0624, 0.0607)),
    "Friedman 3": (3000, 0.1, (0.0921, 0.0865), (0.0887, 0.0852)),
    "Gabor": (3000, 0.15, (0.0375, 0.0202), (0.0602, 0.0541)),
    "Multi": (4000, 0.35, (0.0373, 0.0303), (0.0632, 0.0607)),
    "Plane": (1000, 0.05, (0.0136, 0.0077), (0.0599, 0.0592)),
}
SETTINGS = {"n_estimators": 4, "n_centers": 20, "width": 2.0, "growth": 1, "preprocess": None}
STARTS = 1500  # as many networks as a member tries in 30 rounds of 50 candidates


def function(name, rows, seed):
    if name == "Friedman 1":
        return make_friedman1(rows, n_features=5, random_state=seed)
    if name.startswith("Friedman"):
        return (make_friedman2 if name[-1] == "2" else make_friedman3)(rows, random_state=seed)
    X = np.random.default_rng(seed).random((rows, 5 if name == "Multi" else 2))
    if name == "Multi":
        a, b, c, d, e = X.T
        return X, 0.79 + 1.27 * a * b + 1.56 * a * d + 3.42 * b * e + 2.06 * c * d * e
    a, b = X.T
    if name == "Gabor":
        return X, np.pi / 2 * np.exp(-2 * (a**2 + b**2)) * np.cos(2 * np.pi * (a + b))
    return X, 0.6 * a + 0.3 * b


def splits(name, noisy, runs):
    """Labeled rows and values, the pool, and test rows and values, all scaled to [0, 1]."""
    rows, noise = THESIS[name][:2]
    for run in range(runs):
        rng = np.random.default_rng([run, 1])
        X, y = function(name, rows, run)
        X, y = minmax_scale(X), minmax_scale(y + noisy * rng.normal(0, noise, rows))
        for train, test in KFold(4, shuffle=True, random_state=run).split(X):
            labeled, pool = np.split(rng.permutation(train), [len(train) // 10])
            yield X[labeled], y[labeled], X[pool], X[test], y[test]


def cobcreg(split, seed, max_iter=30, pool_size=50):
    X, y, pool, X_test, y_test = split
    model = raysl.CoBCRegressor(
        **SETTINGS, max_iter=max_iter, pool_size=pool_size, backend="local", random_state=seed
    )
    return rmse(y_test, model.fit(X, y, unlabeled=pool).predict(X_test))


def best_random_starts(split, seed):
    """The same committee, each member the best of many random starts by out-of-bag error."""
    X, y, _, X_test, y_test = split
    rng, outputs = np.random.default_rng(seed), []
    for p in (2, 3, 4, 5):
        bag = np.sort(rng.integers(len(y), size=len(y)))
        out = np.setdiff1d(np.arange(len(y)), bag)
        seeds = rng.integers(2**31, size=STARTS)
        networks = (RBFLearner(p=p).fit(X[bag], y[bag], n_classes=0, seed=s) for s in seeds)
        best = min(networks, key=lambda network: ((network.predict(X[out]) - y[out]) ** 2).sum())
        outputs.append(best.predict(X_test))
    return rmse(y_test, np.mean(outputs, axis=0))


def tuned_svr(split, seed):
    X, y, _, X_test, y_test = split
    grid = {"C": [1, 10], "epsilon": [0.005, 0.05]}
    return rmse(y_test, GridSearchCV(SVR(), grid, cv=3).fit(X, y).predict(X_test))


def mean(measure, name, noisy, runs, **options):
    folds = enumerate(splits(name, noisy, runs))
    return np.mean([measure(split, seed, **options) for seed, split in folds])


def tables(runs):
    print("| function | thesis, before | thesis, after | raysl, before | raysl, after | ratio |")
    print("| --- " * 6 + "|")
    ratios = []
    for noisy in (False, True):
        for name, facts in THESIS.items():
            ours = [mean(cobcreg, name, noisy, runs, max_iter=rounds) for rounds in (0, 30)]
            ratios.append(ours[1] / facts[2 + noisy][1])
            cells = " | ".join(f"{value:.4f}" for value in (*facts[2 + noisy], *ours))
            print(f"| {name}{', noisy' * noisy} | {cells} | {ratios[-1]:.2f} |", flush=True)
    print(f"\nThe ratio is {np.mean(ratios):.3f} on average and {max(ratios):.3f} at most.\n")


def caveats():
    print(
        f"| test RMSE | pool 50 | pool 1,500 | best of {STARTS:,} starts, no pool | SVR, no pool |"
    )
    print("| --- " * 5 + "|")
    for name, noisy in [("Friedman 1", False), ("Gabor", False), ("Friedman 1", True)]:
        errors = [mean(cobcreg, name, noisy, 1, pool_size=size) for size in (50, 1500)]
        errors += [mean(model, name, noisy, 1) for model in (best_random_starts, tuned_svr)]
        cells = " | ".join(f"{error:.4f}" for error in errors)
        print(f"| {name}{', noisy' * noisy} | {cells} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=5, help="of 4-fold cross-validation")
    parser.add_argument("--run", nargs="+", choices=["tables", "caveats"], default=["tables"])
    parser.add_argument("--data", help="not needed here; every thesis job accepts it")
    args = parser.parse_args()
    if "tables" in args.run:
        tables(args.runs)
    if "caveats" in args.run:
        caveats()
