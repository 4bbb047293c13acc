"""Compare `auto` with a careful labels-only baseline and with other semi-supervised libraries.

    python jobs/benchmarks/auto.py --data TABLES --cache auto.jsonl --run baseline no-pool auto
    PEERS/bin/python jobs/benchmarks/auto.py --data TABLES --cache auto.jsonl --run peers

Each fit adds a line to the cache and is never repeated. The tables are printed from the cache.
"""

import argparse
import json
import time
import warnings
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

LARGE = ["adult", "coil", "g241n", "letter", "mfeat", "satimage", "texture"]  # 1,500 rows or more
SMALL = [
    "anneal", "autos", "bupa", "german-credit", "glass", "heart-cleveland", "hepatitis",
    "ionosphere", "pima", "vehicle", "wisconsin-breast",
]  # fmt: skip
REGRESSION = ["abalone", "california-housing", "concrete", "diamonds", "house8L", "kin8nm"]
VIEWS = ["fac", "fou", "kar", "mor", "pix", "zer"]
# The files alternate between the halves. The defaults were chosen on the first half alone.
FILES = LARGE + SMALL + REGRESSION
HALVES = {"development": FILES[::2], "held-out": FILES[1::2]}
PEERS = ["LabelSpreading", "SelfTraining", "CoBC", "CoForest", "TriTraining"]
TEST_ROWS, POOL_ROWS = 2_000, 3_000


@dataclass
class Split:
    X: pd.DataFrame
    y: np.ndarray
    pool: pd.DataFrame
    X_test: pd.DataFrame
    y_test: np.ndarray
    regression: bool

    def matrices(self):
        """The labeled, pool and test rows as a user would prepare them for scikit-learn."""
        numeric = list(self.X.select_dtypes("number"))
        text = [name for name in self.X if name not in numeric]
        encoder = make_column_transformer(
            (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numeric),
            (OneHotEncoder(handle_unknown="ignore", sparse_output=False), text),
        ).fit(self.X)
        return [encoder.transform(rows) for rows in (self.X, self.pool, self.X_test)]

    def error(self, predictions):
        if self.regression:
            return float(np.sqrt(np.mean((predictions - self.y_test) ** 2)))
        return 100 * float(np.mean(predictions != self.y_test))


def tables(files):
    return [
        table
        for file in files
        for table in ([f"mfeat {view}" for view in VIEWS] if file == "mfeat" else [file])
    ]


def make_split(folder, table, seed, labels=None, stratify=True):
    """30% of the rows are the test set; the labeled rows and the pool come from the rest."""
    file, _, view = table.partition(" ")
    X = pd.read_parquet(Path(folder) / f"{file}.parquet")
    y = X.pop("target").to_numpy()
    X = X.filter(regex=f"^{view}")
    regression = file in REGRESSION
    if not regression:
        y = np.unique(y, return_inverse=True)[1]
    if labels is None:
        labels = 200 if regression else 50 if len(y) < 500 else max(100, 10 * (y.max() + 1))

    def divide(rows, count, stratify):
        strata = y[rows] if stratify and not regression else None
        return train_test_split(rows, train_size=count, stratify=strata, random_state=seed)

    test, rest = divide(np.arange(len(y)), min(TEST_ROWS, int(0.3 * len(y))), True)
    labeled, pool = divide(rest, int(labels), stratify)
    return Split(
        X.iloc[labeled], y[labeled], X.iloc[pool[:POOL_ROWS]], X.iloc[test], y[test], regression
    )


def run_baseline(split, seed):
    from raysl.methods.supervised.baseline import BaselineClassifier, BaselineRegressor

    X, _, X_test = split.matrices()
    model = (BaselineRegressor if split.regression else BaselineClassifier)(random_state=seed)
    return {"error": split.error(model.fit(X, split.y).predict(X_test)), "chosen": model.chosen_}


def run_peer(name, split, seed):
    from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
    from sslearn.wrapper import CoForest, CoTrainingByCommittee, TriTraining

    subspaces = BaggingClassifier(
        KNeighborsClassifier(1), max_features=0.5, bootstrap=False, random_state=seed
    )
    model = {
        "LabelSpreading": LabelSpreading(kernel="knn"),
        "SelfTraining": SelfTrainingClassifier(RandomForestClassifier(50, random_state=seed)),
        "CoBC": CoTrainingByCommittee(subspaces, max_iterations=30, random_state=seed),
        "CoForest": CoForest(random_state=seed),
        "TriTraining": TriTraining(random_state=seed),
    }[name]
    X, pool, X_test = split.matrices()
    model.fit(np.vstack([X, pool]), np.r_[split.y, np.full(len(pool), -1)])
    return {"error": split.error(model.predict(X_test))}


def run_auto(split, seed, **params):
    import raysl

    kind = raysl.AutoCommitteeRegressor if split.regression else raysl.AutoCommitteeClassifier
    model = kind(backend="local", random_state=seed, **params).fit(split.X, split.y, split.pool)
    if split.regression:
        predictions, spread = model.predict(split.X_test, return_std=True)
        row = {"covered": float(np.mean(np.abs(predictions - split.y_test) <= 2 * spread))}
    else:
        probabilities = model.predict_proba(split.X_test)
        predictions = model.classes_[probabilities.argmax(axis=1)]
        row = {"confidence": 100 * float(probabilities.max(axis=1).mean())}
    return row | {"error": split.error(predictions), "uses_pool": model.selection_["uses_pool"]}


