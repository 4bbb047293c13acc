"""Models from class names, a real model's guesses and simulated annotators, beside two peers.

    python jobs/benchmarks/weak_labels.py --data LARGE --cache weak.jsonl --peers PEERS/bin/python

The splits and true labels are those of whole_pool.py. ``--peers`` has snorkel and cleanlab.
"""

import argparse
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from measured import Measured, print_table
from scipy import sparse
from whole_pool import draw_labels, load

import raysl

MINILM = raysl.Features(embed="sentence-transformers/all-MiniLM-L6-v2")
RUNS = {  # features, whether it has the true labels, and the source
    "MiniLM, names alone": (MINILM, False, "names"),
    "MiniLM, true labels and annotator": (MINILM, True, "annotator"),
    "words, names alone": ("auto", False, "names"),
    "words, true labels and guesses": ("auto", True, "guesses"),
    "words, true labels and a random source": ("auto", True, "random"),
    "words, true labels and a wrong source": ("auto", True, "wrong"),
    "words, true labels": ("auto", True, None),
    "newsgroups20: names alone": ("auto", False, "names"),
    "newsgroups20: true labels and names": ("auto", True, "names"),
    "har_puc: true labels and a noisy source": ("auto", True, "noisy"),
}
# Each gets the true labels as they are, and fits a logistic regression on raysl's features.
PEERS = """
import sys, warnings, numpy as np
from scipy import sparse
from cleanlab.classification import CleanLearning
from sklearn.linear_model import LogisticRegression
from snorkel.labeling.model import LabelModel
warnings.simplefilter("ignore")
X, given = sparse.load_npz(sys.argv[1] + "/X.npz"), np.load(sys.argv[1] + "/y.npz")
true, weak, test, n = given["true"], given["weak"], given["test"], len(given["true"])
X, X_test = X[: -len(test)], X[-len(test) :]
used = np.unique(X.indices)
X, X_test, model = X[:, used], X_test[:, used], lambda: LogisticRegression(C=10, max_iter=50)
if X.nnz > 0.3 * np.prod(X.shape):
    X, X_test = X.toarray(), X_test.toarray()
# The label model needs three sources, so two models of the true labels vote too.
from sklearn.neighbors import KNeighborsClassifier
voters = model(), KNeighborsClassifier(1, metric="cosine")
votes = np.column_stack([weak, *(each.fit(X[:n], true).predict(X[n:]) for each in voters)])
labels = LabelModel(int(true.max()) + 1, verbose=False)
labels.fit(votes, n_epochs=100, seed=0, progress_bar=False)
snorkel = model().fit(X, np.r_[true, labels.predict(votes, tie_break_policy="random")])
cleanlab = CleanLearning(model(), cv_n_folds=3, seed=0, find_label_issues_kwargs={"n_jobs": 1})
cleanlab.fit(X, np.r_[true, weak])
print(*(100 * np.mean(each.predict(X_test) != test) for each in (snorkel, cleanlab)))
"""


def source_of(kind, args, X, y, rows, draw):
    """The source's rows, among ``rows``, and its labels."""
    rng, (classes, codes) = np.random.default_rng(draw), np.unique(y, return_inverse=True)
    if kind == "annotator":  # in a quarter of the rows, one of the three most similar classes
        from sklearn.preprocessing import normalize

        rows, some = rows[:2_000], raysl.GraphClassifier(preprocess=MINILM, max_iter=0)
        some.fit(X.iloc[rows], y[rows])
        vectors = some._encoded(X)[:, some._model.encoder.views()["embedding"]]
        centres = normalize(np.eye(len(classes))[codes].T @ sparse.csr_matrix(vectors).toarray())
        similar = np.argsort(-centres @ centres.T, axis=1)[codes[rows], rng.integers(1, 4, 2_000)]
        return rows, classes[np.where(rng.random(2_000) < 0.25, similar, codes[rows])]
    rows = rows[:3_000]
    if kind == "guesses":
        guesses = pd.read_parquet(args.data / "banking77_guesses.parquet").guess.to_numpy()
        return rows, guesses[X.index][rows]
    shift = 1 if kind == "wrong" else rng.integers(len(classes), size=len(rows))
    shift *= rng.random(len(rows)) < 0.5 if kind == "noisy" else 1
    return rows, classes[(codes[rows] + shift) % len(classes)]


def measure(args, name, draw):
    X, y, X_test, y_test = load(args.data / f"{name.rpartition(':')[0] or 'banking77'}.parquet")
    (features, has_labels, kind), labeled = RUNS[name], draw_labels(y, draw)
    more = {"class_names": {each: [each] for each in np.unique(y)}} if kind == "names" else {}
    if kind not in ("names", None):
        rows, labels = source_of(kind, args, X, y, np.delete(np.arange(len(y)), labeled), draw)
        more = {"weak": [(X.iloc[rows], labels)]}
    model = raysl.AutoCommitteeClassifier(preprocess=features, random_state=draw, backend="local")
    model.fit(*((X.iloc[labeled], y[labeled]) if has_labels else (None, None)), X, **more)
    found = {"raysl": 100 * (1 - model.score(X_test, y_test))}
    if kind in ("annotator", "guesses") and args.peers and draw == 0:
        encoder = model._model.encoder.main
        views, every = encoder.views(), pd.concat([X.iloc[labeled], X.iloc[rows], X_test])
        encoded = sparse.csr_matrix(encoder.transform(every))
        ys = {"true": y[labeled], "weak": labels, "test": y_test}
        with tempfile.TemporaryDirectory() as folder:
            sparse.save_npz(f"{folder}/X.npz", encoded[:, views.get("embedding", views["words"])])
            np.savez(
                f"{folder}/y.npz", **{k: model.classes_.searchsorted(v) for k, v in ys.items()}
            )
            words = subprocess.check_output([args.peers, "-c", PEERS, folder]).split()
        found |= {"Snorkel": float(words[-2]), "cleanlab": float(words[-1])}
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in "--data", "--cache":
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--peers")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--only", default="", help="run the lines whose name holds this")
    args, rows = parser.parse_args(), []
    warnings.simplefilter("ignore")
    results = Measured(args.cache)
    for name in RUNS:
        for draw in range(args.draws * (args.only in name)):
            results.ensure((name, draw), measure, args, name, draw)
        if found := results.under(name):
            first = [results.rows[name, 0].get(side) for side in ("raysl", "Snorkel", "cleanlab")]
            mean = np.mean([each["raysl"] for each in found])
            rows.append([name, len(found), *(f"{v:.1f}" if v else "" for v in (mean, *first))])
    print_table(["error %", "draws", "raysl", "first draw: raysl", "Snorkel", "cleanlab"], rows)


if __name__ == "__main__":
    main()
