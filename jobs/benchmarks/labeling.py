"""Each step of the labeling loop, through the commands and with their defaults.

    python jobs/benchmarks/labeling.py --data LARGE TABLES --cache loop.jsonl --run chosen prior

The splits and budgets are those of whole_pool.py. "suspects" needs cleanlab, and the runs with
capitals need scikit-activeml.
"""

import argparse
import tempfile
import warnings
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import partial
from io import StringIO
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from measured import Measured, print_table
from whole_pool import draw_labels, load

import raysl
from raysl.cli.main import program

FIT = "fit --labeled labeled.parquet --target y --id id --out run"


def command(line):
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        program(f"{line} --backend local --overwrite -q".split(), standalone_mode=False)


def written(path):
    """The pool with its labels, which pool.parquet lacks, and the test rows."""
    X, y, X_test, y_test = load(path)
    table = X.reset_index(drop=True).assign(id=np.arange(len(y)), y=y)
    table.drop(columns="y").to_parquet("pool.parquet")
    return table, X_test, y_test


def error(model, X, y):
    """The commands read classes such as "7" as numbers."""
    if not hasattr(model, "classes_"):
        return np.sqrt(np.mean(np.square(model.predict(X) - y)))
    return 100 * np.mean(model.predict(X).astype(str) != y.astype(str))


def chosen(path, draw):
    """Error with the budget spent in four batches."""
    table, X_test, y_test = written(path)
    batch = f"--count {max(100, 4 * table.y.nunique()) // 4} --seed {draw} --out ask.parquet"
    asked = pd.DataFrame()
    for ask in ["sample pool.parquet --target y --id id"] + ["query run pool.parquet"] * 3:
        command(f"{ask} {batch}")
        asked = pd.concat([asked, pd.read_parquet("ask.parquet")])
        asked.assign(y=table.y.to_numpy()[asked.id]).to_parquet("labeled.parquet", index=False)
        command(f"{FIT} --unlabeled pool.parquet --seed {draw}")
    return {"error %": error(raysl.load("run"), X_test, y_test)}


def fitted_on(rows, table, X_test, y_test, draw):
    table.iloc[rows].to_parquet("labeled.parquet", index=False)
    command(f"{FIT} --unlabeled pool.parquet --seed {draw}")
    return {"error %": error(raysl.load("run"), X_test, y_test)}


def random(path, draw):
    """The same budget, drawn uniformly: with no labels, one cannot draw by class."""
    table, *test = written(path)
    rows = np.random.default_rng(draw).permutation(len(table))[: max(100, 4 * table.y.nunique())]
    return fitted_on(rows, table, *test, draw)


def chosen_values(path, draw):
    """RMSE from 200 rows in four batches, over that from 200 random rows."""
    table, *test = written(path)
    batch, asked = f"--count 50 --seed {draw} --out ask.parquet", pd.DataFrame()
    fit = f"{FIT} --task regression --unlabeled pool.parquet --seed {draw}"
    first = "sample pool.parquet --target y --id id --task regression"
    for ask in [first] + ["query run pool.parquet"] * 3:
        command(f"{ask} {batch}")
        asked = pd.concat([asked, pd.read_parquet("ask.parquet")])
        asked.assign(y=table.y.to_numpy()[asked.id]).to_parquet("labeled.parquet", index=False)
        command(fit)
    ours = error(raysl.load("run"), *test)
    table.sample(200, random_state=draw).to_parquet("labeled.parquet", index=False)
    command(fit)
    return {"RMSE, chosen over random": ours / error(raysl.load("run"), *test)}


