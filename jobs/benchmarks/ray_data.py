"""`raysl predict` beside Ray Data with scikit-learn: ten trees, from Parquet to Parquet.

    python jobs/benchmarks/ray_data.py --data FOLDER [--rows 10_000_000]

Each side is a whole program, timed from its start, with every core of the machine. Ray's own
defaults contact outside addresses, so run this where there is no route out.
"""

import argparse
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import generate
import numpy as np
import pyarrow.parquet as pq
from measured import print_table
from scan import PLAIN, matrix
from sklearn.base import clone

import raysl

RAY_DATA = """
import pickle, sys, numpy as np, ray
members, names = pickle.load(open(sys.argv[1], "rb"))
def score(batch):
    X = np.column_stack([batch[name] for name in names])
    mean = sum(tree.predict_proba(X[:, columns]) for tree, columns in members) / len(members)
    return {"id": batch["id"], "prediction": mean.argmax(axis=1), "confidence": mean.max(axis=1)}
ray.init(include_dashboard=False)
ray.data.read_parquet(sys.argv[2]).map_batches(score, batch_size=65_536).write_parquet(sys.argv[3])
"""


def error(out):
    """On the pool's first file, whose labels the generator gives again."""
    predicted = pq.read_table(out, filters=[("id", "<", generate.FILE_ROWS)]).sort_by("id")
    truth = generate.rows(generate.FILE_ROWS, (3, 0))["label"].to_numpy()
    return np.mean(predicted["prediction"].to_numpy() != truth)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    pool, labeled = generate.pool(args.data, args.rows), generate.rows(1000, 1)
    X, y = matrix(labeled), labeled["label"].to_numpy()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = raysl.CoBCClassifier("tree", max_iter=0, random_state=0, backend="local")
        model.fit(labeled.select(generate.FEATURES), y).save(folder / "model.raysl")
        subspaces = [member.columns for member in model._model.predictor.members]
        members = [(clone(PLAIN["tree"]).fit(X[:, columns], y), columns) for columns in subspaces]
        (folder / "trees").write_bytes(pickle.dumps((members, generate.FEATURES)))
        sides = {
            "Ray Data": ["-c", RAY_DATA, folder / "trees", pool],
            "raysl": ["-m", "raysl", "predict", folder / "model.raysl", pool, "--id=id", "--out"],
        }
        times = {side: [] for side in sides}
        for repeat in range(args.repeats):
            for side, command in sides.items():
                began, out = time.perf_counter(), folder / f"{side} {repeat}"
                subprocess.run([sys.executable, *command, out], check=True, capture_output=True)
                times[side].append(time.perf_counter() - began)
        theirs = median(times["Ray Data"])
        rows = [
            [side, f"{median(seconds):.1f}", f"{theirs / median(seconds):.1f}", f"{error(out):.1%}"]
            for (side, seconds), out in zip(times.items(), sorted(folder.glob("* 0")), strict=True)
        ]
    print_table(["side", "s", "times as fast", "error"], rows)


if __name__ == "__main__":
    main()
