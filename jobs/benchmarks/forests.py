"""The same fitted trees in scikit-learn, ONNX Runtime and raysl, on rows in memory.

    python jobs/benchmarks/forests.py

It needs onnxruntime and skl2onnx. Times are medians of five alternating runs on one thread.
"""

from statistics import median

import generate
import numpy as np
import onnxruntime
from measured import cpu_seconds, print_table
from scan import matrix
from skl2onnx import to_onnx
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from raysl.learners.sklearn.convert import convert

ROWS, BLOCK = 204_800, 8192
CASES = {
    "10 trees, 1,000 labels": (RandomForestClassifier(10, min_samples_leaf=2), 1_000),
    "100 extra trees, 100 labels": (ExtraTreesClassifier(100), 100),
    "10 trees, 20,000 labels": (RandomForestClassifier(10, min_samples_leaf=2), 20_000),
}


def in_onnx(forest, X):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    graph = to_onnx(forest, X[:1], options={"zipmap": False}).SerializeToString()
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    return lambda rows: session.run(["probabilities"], {"X": rows})[0]


def in_blocks(predict, X):
    return np.concatenate([predict(X[at : at + BLOCK]) for at in range(0, len(X), BLOCK)])


def compare(forest, labels):
    labeled, rows = generate.rows(labels, 1), generate.rows(ROWS, 3)
    X, y, pool = matrix(labeled), labeled["label"].to_numpy(), matrix(rows)
    forest.set_params(random_state=0).fit(X, y)
    sides = forest.predict_proba, in_onnx(forest, X), convert(forest, X, y, 4).predict
    wrong = [in_blocks(side, pool).argmax(axis=1) != rows["label"].to_numpy() for side in sides]
    times = [[cpu_seconds(in_blocks, side, pool) for side in sides] for _ in range(5)]
    pairs = zip(zip(*times, strict=True), wrong, strict=True)
    return [f"{ROWS / median(seconds):,.0f}, {missed.mean():.1%}" for seconds, missed in pairs]


if __name__ == "__main__":
    lines = [[name, *compare(*case)] for name, case in CASES.items()]
    print_table(["rows/s, error", "scikit-learn", "ONNX Runtime", "raysl"], lines)