def peer(strategy, path, draw):
    """`auto` on the rows that scikit-activeml picks among 10,000, by a logistic regression."""
    import skactiveml.pool
    from skactiveml.classifier import SklearnClassifier
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import normalize, scale

    table, *test = written(path)
    X, truth = table[:10_000].drop(columns=["id", "y"]), table.y.factorize()[0]
    X = TfidfVectorizer(sublinear_tf=True).fit_transform(X.text) if "text" in X else X.to_numpy("f")
    if X.shape[1] > 100:
        X = 10 * normalize(TruncatedSVD(100, random_state=0).fit_transform(X))
    else:
        X = scale(X)
    y, count = np.full(len(X), np.nan), int(truth.max()) + 1
    model = SklearnClassifier(LogisticRegression(), classes=np.arange(count), random_state=draw)
    picker = getattr(skactiveml.pool, strategy)(random_state=draw)
    for _ in range(4):
        more = {} if strategy == "TypiClust" else {"clf": model}
        rows = picker.query(X, y, batch_size=max(100, 4 * count) // 4, **more)
        y[rows] = truth[rows]
    return fitted_on(np.flatnonzero(y == y), table, *test, draw)


def missing(path, draw):
    """How many classes 20 queries find, when each in turn has no label."""
    table, found = written(path)[0], 0
    labeled = table.iloc[draw_labels(table.y.to_numpy(), draw)]
    for name in table.y.unique():
        labeled[labeled.y != name].to_parquet("labeled.parquet", index=False)
        command(f"{FIT} --unlabeled pool.parquet --seed {draw}")
        command("query run pool.parquet --count 20 --out ask.parquet")
        found += name in table.y[pd.read_parquet("ask.parquet").id].tolist()
    return {"classes": table.y.nunique(), "found": found}


def suspects(path, draw):
    """The share of flipped labels among the 30 top suspects, with 30 of 300 flipped."""
    from cleanlab.rank import get_label_quality_scores
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    labeled, rng = written(path)[0].sample(300, random_state=draw), np.random.default_rng(draw)
    classes, y = np.unique(labeled.y, return_inverse=True)
    y[:30] = (y[:30] + rng.integers(1, len(classes), 30)) % len(classes)
    labeled.assign(y=classes[y]).to_parquet("labeled.parquet", index=False)
    command(f"{FIT} --unlabeled pool.parquet --seed {draw}")
    found = {"raysl": pd.read_csv("run/suspect_labels.csv").id[:30].isin(labeled.id[:30]).mean()}
    linear = make_pipeline(StandardScaler(), LogisticRegression())
    for name, model in {"linear": linear, "boosted": HistGradientBoostingClassifier()}.items():
        held = cross_val_predict(
            model, labeled.drop(columns=["id", "y"]), y, method="predict_proba"
        )
        found[f"cleanlab, {name}"] = np.mean(get_label_quality_scores(y, held).argsort()[:30] < 30)
    return found


def intervals(path, draw):
    """Coverage of 90% intervals with 500 checked rows, also by fifths of the target."""
    table, X_test, y_test = written(path)
    rows = table.sample(600, random_state=draw)
    rows[:100].to_parquet("labeled.parquet", index=False)
    rows[100:].to_parquet("checked.parquet", index=False)
    X_test.assign(id=-1 - np.arange(len(y_test))).to_parquet("test.parquet", index=False)
    command(f"{FIT} --unlabeled pool.parquet --seed {draw}")
    command("predict run test.parquet --checked checked.parquet --coverage 0.9 --out out.parquet")
    out = pd.read_parquet("out.parquet")
    inside = ((out.lower <= y_test) & (y_test <= out.upper)).to_numpy()
    fifths = np.array_split(inside[y_test.argsort()], 5)
    return {
        "all": inside.mean(),
        "lowest fifth": fifths[0].mean(),
        "highest fifth": fifths[4].mean(),
    }


def prior(path, draw):
    """The percentage flagged as the rare class, when half of 200 labels are of it."""
    table = written(path)[0]
    table.groupby("y").sample(100, random_state=draw).to_parquet("labeled.parquet", index=False)
    rare = table.y.value_counts().idxmin()
    command(f"{FIT} --unlabeled pool.parquet --seed {draw}")
    found = {"true %": 100 * np.mean(table.y == rare)}
    for name in "labels", "pool":
        command(f"predict run pool.parquet --prior {name} --out out.parquet")
        predictions = pd.read_parquet("out.parquet").prediction
        found[f"--prior {name}"] = 100 * np.mean(predictions.astype(str) == str(rare))
    return found


LARGE = ["mnist", "har_puc", "banking77"]
VALUES = [
    "abalone",
    "california-housing",
    "concrete",
    "diamonds",
    "house8L",
    "kin8nm",
    "protein_casp",
]
RUNS = {
    "chosen": (chosen, LARGE),
    "random": (random, LARGE),
    **{name: (partial(peer, name), LARGE) for name in ("TypiClust", "Badge", "Clue")},
    "missing": (missing, ["texture"]),
    "suspects": (suspects, ["texture"]),
    "intervals": (intervals, ["diamonds"]),
    "prior": (prior, ["protein_homology"]),
    "values": (chosen_values, VALUES),
}


def measure(run, path, draw):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        return {name: float(value) for name, value in run(path, draw).items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", nargs="+", type=Path, required=True, help="folders of tables")
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--run", nargs="*", default=list(RUNS), choices=RUNS)
    parser.add_argument("--tables", nargs="*", help="in place of each run's own")
    parser.add_argument("--draws", type=int, default=5)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    paths = {path.stem: path.resolve() for folder in args.data for path in folder.glob("*.parquet")}
    results = Measured(args.cache.resolve())
    for name in args.run:
        run, tables = RUNS[name]
        for table, draw in product(args.tables or tables, range(args.draws)):
            results.ensure((name, table, draw), measure, run, paths[table], draw)
    report(results)


def report(results):
    """One table of the ways to pick rows, and one for each other run."""
    picking = []
    for name, (_, tables) in RUNS.items():
        found = {table: pd.DataFrame(results.under(name, table)) for table in tables}
        if not all(map(len, found.values())):
            continue
        means = {table: frame.drop(columns="key").mean() for table, frame in found.items()}
        cells = {table: [f"{value:.3g}" for value in row] for table, row in means.items()}
        draws = min(map(len, found.values()))
        if tables is LARGE:
            picking.append([name, draws, *(row[0] for row in cells.values())])
        else:
            rows = [[table, draws, *row] for table, row in cells.items()]
            print_table(["table", "draws", *means[tables[0]].index], rows)
    print_table(["error %", "draws", *LARGE], picking)


if __name__ == "__main__":
    main()
