"""How fast `auto` predicts, and how fast its student does.

    python jobs/benchmarks/predicting.py --data LARGE TABLES --cache p.jsonl --run auto

The splits and the draws are those of whole_pool.py. A time is the least of five calls of
``predict`` on a data frame of 50,000 pool rows, preprocessing included. The models are kept beside
the cache, so that further turns (--turn) need no fit.
"""

import argparse
import tempfile
import warnings
from contextlib import chdir
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from measured import Measured, cpu_seconds, print_table
from whole_pool import draw_labels, load

import raysl

DISTILLED = ["mnist", "covertype", "har_puc"]
OTHERS = ["shuttle", "protein_homology", "texture", "satimage", "adult", "diamonds", "protein_casp"]
ROWS = 50_000


def scored(model, pool, X_test, y_test):
    predictions = model.predict(X_test)
    wrong = np.sqrt(np.mean((predictions - y_test) ** 2)) if y_test.dtype.kind == "f" else None
    rows = pool.iloc[np.arange(ROWS) % len(pool)]
    seconds = min(cpu_seconds(model.predict, rows) for _ in range(5))
    return float(wrong or 100 * np.mean(predictions != y_test)), ROWS / seconds


def distilled(model, pool, draw):
    from labeling import command

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        model.save("model.raysl")
        pool.to_parquet("pool.parquet", index=False)
        command(f"distill model.raysl pool.parquet --seed {draw} --out small")
        return raysl.load("small")


def fitted(pool, y, draw):
    labeled, regression = draw_labels(y, draw), y.dtype.kind == "f"
    kind = raysl.AutoCommitteeRegressor if regression else raysl.AutoCommitteeClassifier
    return kind(backend="local", random_state=draw).fit(pool.iloc[labeled], y[labeled], pool)


def kept(file, make, *arguments):
    if not file.exists():
        make(*arguments).save(file)
    return raysl.load(file)


def measure(path, draw, run, folder):
    pool, y, *test = load(path)
    name = f"{path.stem}-{draw}.raysl"
    models = {run: kept(folder / run / name, fitted, pool, y, draw)}
    if run == "auto" and path.stem in DISTILLED:
        models["student"] = kept(folder / "student" / name, distilled, models[run], pool, draw)
    return {"found": {name: scored(model, pool, *test) for name, model in models.items()}}


def report(results):
    rows = [
        (*row["key"][:2], name, *values)
        for row in results.rows.values()
        for name, values in row["found"].items()
    ]
    found = pd.DataFrame(rows, columns=["table", "draw", "run", "error", "speed"])
    found = found.groupby(["table", "draw", "run"], as_index=False).max()
    found["speed"] = np.log(found.speed / 1000)
    means = found.groupby(["table", "run"]).agg(
        draws=("draw", "size"), error=("error", "mean"), speed=("speed", "mean")
    )
    speeds, students = [], []
    for table in DISTILLED + OTHERS:
        if (table, "auto") in means.index:
            draws, error, speed = means.loc[table, "auto"]
            speeds.append([table, int(draws), f"{np.exp(speed):,.0f}"])
        if (table, "student") in means.index:
            _, small_error, small_speed = means.loc[table, "student"]
            cells = [f"{error:.3g}", f"{small_error:.3g}", speeds[-1][2]]
            cells += f"{np.exp(small_speed):,.0f}", f"{np.exp(small_speed - speed):.1f}"
            students.append([table, int(draws), *cells])
    print_table(["table", "draws", "1,000 rows/s"], speeds)
    header = ["error: auto", "student", "1,000 rows/s: auto", "student ", "times as fast"]
    print_table(["table", "draws", *header], students)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", nargs="+", type=Path, required=True, help="folders of tables")
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--run", nargs="*", default=[], choices=["auto"])
    parser.add_argument("--tables", nargs="+", default=DISTILLED + OTHERS)
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--turn", type=int, default=0, help="the best of all turns counts")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    paths = {path.stem: path.resolve() for folder in args.data for path in folder.glob("*.parquet")}
    results = Measured(args.cache.resolve())
    for draw, table, run in product(range(args.draws), args.tables, args.run):
        key, models = (table, draw, run, args.turn), results.path.with_suffix(".models")
        results.ensure(key, measure, paths[table], draw, run, models)
    report(results)


if __name__ == "__main__":
    main()
