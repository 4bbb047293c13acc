"""`graph` beside GraphLearning, scikit-learn, and a plain version in FAISS and SciPy.

    python jobs/benchmarks/graphs.py --data LARGE --cache graphs.jsonl --run raysl poisson-mbo ...

The split and the draws are those of whole_pool.py. Every side starts from the rows in memory and
builds its own graph, on one thread. The peers need graphlearning, annoy and faiss-cpu.
"""

import argparse
import os
import tempfile
import time
import warnings
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import numpy as np
from measured import Measured, print_table
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize
from sklearn.semi_supervised import LabelSpreading
from threadpoolctl import threadpool_limits
from whole_pool import draw_labels, load

import raysl
from raysl.ensemble.shares import rebalanced


@cache
def mnist(folder):
    X, y, X_test, y_test = load(folder / "mnist.parquet")
    return X.to_numpy(), y.astype(int), X_test.to_numpy(), y_test.astype(int)


@cache
def million(folder):
    """The pool's digits moved by up to two pixels, on 50 principal axes and of unit length."""
    X, y, X_test, y_test = mnist(folder)
    moves = sorted(np.ndindex(5, 5), key=lambda move: np.hypot(move[0] - 2, move[1] - 2))[:16]
    project = PCA(50, random_state=0).fit(X[:20_000].astype("f4")).transform
    moved = (np.roll(X.reshape(-1, 28, 28), np.subtract(move, 2), (1, 2)) for move in moves)
    pool = np.vstack([project(images.reshape(-1, 784).astype("f4")) for images in moved])[: 10**6]
    test = project(X_test.astype("f4"))
    return normalize(pool), np.tile(y, 16)[: 10**6], normalize(test), y_test


def on_axes(pool, test):
    rows = np.vstack([pool, test]).astype("f4")
    return normalize(PCA(50, random_state=0).fit(rows[:10_000]).transform(rows))


def by_default(pool, labeled, y, test):
    with tempfile.TemporaryDirectory() as os.environ["RAYSL_CACHE"]:
        model = raysl.AutoCommitteeClassifier(backend="local", random_state=0)
        return model.fit(pool[labeled], y, pool).predict(test)


def ours(pool, labeled, y, test, backend="local"):
    with tempfile.TemporaryDirectory() as os.environ["RAYSL_CACHE"]:
        model = raysl.GraphClassifier(backend=backend, random_state=0)
        return model.fit(pool[labeled], y, pool).predict(test)


def poisson_mbo(pool, labeled, y, test):
    """The test rows are in its graph, since it cannot predict others."""
    import graphlearning

    graph = graphlearning.weightmatrix.knn(on_axes(pool, test), 10)
    model = graphlearning.ssl.poisson_mbo(graph, graphlearning.utils.class_priors(y))
    return model.fit_predict(labeled, y)[len(pool) :]


def label_spreading(pool, labeled, y, test):
    rows, marks = on_axes(pool, test), np.full(len(pool), -1)
    marks[labeled] = y
    model = LabelSpreading("knn", n_neighbors=10, alpha=0.99, max_iter=1000)
    return model.fit(rows[: len(pool)], marks).predict(rows[len(pool) :])


def diffuse(graph, sources, alpha, steps=40):
    """Solves (I - alpha graph) x = sources."""
    x, residual, direction = np.zeros_like(sources), sources.copy(), sources.copy()
    squares = np.einsum("ij,ij->j", residual, residual)
    for _ in range(steps):
        moved = direction - alpha * (graph @ direction)
        length = squares / np.einsum("ij,ij->j", direction, moved)
        x += length * direction
        residual -= length * moved
        squares, before = np.einsum("ij,ij->j", residual, residual), squares
        direction = residual + squares / before * direction
    return x


def plain(pool, labeled, y, test):
    """An inverted file of root-n lists with 8 probes, and conjugate gradients on all classes."""
    import faiss
    from scipy import sparse

    index = faiss.index_factory(pool.shape[1], f"IVF{int(len(pool) ** 0.5)},Flat")
    index.train(pool)
    index.add(pool)
    index.nprobe = 8

    def joined(rows, k, skip=0):
        squares, found = (array[:, skip:] for array in index.search(rows, k + skip))
        weights = np.exp(-4 * squares / (squares[:, -1:] + 1e-30))
        entries = weights.ravel(), found.ravel(), np.arange(len(rows) + 1) * k
        return sparse.csr_array(entries, (len(rows), len(pool)))

    graph = joined(pool, 10, skip=1)
    graph = graph + graph.T
    scale = sparse.diags_array(graph.sum(axis=1) ** -0.5)
    sources = joined(pool[labeled], 5).T @ np.eye(y.max() + 1, dtype="f4")[y]
    mass = diffuse((scale @ graph @ scale).tocsr(), sources, 0.99).clip(0) + 1e-12
    probabilities = rebalanced(
        (mass / mass.sum(axis=1, keepdims=True)) ** 3, np.bincount(y) / len(y)
    )
    return (joined(test, 5) @ probabilities).argmax(axis=1)


RUNS = {
    "raysl": (mnist, ours),
    "poisson-mbo": (mnist, poisson_mbo),
    "label-spreading": (mnist, label_spreading),
    "raysl-million": (million, ours),
    "auto-million": (million, by_default),
    "plain-million": (million, plain),
    "ray-1-cpu": (million, partial(ours, backend=raysl.RayOptions(cpus=1))),
    "ray-2-cpus": (million, partial(ours, backend=raysl.RayOptions(cpus=2))),
}


@contextmanager
def on_cores(count):
    """A Ray that starts meanwhile inherits them."""
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[:count])
    yield
    os.sched_setaffinity(0, cores)


def measure(folder, name, draw):
    data, side = RUNS[name]
    with threadpool_limits(1):  # the count changes the last bits of the rows
        pool, y, test, y_test = data(folder)
    labeled = draw_labels(mnist(folder)[1], draw)
    with threadpool_limits(1), on_cores(1 if name == "ray-1-cpu" else None):
        if name.startswith("ray"):  # loads the kernels, and starts Ray if it is used
            side(pool[:20_000], np.arange(100), y[:100], test)
        began = time.process_time(), time.perf_counter()
        predictions = side(pool, labeled, y[labeled], test)
    times = {"cpu": time.process_time() - began[0], "wall": time.perf_counter() - began[1]}
    return times | {"error": 100 * float(np.mean(predictions != y_test))}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--run", nargs="*", default=[], choices=RUNS)
    parser.add_argument("--draws", type=int, default=5)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    results, rows = Measured(args.cache), []
    for draw in range(args.draws):
        for name in args.run:
            results.ensure((name, draw), measure, args.data, name, draw)
    for name in RUNS:
        if runs := results.under(name):
            cpu, wall, error = (np.mean([r[k] for r in runs]) for k in ("cpu", "wall", "error"))
            cpu = "" if name.startswith("ray-") else f"{cpu:.1f}"
            rows.append([name, len(runs), cpu, f"{wall:.1f}", f"{error:.2f}"])
    print_table(["side", "draws", "CPU s", "s", "error %"], rows)


if __name__ == "__main__":
    main()
