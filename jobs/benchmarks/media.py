"""Embedding speed, and what text adds to other columns.

python jobs/benchmarks/media.py --data LARGE --run speed reviews views
"""

import argparse
import os
import tempfile
import time
import warnings
from contextlib import redirect_stdout
from io import StringIO
from itertools import product
from pathlib import Path

import numpy as np
from measured import print_table
from sklearn.metrics import balanced_accuracy_score
from whole_pool import RUNS, draw_labels, load

import raysl
from raysl.cli.main import program

MINILM = RUNS["minilm"]["preprocess"]["embed"]


def speed(args):
    """Wall time with the model loaded and an empty cache."""
    import torch
    from sentence_transformers import SentenceTransformer

    torch.set_num_threads(1)
    texts = load(args.data / "banking77.parquet")[0][:8192].reset_index(drop=True)
    model = SentenceTransformer(MINILM, device="cpu")

    def ours(*flags):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["RAYSL_CACHE"] = folder
            texts.to_parquet(source := f"{folder}/texts.parquet")
            words = ["embed", source, "--embed", MINILM, "--out", f"{folder}/out", "-q", *flags]
            with redirect_stdout(StringIO()):
                program(words, standalone_mode=False)

    ways = {
        "sentence-transformers' encode, 1 core": lambda: model.encode(texts.text.tolist()),
        "raysl embed, 1 core": lambda: ours("--backend", "local"),
        "raysl embed, 2 cores on Ray": lambda: ours("--backend", "ray", "--cpus", "2"),
    }
    whole, rates = texts, {}
    for name, embed in ways.items():
        texts = whole[:2048].assign(text=lambda own: own.text.str[:20] + own.index.astype(str))
        embed()  # loads the model in each process
        texts, began = whole, time.perf_counter()
        embed()
        rates[name] = len(texts) / (time.perf_counter() - began)
    first = next(iter(rates.values()))
    rows = [[name, f"{rate:.0f}", f"{rate / first:.2f}"] for name, rate in rates.items()]
    print_table(["MiniLM on banking77", "texts a second", "ratio"], rows)


def reviews(args):
    pool, y, X_test, y_test = load(args.data / "clothing_reviews.parquet")
    kinds = {"all": list(pool), "text": ["text"], "others": [c for c in pool if c != "text"]}
    means = []
    for columns in kinds.values():
        scores = []
        for draw in range(args.draws):
            rows, X = draw_labels(y, draw), pool[columns]
            model = raysl.AutoCommitteeClassifier(scoring="balanced_accuracy", random_state=draw)
            model.set_params(backend="local").fit(X.iloc[rows], y[rows], X)
            scores.append(balanced_accuracy_score(y_test, model.predict(X_test[columns])))
        means.append(f"{100 * np.mean(scores):.1f}")
    print_table(["columns", *kinds], [["balanced accuracy %", *means]])


def views(args):
    """Methods that co-train the orientation and pixel views, before and after the pool."""
    pool, y, X_test, y_test = load(args.data / "mnist.parquet")
    pool, features, table = pool[:20_000], raysl.Features(image_shape=(28, 28)), []
    for kind in raysl.CoTrainingClassifier, raysl.CoEMClassifier:
        errors = []
        for draw, rounds in product(range(args.draws), (0, 10)):
            rows = draw_labels(y[: len(pool)], draw)
            model = kind(views=["orientation", "pixels"], max_iter=rounds, preprocess=features)
            model.set_params(backend="local", random_state=draw).fit(pool.iloc[rows], y[rows], pool)
            errors.append(100 * np.mean(model.predict(X_test) != y_test))
        table.append([kind.__name__, *(f"{np.mean(errors[at::2]):.1f}" for at in (0, 1))])
    print_table(["error % on mnist", "labels alone", "with the pool"], table)


if __name__ == "__main__":
    runs = {own.__name__: own for own in (speed, reviews, views)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--run", nargs="+", choices=runs, default=list(runs))
    parser.add_argument("--draws", type=int, default=5)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.run:
        runs[name](arguments)
