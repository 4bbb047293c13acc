"""Rows a second through a Parquet pool with ten members, against pyarrow and scikit-learn.

    python jobs/benchmarks/scan.py --data FOLDER [--repeats 3]

Pools are generated in FOLDER. Both sides scale the columns, score ten random-subspace members
trained on 1,000 rows, and write each row's id, class and confidence to Parquet, on one thread.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

import generate
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measured import cpu_seconds, print_table
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import raysl
from raysl.backends.threads import one_thread
from raysl.workflows.predict.run import predict_files

CASES = [
    ("tree", 20, 1_000_000),
    ("tree", 200, 200_000),
    ("knn", 20, 100_000),
    ("knn", 200, 30_000),
]
PLAIN = {
    "tree": DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=0),
    # By itself scikit-learn would choose a k-d tree for ten columns, where it prunes little.
    "knn": KNeighborsClassifier(1, algorithm="brute"),
}


def matrix(rows):
    names = [name for name in rows.schema.names if name.startswith("x")]
    return np.column_stack([rows[name].to_numpy() for name in names])


def make(count, width, seed):
    """The generator's rows, with noisy mixtures of their columns added up to ``width``."""
    table = generate.rows(count, seed).drop_columns("value")
    X, rng = matrix(table), np.random.default_rng(seed)
    for number in range(X.shape[1], width):
        mix = np.random.default_rng(number).normal(0, X.shape[1] ** -0.5, X.shape[1])
        column = (X @ mix + rng.normal(size=count)).astype(np.float32)
        table = table.append_column(f"x{number}", pa.array(column))
    return table


def only_read(pool):
    for _ in pq.ParquetFile(pool).iter_batches(use_threads=False):
        pass


def reading_seconds(pool):
    """A median, since one read is so short that fetching fresh memory can take most of it."""
    return median(cpu_seconds(only_read, pool) for _ in range(9))


def plain_loop(scaler, members, pool, out):
    schema = pa.schema({"id": pa.int64(), "prediction": pa.int64(), "confidence": pa.float64()})
    with pq.ParquetWriter(out, schema) as writer:
        for batch in pq.ParquetFile(pool).iter_batches(use_threads=False):
            X = scaler.transform(matrix(batch))
            mean = sum(m.predict_proba(X[:, columns]) for m, columns in members) / len(members)
            writer.write(
                pa.table([batch["id"], mean.argmax(axis=1), mean.max(axis=1)], schema=schema)
            )


def compare(folder, scratch, repeats, member, width, count):
    labeled, rows = make(1000, width, 1), make(count, width, 3)
    pool, y = folder / f"scan-{width}-{count}.parquet", labeled["label"].to_numpy()
    if not pool.exists():
        options = {"row_group_size": generate.GROUP_ROWS, "use_dictionary": False}
        pq.write_table(rows.drop_columns("label"), pool, **options)

    model = raysl.CoBCClassifier(member, max_iter=0, random_state=0, backend="local")
    model.fit(labeled.drop_columns(["id", "label"]), y).save(scratch / "model.raysl")
    scaler = StandardScaler().fit(matrix(labeled))
    X = scaler.transform(matrix(labeled))
    subspaces = [fitted.columns for fitted in model._model.predictor.members]
    members = [(clone(PLAIN[member]).fit(X[:, columns], y), columns) for columns in subspaces]

    outs = scratch / "plain.parquet", scratch / "ours.parquet"
    options = {"id": "id", "backend": "local", "overwrite": True}
    ours = partial(predict_files, scratch / "model.raysl", [pool], outs[1], **options)
    ours()  # loads the kernels
    sides = partial(plain_loop, scaler, members, pool, outs[0]), ours
    times = [[reading_seconds(pool), *map(cpu_seconds, sides)] for _ in range(repeats)]
    read, *speeds = (count / median(seconds) for seconds in zip(*times, strict=True))
    cells = [member, width, f"{count:,}", f"{read:,.0f}"]
    for speed, out in zip(speeds, outs, strict=True):
        wrong = pq.read_table(out)["prediction"].to_numpy() != rows["label"].to_numpy()
        cells.append(f"{speed:,.0f} ({speed / read:.2%}), {wrong.mean():.1%}")
    return [*cells, f"{speeds[1] / speeds[0]:.1f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    options.data.mkdir(parents=True, exist_ok=True)
    sides = [f"{side}: rows/s (of reading), error" for side in ("plain loop", "raysl")]
    with one_thread(), tempfile.TemporaryDirectory() as scratch:
        rows = [compare(options.data, Path(scratch), options.repeats, *case) for case in CASES]
    print_table(["members", "columns", "rows", "only reading: rows/s", *sides, "ratio"], rows)


if __name__ == "__main__":
    main()