RUNNERS = {"baseline": run_baseline, "no-pool": partial(run_auto, max_iter=0), "auto": run_auto}
RUNNERS |= {name: partial(run_peer, name) for name in PEERS}


def measure(args):
    names = [n for name in args.run for n in (PEERS if name == "peers" else [name])]
    lines = args.cache.read_text().splitlines() if args.cache.exists() else []
    done = {(row["table"], row["seed"], row["model"]) for row in map(json.loads, lines)}
    for table, seed, name in product(tables(args.files), range(args.splits), names):
        if (table, seed, name) in done or (name in PEERS and table in REGRESSION):
            continue
        split = make_split(args.data, table, seed, args.labels, not args.unstratified)
        start = time.process_time()
        row = RUNNERS[name](split, seed)
        row |= {"table": table, "seed": seed, "model": name, "labels": len(split.y)}
        with args.cache.open("a") as cache:
            print(json.dumps(row | {"seconds": time.process_time() - start}), file=cache)


def show(title, frame):
    print(f"\n### {title}\n")
    rows = [["", *frame], ["---"] * (frame.shape[1] + 1), *frame.fillna("").itertuples()]
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |")


def report(results):
    errors = results.pivot_table("error", "table", "model")
    auto = results[results.model == "auto"].groupby("table")
    ratios = pd.DataFrame(
        {
            "auto / baseline": errors["auto"] / errors["baseline"],
            "no pool / baseline": errors["no-pool"] / errors["baseline"],
            "auto / no pool": errors["auto"] / errors["no-pool"],
        }
    )
    groups = {"1,500 rows or more": LARGE, "smaller tables": SMALL, "regression": REGRESSION}
    summary = {}
    for (group, files), (half, members) in product(
        groups.items(), [*HALVES.items(), ("all", FILES)]
    ):
        if names := [t for t in tables(files) if t in tables(members) and t in errors.index]:
            group_errors = errors.loc[names]
            worst = group_errors["auto"] - group_errors["baseline"]
            worst = 100 * worst / group_errors["baseline"] if files is REGRESSION else worst
            summary[f"{group}, {half} ({len(names)})"] = {
                **ratios.loc[names].mean().map("{:.3f}".format),
                "worst table": f"{worst.max():+.1f}{'%' if files is REGRESSION else ' points'}",
            }
    show("Mean ratio of errors", pd.DataFrame(summary).T)

    ranks = {}
    shown = [name for name in RUNNERS if name in errors]
    for half, files in HALVES.items():
        names = [table for table in tables(files) if table in errors.index]
        frame = errors.loc[names, shown].map(
            lambda e: f"{e:,.0f}" if e > 100 else f"{e:#.3g}", na_action="ignore"
        )
        frame.insert(0, "labels", auto.labels.first())
        frame.insert(
            4, "pool used", auto.uses_pool.agg(lambda used: f"{sum(used):.0f}/{len(used)}")
        )
        show(f"Test error (%) or RMSE, {half} tables", frame.rename(columns={"no-pool": "no pool"}))
        ranked = errors.loc[names, shown].drop(columns="no-pool").dropna().rank(axis=1)
        ranks[half] = ranked.mean().round(2)
    show("Average rank, classification", pd.DataFrame(ranks).T)

    gaps = (auto.confidence.mean() + errors["auto"] - 100).dropna()
    print(f"\nConfidence less accuracy: {gaps.min():+.1f} to {gaps.max():+.1f} points by table,")
    print(f"{gaps.abs().mean():.1f} in size on average.")
    if "covered" in results:
        covered = auto.covered.mean()
        print(f"Test values within two spreads: {covered.min():.0%} to {covered.max():.0%}.")
    print(f"CPU seconds a fit: {auto.seconds.mean().mean():.1f}.")


def time_large_pool():
    from sklearn.datasets import make_classification, make_friedman1

    import raysl

    for kind, (X, y) in {
        raysl.AutoCommitteeClassifier: make_classification(
            20_200, 20, n_informative=10, n_classes=4, random_state=0
        ),
        raysl.AutoCommitteeRegressor: make_friedman1(20_200, 20, random_state=0),
    }.items():
        start = time.process_time()
        kind(backend="local", random_state=0).fit(X[:200], y[:200], X[200:])
        print(f"{kind.__name__}, pool 20,000 by 20: {time.process_time() - start:.1f} CPU seconds")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", required=True, help="the folder of Parquet tables")
    parser.add_argument("--cache", type=Path, required=True, help="one for each protocol")
    parser.add_argument("--run", nargs="*", default=[], choices=[*RUNNERS, "peers"])
    parser.add_argument("--files", nargs="*", default=FILES, choices=FILES)
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--labels", type=int, help="the same count for every table")
    parser.add_argument("--unstratified", action="store_true", help="draw the labels at random")
    parser.add_argument("--time", action="store_true", help="also time a pool of 20,000 rows")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    measure(args)
    results = pd.read_json(args.cache, lines=True)
    if {"auto", "no-pool", "baseline"} <= set(results.model):
        report(results)
    if args.time:
        time_large_pool()


if __name__ == "__main__":
    main()
