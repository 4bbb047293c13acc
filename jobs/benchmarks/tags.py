"""Tags from 200 labeled rows, beside scikit-learn, and their cost beside that of classes.

    python jobs/benchmarks/tags.py --data LARGE --cache tags.jsonl

The splits are those of whole_pool.py.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from measured import Measured, print_table
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer, normalize

import raysl
from raysl.learners.matrices import dense

FEATURES = {
    "words": "auto",
    "MiniLM": raysl.Features(embed="sentence-transformers/all-MiniLM-L6-v2"),
}
SIDES = ["one against rest", "no pool", "raysl", "raysl, macro F1"]


def split(path, draw):
    table = pd.read_parquet(path)
    y, order = (
        MultiLabelBinarizer().fit_transform(table.target),
        np.random.default_rng(0).permutation(len(table)),
    )
    test, pool = np.split(order, [len(table) // 4])
    return table[["text"]], y, np.random.default_rng(draw).permutation(pool)[:200], pool, test


def scores(path, features, draw):
    X, y, labeled, pool, test = split(path, draw)
    model = raysl.MultiLabelClassifier(
        preprocess=FEATURES[features], random_state=draw, backend="local"
    )
    alone = model.fit(X.iloc[labeled], y[labeled]).predict(X.iloc[test])
    ours = model.fit(X.iloc[labeled], y[labeled], X.iloc[pool]).predict(X.iloc[test])
    rows = TfidfVectorizer(sublinear_tf=True).fit(X.text.iloc[pool]).transform(X.text)
    if features == "MiniLM":
        rows = normalize(
            dense(model._encoded(X)[:, model._model.encoder.main.views()["embedding"]])
        )
    peer = OneVsRestClassifier(LogisticRegression(C=100, class_weight="balanced"))
    theirs = peer.fit(rows[labeled], y[labeled]).predict(rows[test])
    found = [f1_score(y[test], each, average="micro") for each in (theirs, alone, ours)]
    return dict(zip(SIDES, [*found, f1_score(y[test], ours, average="macro")], strict=True))


def seconds(path, kind):
    """As classes, each row has its rarest tag, or the first for a row without one."""
    X, y, labeled, pool, _ = split(path, 0)
    if kind == "table":
        words = TfidfVectorizer(max_features=50).fit_transform(X.text).toarray()
        X = pd.DataFrame(words + 0.05 * np.random.default_rng(0).normal(size=words.shape))
    classes, many = (
        (y / y.sum(axis=0)).argmax(axis=1),
        X.sample(100_000, replace=True, random_state=0),
    )
    found = {}
    for name, target in 2 * [("MultiLabel", y), ("AutoCommittee", classes)]:  # the first warms up
        model = getattr(raysl, f"{name}Classifier")(random_state=0, backend="local")
        began = time.process_time()
        model.fit(X.iloc[labeled], target[labeled], X.iloc[pool])
        fitted = time.process_time()
        model.predict(many)
        found[name] = [fitted - began, time.process_time() - fitted]
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in "--data", "--cache":
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--draws", type=int, default=5)
    args, rows = parser.parse_args(), []
    warnings.simplefilter("ignore")
    results = Measured(args.cache)
    for name in "nlupp_banking", "nlupp_hotels":
        for features in FEATURES:
            for draw in range(args.draws):
                results.ensure(
                    (name, features, draw), scores, args.data / f"{name}.parquet", features, draw
                )
            found = pd.DataFrame(results.under(name, features))
            rows.append(
                [
                    f"{name}, {features}",
                    len(found),
                    *(f"{100 * found[s].mean():.1f}" for s in SIDES),
                ]
            )
    print_table(["micro F1", "draws", *SIDES], rows)
    rows = []
    for kind in "texts", "table":
        found = seconds(args.data / "nlupp_banking.parquet", kind)
        rows.append(
            [
                kind,
                *(f"{value:.2f}" for pair in zip(*found.values(), strict=True) for value in pair),
            ]
        )
    print_table(["CPU s", "fit tags", "fit classes", "predict tags", "predict classes"], rows)


if __name__ == "__main__":
    main()
