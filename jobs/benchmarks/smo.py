"""One tri-class machine on 2,000 rows against scikit-learn's SVC with as many multipliers.

    python jobs/benchmarks/smo.py

A row of the middle group has two multipliers, so the binary problem has that many more rows. It
is drawn by the same generator with the same noise. Times include computing the kernel.
"""

from functools import partial
from statistics import median

import numpy as np
from measured import cpu_seconds, print_table
from sklearn.datasets import make_classification
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from raysl.learners.kernel.matrix import KernelRows
from raysl.methods.tri_class.svm import TriClassLearner

ROWS, REPEATS = 2000, 5
PROBLEMS = [  # columns, share of random labels, kernel, C
    (5, 0.2, "rbf", 32),
    (20, 0.01, "rbf", 1),
    (20, 0.1, "rbf", 32),
    (200, 0.05, "rbf", 32),
    (20, 0.1, "linear", 0.1),
    (200, 0.05, "linear", 0.1),
]


def solve(learner, X, groups):
    return learner.solve(KernelRows.of(learner.function(X), X), groups)


def compare(columns, noise, kernel, C):
    make = partial(
        make_classification,
        n_features=columns,
        n_informative=min(columns - 2, 10),
        flip_y=noise,
        random_state=0,
    )
    X, groups = make(ROWS, n_classes=3)
    binary = make(ROWS + np.sum(groups == 1))
    learner, svc = TriClassLearner(C, kernel), SVC(C=C, kernel=kernel)
    solve(learner, X, groups)  # compiles
    pairs = [
        (cpu_seconds(solve, learner, X, groups), cpu_seconds(svc.fit, *binary))
        for _ in range(REPEATS)
    ]
    ours, theirs = map(median, zip(*pairs, strict=True))
    return (
        columns,
        f"{noise:.0%}",
        kernel,
        C,
        f"{ours:.3f}",
        f"{theirs:.3f}",
        f"{ours / theirs:.2f}",
    )


if __name__ == "__main__":
    header = ("columns", "random labels", "kernel", "C", "tri-class s", "SVC s", "ratio")
    with threadpool_limits(1):
        print_table(header, [compare(*problem) for problem in PROBLEMS])
