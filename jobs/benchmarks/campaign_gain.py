"""What the default campaign gains on a plain fit, beside peers that get the same CPU time.

    python jobs/benchmarks/campaign_gain.py --data TABLES --cache gain.jsonl --run plain campaign
    PEERS/bin/python jobs/benchmarks/campaign_gain.py --data TABLES --cache gain.jsonl \\
        --run tune autogluon

Run with another version of raysl on the path, `--run earlier` records that version's plain fit.
Each draw shuffles a table into test rows (35%, at most 3,000), 300 labeled rows and a pool of at
most 3,000. Tables of under 600 rows are left out.
"""

import argparse
import tempfile
import time
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from measured import Measured, cpu_seconds, print_table

LABELS, MOST_ROWS, FEWEST_ROWS = 300, 3_000, 600


def split(path, draw):
    X = pd.read_parquet(path)
    y = X.pop("target").to_numpy()
    order, tested = (
        np.random.default_rng(draw).permutation(len(y)),
        min(MOST_ROWS, len(y) * 35 // 100),
    )
    test, labeled, pool = np.split(order, [tested, tested + LABELS])
    return X.iloc[labeled], y[labeled], X.iloc[pool[:MOST_ROWS]], X.iloc[test], y[test]


def loss(predictions, y):
    if y.dtype.kind == "f":
        return float(np.sqrt(np.mean((predictions - y) ** 2)))
    return float(100 * np.mean(predictions != y))


def plain(X, y, pool, draw, _):
    import raysl

    kind = raysl.AutoCommitteeRegressor if y.dtype.kind == "f" else raysl.AutoCommitteeClassifier
    return kind(backend="local", random_state=draw).fit(X, y, pool).predict, {}


def campaign(X, y, pool, draw, _):
    import raysl

    task = "regression" if y.dtype.kind == "f" else "classification"
    found = raysl.sweep("auto", X, y, pool, task=task, backend="local", random_state=draw)
    search = found.summary["search"]
    facts = {"outcome": search["against_plain"]["outcome"], "members": len(search["committee"])}
    return found.best_estimator.predict, facts | {"kept": search["kept_defaults"]}


def tune(X, y, _, draw, seconds):
    """Only the CPU time inside its trials counts, so Ray's and Optuna's own is free."""
    import lightgbm
    import ray
    from ray import tune
    from ray.tune.search.optuna import OptunaSearch
    from sklearn.model_selection import KFold, cross_val_predict

    texts = X.select_dtypes(exclude="number")
    kinds = {name: pd.CategoricalDtype(texts[name].dropna().unique()) for name in texts}
    kind = lightgbm.LGBMRegressor if y.dtype.kind == "f" else lightgbm.LGBMClassifier

    def coded(rows):
        return rows.astype(kinds).set_axis(range(rows.shape[1]), axis=1)

    def model(config):
        return kind(**config, subsample_freq=1, n_jobs=1, verbose=-1, random_state=draw)

    def objective(config):
        began, folds = time.process_time(), KFold(5, shuffle=True, random_state=draw)
        found = loss(cross_val_predict(model(config), coded(X), y, cv=folds), y)
        return {"loss": found, "seconds": time.process_time() - began}

    class Budget(tune.Stopper):
        spent = 0.0

        def __call__(self, trial, result):
            Budget.spent += result["seconds"]
            return True

        def stop_all(self):
            return Budget.spent >= seconds

    space = {
        "n_estimators": tune.lograndint(30, 400),
        "learning_rate": tune.loguniform(0.02, 0.3),
        "num_leaves": tune.lograndint(3, 40),
        "min_child_samples": tune.lograndint(2, 30),
        "colsample_bytree": tune.uniform(0.2, 1),
        "subsample": tune.uniform(0.5, 1),
        "reg_lambda": tune.loguniform(1e-3, 10),
        "extra_trees": tune.choice([False, True]),
    }
    ray.init(num_cpus=1, include_dashboard=False, log_to_driver=False, ignore_reinit_error=True)
    with tempfile.TemporaryDirectory() as folder:
        settings = {"search_alg": OptunaSearch(seed=draw), "num_samples": -1, "reuse_actors": True}
        results = tune.Tuner(
            objective,
            param_space=space,
            tune_config=tune.TuneConfig(metric="loss", mode="min", **settings),
            run_config=tune.RunConfig(storage_path=folder, stop=Budget(), verbose=0),
        ).fit()
        fitted = model(results.get_best_result().config).fit(coded(X), y)
    return lambda rows: fitted.predict(coded(rows)), {
        "trials": len(results),
        "seconds": Budget.spent,
    }


def autogluon(X, y, _, draw, seconds):
    from autogluon.tabular import TabularPredictor

    predictor = TabularPredictor(
        "target",
        problem_type="regression" if y.dtype.kind == "f" else None,
        path=tempfile.mkdtemp(),
        verbosity=0,
        learner_kwargs={"label_count_threshold": 2, "random_state": draw},
    )
    bagging = {
        "num_bag_folds": 5,
        "ag_args_ensemble": {"fold_fitting_strategy": "sequential_local"},
    }
    predictor.fit(X.assign(target=y), time_limit=seconds, num_cpus=1, **bagging)
    return lambda rows: predictor.predict(rows).to_numpy(), {"models": len(predictor.model_names())}


RUNS = {
    "earlier": plain,
    "plain": plain,
    "campaign": campaign,
    "tune": tune,
    "autogluon": autogluon,
}


def measure(path, draw, run, results):
    X, y, pool, X_test, y_test = split(path, draw)
    budget = results.rows.get((path.stem, draw, "campaign"), {}).get("seconds")
    began = time.process_time()
    predict, facts = RUNS[run](X, y, pool, draw, budget)
    seconds = time.process_time() - began
    found = {"error": loss(predict(X_test), y_test), "seconds": seconds} | facts
    if run in ("earlier", "plain"):
        rows = X_test.sample(20_000, replace=True, random_state=0)
        found["predicting"] = cpu_seconds(predict, rows)
    return found | {"task": "RMSE" if y.dtype.kind == "f" else "error"}


def report(results):
    frame = pd.DataFrame(results.rows.values())
    frame[["table", "draw", "run"]] = frame["key"].tolist()
    frame = frame[frame["draw"].isin(frame.query("run == 'campaign'")["draw"])]
    means = frame.pivot_table(["error", "seconds", "predicting"], ["task", "table"], "run")
    errors, first = means["error"], frame.query("draw == 0").pivot_table("error", "table", "run")

    def shown(value):
        return f"{value:,.0f}" if value > 999 else f"{value:.3g}"

    ratio, peers = errors["campaign"] / errors["plain"], ["campaign", "tune", "autogluon"]
    rows = [
        [
            table,
            *map(shown, errors.loc[(task, table), ["earlier", "plain", "campaign"]]),
            f"{ratio[task, table]:.2f}",
            f"{means['seconds', 'campaign'][task, table]:.0f}",
            *map(shown, first.reindex(columns=peers).loc[table]),
        ]
        for task, table in errors.index
    ]
    ours = ["0.1.0's plain fit", "plain fit", "campaign", "campaign / plain", "CPU s"]
    print_table(["error % or RMSE", *ours, "draw 0: campaign", "Ray Tune", "AutoGluon"], rows)

    since = {
        name: means[name, "plain"] / means[name, "earlier"] for name in means.columns.levels[0]
    }
    by_task, runs = since["error"].groupby("task").mean(), frame.query("run == 'campaign'")
    facts = {
        "Campaign / plain fit: mean, and worst table": f"{ratio.mean():.3f}, {ratio.max():.3f}",
        "Campaigns that kept the plain fit": f"{runs['kept'].sum()} of {len(runs)}",
        "Members of a saved committee, on average": f"{runs['members'].mean():.1f}",
        "Plain fit / 0.1.0's: error, and RMSE": f"{by_task['error']:.3f}, {by_task['RMSE']:.3f}",
        "Plain fit / 0.1.0's: CPU time of a fit, and of a prediction": (
            f"{since['seconds'].mean():.2f}, {since['predicting'].mean():.2f}"
        ),
    }
    for peer, name in ("tune", "Ray Tune"), ("autogluon", "AutoGluon"):
        if peer in first:
            wins = (first["campaign"] < first[peer]).sum()
            facts[f"Tables on which the campaign beats {name}"] = f"{wins} of {len(first)}"
    print_table(["measure", "result"], facts.items())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--run", nargs="*", default=[], choices=RUNS, help="with none, it reports")
    parser.add_argument("--draws", type=int, nargs="+", default=[0, 1, 2])
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    paths = [
        p for p in sorted(args.data.glob("*.parquet")) if len(pd.read_parquet(p)) >= FEWEST_ROWS
    ]
    results = Measured(args.cache)
    for run in {"plain", "earlier"} & set(args.run):  # so that no table pays for the imports
        for path in paths[:2]:
            measure(path, 0, run, results)
    for draw, path, run in product(args.draws, paths, args.run):
        results.ensure((path.stem, draw, run), measure, path, draw, run, results)
    if not args.run:
        report(results)
