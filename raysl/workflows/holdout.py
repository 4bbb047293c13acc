"""Scores on the rows of ``--test``, beside what the labels alone give."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from sklearn.metrics import confusion_matrix

from raysl.core.errors import InputError
from raysl.core.members import Predictor
from raysl.core.rows import Floats, Matrix, evenly_spaced, take_rows
from raysl.data.dataset import Dataset
from raysl.data.labels.split import split_labels
from raysl.ensemble.metrics import score_outputs, titled
from raysl.methods.base.training import Training
from raysl.storage.model import Model

WATCHED_ROWS = 5000  # of the test rows, scored after every round
PLOTTED_ROWS, CURVE_POINTS = 2000, 80


@dataclass(frozen=True, eq=False)
class Holdout:
    data: Training
    X: Matrix
    y: NDArray[Any]  # values, or codes into ``classes``
    classes: list[Any]  # the model's, then those that only the test rows have

    @staticmethod
    def of(test: Dataset, data: Training) -> Holdout:
        labels = split_labels(test.y, task=data.task, training=False)
        X = data.encoder.transform(take_rows(test.X, labels.labeled))
        if data.classes is None or labels.classes is None:
            return Holdout(data, X, labels.y, [])
        classes = list(dict.fromkeys([*data.classes.tolist(), *labels.classes.tolist()]))
        if len(classes) == data.n_classes + len(labels.classes):
            raise InputError(
                f"The test rows' classes ({labels.classes.tolist()[:5]}) are none of the labeled "
                f"rows' ({data.classes.tolist()[:5]})."
            )
        codes = np.array([classes.index(name) for name in labels.classes.tolist()])
        return Holdout(data, X, codes[labels.y], classes)

    @property
    def metric(self) -> str:
        return "error" if self.classes else "rmse"

    def part(self, most: int = WATCHED_ROWS) -> Holdout:
        """At most ``most`` rows, evenly spaced."""
        every = evenly_spaced(len(self.y), most)
        return Holdout(self.data, take_rows(self.X, every), self.y[every], self.classes)

    def output(self, predictor: Predictor) -> Floats:
        return Model(self.data.encoder, predictor, self.data.classes).output(self.X)

    def loss(self, output: Floats) -> float:
        return self._overall(self._losses(output).mean())

    def _losses(self, output: Floats) -> Floats:
        return (output.argmax(axis=1) != self.y) * 1.0 if self.classes else (output - self.y) ** 2

    def _overall(self, mean: float) -> float:
        return float(mean if self.classes else np.sqrt(max(mean, 0)))

    def compare(self, outputs: dict[str, Floats], metric: str | None) -> dict[str, Any]:
        """The loss of each output, and what "final" gains on "labels_only" with a 95% interval
        from the paired differences of the rows."""
        scores: dict[str, Any] = {"metric": self.metric, "test_rows": len(self.y)}
        scores |= {name: self.loss(output) for name, output in outputs.items()}
        before, after = self._losses(outputs["labels_only"]), self._losses(outputs["final"])
        scores["gain"] = scores["labels_only"] - scores["final"]
        if len(before) > 1:
            margin = stats.t.ppf(0.975, len(before) - 1) * stats.sem(before - after)
            ends = [self._overall(after.mean() + side * margin) for side in (1, -1)]
            scores["gain_interval"] = [scores["labels_only"] - end for end in ends]
        if metric:
            scores["chosen"] = {"metric": metric, "title": titled(metric)} | {
                name: self.score(metric, output) for name, output in outputs.items()
            }
        return scores

    def score(self, metric: str, output: Floats) -> float:
        if self.classes:
            output = np.pad(output, [(0, 0), (0, len(self.classes) - output.shape[1])])
        return float(score_outputs(metric, self.y, output))

    def picture(self, output: Floats) -> dict[str, Any]:
        """What the report plots: a confusion matrix (rows are the truth), or pairs of values."""
        if self.classes:
            codes = np.arange(len(self.classes))
            counts = confusion_matrix(self.y, output.argmax(axis=1), labels=codes)
            return {
                "classes": self.classes,
                "confusion": counts.tolist(),
                "curves": self._curves(output),
            }
        every = evenly_spaced(len(self.y), PLOTTED_ROWS)
        return {"truth": self.y[every].tolist(), "predicted": output[every].tolist()}

    def _curves(self, output: Floats) -> dict[str, Any]:
        def top_shares(scores: Floats, hits: Any) -> tuple[Any, Any]:
            ends = np.unique(np.geomspace(1, len(hits), CURVE_POINTS).astype(int))
            return ends, np.cumsum(hits[np.argsort(-scores, kind="stable")])[ends - 1]

        confidence, right = output.max(axis=1), output.argmax(axis=1) == self.y
        kept, good = top_shares(confidence, right)
        bins = np.array_split(np.argsort(confidence, kind="stable"), min(10, len(right)))
        counts, rare = np.bincount(self.y, minlength=output.shape[1])[: output.shape[1]], {}
        for code in [k for k in np.argsort(counts, kind="stable") if counts[k]][
            : min(3, len(counts) - 1)
        ]:
            flagged, found = top_shares(output[:, code], self.y == code)
            rare[str(self.classes[code])] = [
                (found / counts[code]).tolist(),
                (found / flagged).tolist(),
            ]
        return {
            "coverage": [(kept / len(right)).tolist(), (good / kept).tolist()],
            "calibration": [
                [float(own[rows].mean()) for rows in bins] for own in (confidence, right)
            ],
            "precision_recall": rare,
        }
