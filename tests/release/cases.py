"""What `make.py` ran under each release, and the tests run again. Public interface only."""

import inspect
from pathlib import Path

import click
import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import raysl

SAMPLES = Path(__file__).parent / "samples"  # a folder a release
RELEASES = ["66970a5", "f2e63d8"]
MODELS = Path(__file__).parents[1] / "samples" / "1"  # a model and a checkpoint of every method
LABELED, POOL = 24, 60

JOB = """\
labeled: partly.csv
unlabeled: [first.parquet, second.csv]
target: kind
drop: value
method: cobc
params: {n_estimators: 3, max_iter: 3}
backend: local
evaluate: {folds: 2}
sweep: {trials: 3, parallel: 1, space: {max_features: {low: 0.3, high: 0.9}}}
"""
POOLS = ["first.parquet", "second.csv", "third.parquet"]
COMMANDS = {
    "fit": ["fit", "job.yaml", "--out", "fit"],
    "evaluate": ["evaluate", "job.yaml", "--out", "evaluate"],
    "sweep": ["sweep", "job.yaml", "--out", "sweep"],
    "predict": ["predict", "model.raysl", *POOLS, "--probabilities", "--out", "predictions.csv"],
}
# From f2e63d8 on: runs whose preprocessing came from the pool, and the default method.
TEXT = ["--labeled", "notes.csv", "--target", "kind", "--backend", "local"]
SMALL = ["--set", "n_estimators=3"]
TEXT_COMMANDS = {
    "auto-fit": ["fit", *TEXT, *SMALL, "--out", "auto-fit"],
    "em-fit": ["fit", *TEXT, "--method", "em", "--out", "em-fit"],
    "auto-evaluate": ["evaluate", *TEXT, *SMALL, "--folds", "2", "--out", "auto-evaluate"],
    "auto-sweep": ["sweep", *TEXT, *SMALL, "--folds", "2", "--trials", "2", "--out", "auto-sweep"],
}


def rows(model):
    """The arguments and keywords of ``fit``, and the rows to predict."""
    table = pd.read_csv(MODELS / "table.csv")
    X = table.drop(columns=["kind", "value"])
    y = table["value" if "Regressor" in type(model).__name__ else "kind"].to_numpy()
    asks = "oracle" in inspect.signature(model.fit).parameters
    oracle = {"oracle": y[LABELED:].__getitem__} if asks else {}
    return (X[:LABELED], y[:LABELED], X[LABELED : LABELED + POOL]), oracle, X[LABELED + POOL :]


def numbers():
    """Rows for the supervised estimators, with classes and values."""
    table = pd.read_csv(MODELS / "table.csv").fillna(0)
    return table[["x0", "x1", "x2", "x3"]].to_numpy(), table["kind"], table["value"]


def output(model, X):
    names = ("predict_proba", "predict", "transform")
    return getattr(model, next(name for name in names if hasattr(model, name)))(X)


def own_members():
    """A committee that only a pickle can store, with raysl's own classes inside its members."""
    squash = FunctionTransformer(np.tanh)
    supervector = FunctionTransformer(np.atleast_3d), raysl.GMMSupervector(2, random_state=0)
    members = [
        make_pipeline(*supervector, raysl.TriClassSVC()),
        make_pipeline(squash, raysl.RBFNetworkClassifier()),
        raysl.TriClassSVC(C=3),
        raysl.RBFNetworkClassifier(),
    ]
    return raysl.CoBCClassifier(
        members, n_estimators=4, max_iter=3, backend="local", random_state=0
    )


def signature(function):
    """``[name, kind, default]`` of each parameter."""
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
    ]


def flags(command):
    """What may be typed after a command: each flag, and the arguments by their position."""
    arguments = [p for p in command.params if isinstance(p, click.Argument)]
    return {
        name: {
            "values": 0 if getattr(p, "is_flag", False) else p.nargs,
            "repeats": p.multiple,
            "required": p.required,
            "choices": list(getattr(p.type, "choices", [])),
        }
        for p in command.params
        for name in ([str(arguments.index(p))] if p in arguments else p.opts + p.secondary_opts)
    }
