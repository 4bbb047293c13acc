"""Write samples of the current formats: ``python -m tests.samples.make NAME``.

Run it when a format's version rises or a stored type is added. Never rewrite an older folder:
it stands for what users have on their disks.
"""

import inspect
import json
import os
import sys
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import raysl
from raysl.cli.main import program
from raysl.data.media.embedding import Embedding
from raysl.engine.loop import Control
from raysl.io.locations import Location
from raysl.learners.combine.calibration import Reweighted
from raysl.learners.combine.committee import Committee
from raysl.learners.combine.product import Product
from raysl.learners.combine.tags import OneAgainstRest
from raysl.learners.kernel.gaussian_process import GaussianProcessLearner
from raysl.learners.kernel.ridge import KernelRidgeLearner
from raysl.learners.kernel.single import RadialSums
from raysl.learners.linear.predictors import Constant
from raysl.learners.linear.projection import Transformed
from raysl.learners.linear.reshaping import Unskewed
from raysl.learners.names import make_learner
from raysl.learners.neighbors.exact import Neighbors
from raysl.learners.neighbors.soft import SoftNeighbors
from raysl.learners.network import train_network
from raysl.learners.trees.learner import TreeLearner
from raysl.methods import registry
from raysl.methods.active.new_classes import Reordered
from raysl.methods.auto.candidates.whole_pool import CurvePoint
from raysl.methods.auto.inputs import Span
from raysl.methods.auto.lighter import to_float32
from raysl.methods.class_trees.predictor import learn_combiner
from raysl.methods.combining import Combined
from raysl.methods.em.densities import Counts
from raysl.methods.setup.training import prepare
from raysl.methods.views.coded import Coded
from raysl.storage.model import FORMAT
from tests.fixtures.tables import problem

LABELED, POOL = 24, 60
TARGETS = {"classification": "kind", "regression": "value"}


def write_table(folder):
    X, y, *_ = problem("classification", labeled=100, features=4)
    table = pd.DataFrame(X.round(2)).add_prefix("x")
    table["value"] = (table["x0"] * table["x1"] / 10 + table["x2"]).round(2)
    table["kind"] = np.array(["ant", "bee", "cat"])[y]
    table["colour"] = np.where(X[:, 3] > 0, "red", "blue")
    table.loc[3, "x2"] = np.nan
    table.to_csv(folder / "table.csv", index=False)
    table.loc[LABELED:, ["kind", "value"]] = None
    table.to_csv(folder / "partly.csv", index=False)


def target(table, task):
    if task != "multilabel":
        return table[TARGETS[task]].to_numpy()
    return table.apply(lambda row: [row.kind] + ["high"] * (row.value > 0), axis=1).to_numpy()


def arguments(folder, cls, name=""):
    """For ``fit``: its data and its keywords. Then the rows to predict."""
    if name in ("pool", "words", "pixels"):
        return large_arguments(name)
    table = pd.read_csv(folder / "table.csv")
    X, y = table.drop(columns=list(TARGETS.values())), target(table, cls._task)
    asks = "oracle" in inspect.signature(cls.fit).parameters
    oracle = {"oracle": y[LABELED:].__getitem__} if asks else {}
    return (X[:LABELED], y[:LABELED], X[LABELED : LABELED + POOL]), oracle, X[LABELED + POOL :]


def output(model, rows):
    return getattr(model, "predict_proba", model.predict)(rows)


def models():
    for tasks in registry.methods().values():
        for cls in tasks.values():
            yield cls.__name__, cls(**cls._small)
    members = ["svm", "linear", "bayes", "lda", "rbf", "tree", KNeighborsClassifier(3, p=1)]
    members += [make_pipeline(StandardScaler(), SVC()), HistGradientBoostingClassifier(max_iter=2)]
    yield "members", raysl.CoBCClassifier(members, n_estimators=len(members), max_iter=2)


def add_rare_predictors(model, X):
    """Those that only some data bring about: a graph that wins, and a bag of one class."""
    points = model._encoded(X)
    graph = SoftNeighbors(points, model.predict_proba(X).astype(np.float32), 3)
    parts = model._model.predictor, graph, Constant.certain(1, 3)
    model._model = replace(model._model, predictor=Committee(parts))


def large_arguments(name):
    """For a model that needs a large pool, text or images. Its data is made again to test it."""
    rng, y = np.random.default_rng(0), np.arange(1120) % 2
    X = pd.DataFrame((rng.normal(size=(1120, 2)) + 3 * y[:, None]).round(2)).add_prefix("x")
    if name == "words":
        X["note"] = [" ".join(f"w{n}" for n in rng.integers(0, 8, 5) + 5 * label) for label in y]
        X, y = X[:110], y[:110]
    if name == "pixels":
        X = pd.DataFrame(rng.integers(0, 99, (60, 16)) + 99 * np.eye(16)[y[:60]]).add_prefix("p")
    return (X[:20], y[:20], X[20:-10]), {}, X[-10:]


