"""Embedding speed, and what text adds to other columns.

python jobs/benchmarks/media.py --data LARGE --run speed quantized reviews views
"""

import argparse
import os
import tempfile
import time
import warnings
from contextlib import redirect_stdout
from functools import partial
from io import StringIO
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measured import print_table
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import normalize
from whole_pool import RUNS, draw_labels, load

import raysl
from raysl.cli.main import program

MINILM = RUNS["minilm"]["preprocess"]["embed"]
MODELS = MINILM, "Xenova/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2:quantized"
TURN_TEXTS = 1024


def _embedded(texts, model):
    """What `raysl embed` writes from an empty cache, on one core."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RAYSL_CACHE"] = folder
        pq.write_table(pa.table({"text": texts}), source := f"{folder}/texts.parquet")
        words = ["embed", source, "--text", "text", "--embed", model, "--out", f"{folder}/out"]
        with redirect_stdout(StringIO()):
            program([*words, "-q", "--backend", "local"], standalone_mode=False)
        return np.stack(pq.read_table(f"{folder}/out")["embedding"].to_numpy())


def speed(args):
    """CPU time on one thread, with the model loaded. The ways take turns."""
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    import torch
    from sentence_transformers import SentenceTransformer

    torch.set_num_threads(1)
    texts = load(args.data / "banking77.parquet")[0].text.sample(frac=1, random_state=0).tolist()
    ways = {"sentence-transformers' `encode`": SentenceTransformer(MINILM, device="cpu").encode}
    ways |= {f"`raysl embed`, `{name}`": partial(_embedded, model=name) for name in MODELS}
    seconds, vectors = dict.fromkeys(ways, 0.0), {name: [] for name in ways}
    for embed in ways.values():
        embed(texts[-8:])  # loads the model
    for turn, (name, embed) in product(range(args.turns), ways.items()):
        began = time.process_time()
        vectors[name].append(embed(texts[turn * TURN_TEXTS : (turn + 1) * TURN_TEXTS]))
        seconds[name] += time.process_time() - began
    first, rows = next(iter(ways)), []
    for name, taken in seconds.items():
        ours, theirs = (normalize(np.vstack(vectors[way])) for way in (name, first))
        figures = f"{len(ours) / taken:.0f}", f"{seconds[first] / taken:.2f}"
        rows.append([name, *figures, f"{(ours * theirs).sum(axis=1).min():.4f}"])
    print_table(["MiniLM on banking77", "texts a CPU second", "ratio", "least cosine"], rows)


def quantized(args):
    """What quantised weights cost in accuracy, on the same draws of labels."""
    pool, y, X_test, y_test = load(args.data / "banking77.parquet")
    scores = []
    for name in MODELS[1:]:
        X, test = (_embedded(part.text.tolist(), name) for part in (pool, X_test))
        whole = LogisticRegression(C=10, max_iter=300).fit(X, y).score(test, y_test)
        few = []
        for rows in map(partial(draw_labels, y), range(args.draws)):
            model = raysl.GraphClassifier(backend="local", random_state=0)
            few.append(model.fit(X[rows], y[rows], X).score(test, y_test))
        scores.append([f"`{name}`", f"{100 * np.mean(few):.1f}", f"{100 * whole:.1f}"])
    head = f"graph, {len(rows)} labels", "logistic regression, all labels"
    print_table(["accuracy % on banking77", *head], scores)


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
    runs = {run.__name__: run for run in (speed, quantized, reviews, views)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--run", nargs="+", choices=runs, default=list(runs))
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--turns", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.run:
        runs[name](arguments)
