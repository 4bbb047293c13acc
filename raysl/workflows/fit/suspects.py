"""The given labels that held-out predictions contradict, the most doubtful first."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import pyarrow as pa

from raysl.core.errors import InputError
from raysl.core.rows import Floats, is_numeric, take_rows
from raysl.core.seeds import keyed_rng
from raysl.data.dataset import Dataset
from raysl.ensemble import tags
from raysl.ensemble.validation import Mask, deal
from raysl.learners.trees.learner import TreeLearner
from raysl.methods.base.result import HeldOut
from raysl.methods.setup.training import Training
from raysl.schema.conform import conform
from raysl.workflows.report.previews import previews

FILE = "suspect_labels.csv"
MOST_ROWS, SHOWN, TREES = 2_000, 10, 30
FEWEST_OF_A_TAG, SURE = 5, 0.9
FAR = 3.0  # robust standard deviations of a regression's errors


def by_trees(data: Training) -> HeldOut | None:
    """Out-of-fold outputs of extra trees, for a method that does not cross-validate."""
    if not is_numeric(data.X) or len(data.y) < 10 or data.n_classes == 1:
        return None
    rng = keyed_rng(data.seed, "suspects")
    rows = np.sort(rng.permutation(len(data.y))[:MOST_ROWS])
    X, y = take_rows(data.X, rows), data.y[rows]
    learner = TreeLearner("sqrt", 2, laplace=False, n_trees=TREES, random_cuts=True)

    def held_out(train: Mask, held: Mask) -> Floats:
        model = learner.fit(X[train], y[train], n_classes=data.n_classes, seed=data.seed)
        return model.predict(X[held])

    try:
        folds = deal(y, data.n_classes, data.labeled.subset(rows).ties, rng)
    except InputError:  # nothing can be held out, and this method does not need to
        return None
    return HeldOut(rows[folds.scored], folds.out_of_fold(held_out), folds.has_seen_class(y))


def _spelled(y: Any, classes: Any) -> Any:
    if y.ndim == 2:
        return [json.dumps(classes[row].tolist(), ensure_ascii=False) for row in y]
    return (y if classes is None else classes[y]).tolist()


def suspects(
    dataset: Dataset, data: Training, held_out: HeldOut | None
) -> tuple[pa.Table, list[Any]]:
    """The file's rows, and the first few as the report shows them."""
    held_out = None if data.is_weak_alone else held_out or by_trees(data)
    rows, outputs = (held_out.rows, held_out.outputs) if held_out else (np.empty(0, int), None)
    y = data.y[rows]
    if outputs is None:
        predicted, doubts, doubtful = y, np.empty(0), np.empty(0, bool)
    elif data.classes is None:
        predicted, errors = outputs, np.abs(outputs - y)
        doubts = errors / (1.4826 * np.median(errors) or 1.0)
        doubtful = doubts > FAR
    elif y.ndim == 2:
        predicted, is_learned = tags.given(outputs), y.sum(axis=0) >= FEWEST_OF_A_TAG
        doubts = 2 * (np.abs(outputs - y) * is_learned).max(axis=1) - 1
        doubtful = doubts > SURE
    else:
        predicted, label_probability = outputs.argmax(axis=1), outputs[np.arange(len(y)), y]
        doubts, doubtful = outputs.max(axis=1) - label_probability, predicted != y
        doubtful &= held_out is not None and held_out.has_seen_class
    order = np.flatnonzero(doubtful)[np.argsort(-doubts[doubtful], kind="stable")]
    places = data.labeled.places[rows[order]]
    named = [_spelled(values[order], data.classes) for values in (y, predicted)]
    files = dataset.provenance.files[places]
    columns = {
        "file": pa.array([dataset.files[at].rpartition("/")[2] for at in files], pa.string()),
        "row": places if dataset.positions is None else dataset.positions[1, places],
        "label": pa.array(named[0]),
        "prediction": pa.array(named[1]),
        "score": doubts[order].round(4),
    }
    if dataset.ids is not None:
        name = str(dataset.layout.id_column)
        columns = {"id" if name in columns else name: dataset.ids.take(places)} | columns
    table, layout = pa.table(columns), data.encoder.layout
    shown = table[:SHOWN].to_pylist()
    if layout.has_media and shown:
        features = conform(layout, take_rows(dataset.X, places[:SHOWN]), "X")
        for row, preview in zip(shown, previews(features, layout, 64), strict=True):
            row["content"] = {"text": preview.text[:200], "image": preview.image}
    return table, shown