def large_models():
    auto = raysl.AutoCommitteeClassifier
    yield "pool", auto(n_estimators=2)
    yield "words", auto(n_estimators=2, preprocess=raysl.Features(text=["note"]))
    yield (
        "pixels",
        raysl.CoForestClassifier(
            n_estimators=3, max_iter=1, preprocess=raysl.Features(image_shape=(4, 4))
        ),
    )


def write_other_types(folder):
    """Those that no small fit stores in a model, with rows and what they predict for them."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 2)).astype(np.float32), np.arange(40) % 20
    trees = TreeLearner(n_trees=2, laplace=False).fit(X, y, n_classes=20, seed=0)
    network = train_network(X, np.eye(2)[y % 2], True, rng)
    predictors = [Reordered(trees, rng.permutation(20)), Reweighted(network, np.array([1.0, 3.0]))]
    pair = [
        make_learner(learner, "classification").fit(X, y % 2, n_classes=2, seed=0)
        for learner in ("rbf-tree", LGBMClassifier(n_estimators=2, min_child_samples=5, verbose=-1))
    ]
    committee, name = Committee(tuple(pair)), "templates-s1"
    templates = learn_combiner(name, 1, committee.outputs(X).transpose(1, 0, 2), y % 2, 2, 0)
    predictors += [Combined(committee, name, templates)]
    predictors += [Coded(np.array([[-1], [1]]), tuple(pair[:1]), False)]
    ridge = KernelRidgeLearner(metric="discriminant").fit(X, y % 2, n_classes=2, seed=0)
    soft = SoftNeighbors(X, np.eye(2, dtype=np.float32)[y % 2], 3).indexed()
    predictors += [to_float32(ridge, X), soft, Neighbors(X, y, 20, columns=np.array([1, 0]))]
    predictors += [Product(tuple(pair), np.array([0.7, 0.3]), np.ones((2, 2)))]
    predictors += [Transformed(Span(0, 2, True), trees)]
    process = GaussianProcessLearner(True, 1).fit(X, y % 3, n_classes=3, seed=0)
    predictors += [Transformed(Unskewed.of(np.exp(X)), process), RadialSums.of_process(process)]
    each = OneAgainstRest(TreeLearner()).fit(X, np.c_[y % 2, y < 5], n_classes=2, seed=0)
    predictors += [each]
    found = {
        "curve": CurvePoint(10, np.zeros(3)),
        "counts": Counts.of(np.abs(X), 1.0, None),
        "predictors": predictors,
        "X": X[:3],
        "outputs": [predictor.predict(X[:3]) for predictor in predictors],
    }
    found["embedding"] = Embedding("a/b", None, "0", 8, False)
    FORMAT.write(Location.of(folder / "others.zip"), found, None)


def main(folder):
    folder.mkdir()
    write_table(folder)
    expected = {}
    write_other_types(folder)
    for name, model in [*models(), *large_models()]:
        model.set_params(random_state=0, backend="local")
        data, oracle, rows = arguments(folder, type(model), name)
        checkpoint = folder / f"{name}.checkpoint"
        model._train(prepare(model, *data), Control(stop_after=1), checkpoint=checkpoint, **oracle)
        model.fit(*data, **oracle)
        if name in ("EMClassifier", "CoRegRegressor", "MultiLabelClassifier"):
            table = pd.read_csv(folder / "table.csv")[LABELED:]
            asked = {"coverage": 0.8} | ({"precision": 0.6} if name != "CoRegRegressor" else {})
            model = model.calibrate(table[data[0].columns], target(table, model._task), **asked)
        if name == "members":
            add_rare_predictors(model, data[0])
        model.save(folder / f"{name}.raysl")
        expected[name] = output(model, rows).round(7).tolist()
    (folder / "expected.json").write_text(json.dumps(expected, separators=(",", ":")))

    os.chdir(folder)
    Path("job.yaml").write_text(
        "version: 1\nlabeled: partly.csv\ntarget: kind\ndrop: value\nmethod: cobc\n"
        "params: {n_estimators: 3, max_iter: 2}\nbackend: local\nevaluate: {folds: 2}\n"
        "sweep: {trials: 2, parallel: 1, space: {max_features: {low: 0.4, high: 0.9}}}\n"
    )
    for command in ("fit", "evaluate", "sweep"):
        program([command, "job.yaml", "--out", command, "-q"], standalone_mode=False)
        Path(command, "report.html").unlink()  # `raysl report` makes it from the other files
    for file in Path().rglob("*"):  # a sample must not depend on where it was made
        if file.suffix in (".yaml", ".json", ".jsonl", ".csv", ".journal"):
            file.write_text(file.read_text().replace(str(folder), ".."))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(Path(__file__).resolve().parent / sys.argv[1])
