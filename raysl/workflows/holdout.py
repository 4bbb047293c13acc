"""Scores on the rows of ``--test``, beside what the labels alone give."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from sklearn.metrics import confusion_matrix

from raysl.backends.threads import one_thread
from raysl.core.errors import InputError, RayslWarning
from raysl.core.rows import Floats, Ints, Matrix, evenly_spaced, take_rows
from raysl.core.weak import WeakLabels
from raysl.data.dataset import Dataset
from raysl.data.features.encoder import Encoder
from raysl.data.labels.known_rows import KnownRows
from raysl.data.labels.split import split_labels
from raysl.data.labels.tag_rows import marked
from raysl.ensemble import gains, tags
from raysl.ensemble.metrics import mistakes, score_outputs, titled
from raysl.methods.setup.labeled_rows import LabeledRows
from raysl.storage.model import Model
from raysl.workflows.overlap import (
    Overlap,
    units_of,
    warn_of_early_rows,
    warn_of_shared_groups,
    warn_of_weak_neighbours,
)
from raysl.workflows.verdict import WATCHED_ROWS

PLOTTED_ROWS, CURVE_POINTS = 2000, 80


@dataclass(frozen=True, eq=False)
class Holdout:
    rows: Matrix  # before preprocessing
    y: NDArray[Any]  # values, codes into ``classes``, or for tags booleans (n_rows, classes)
    classes: list[Any]  # the model's, then those that only the test rows have
    units: Ints  # (n_rows,) a number shared by rows whose errors are correlated
    n_trained_on: int  # test rows left out because they were trained on
    overlap: Overlap | None = None
    _encoded: dict[Encoder, Matrix] = field(default_factory=dict)

    @staticmethod
    def of(
        test: Dataset,
        training: Dataset,
        data: LabeledRows,
        also_seen: Dataset | None = None,
        weak: WeakLabels | None = None,
    ) -> Holdout | None:
        """The test rows that were not trained on, or None if all of them were."""
        test = test.take(np.flatnonzero(test.labeled))
        with one_thread():
            X = data.encoder.transform(test.X)
        # Rows that stand in for labels are trained on only if they are no test rows.
        is_weak_alone = bool(weak and weak.stand_alone)
        known = KnownRows.none() if is_weak_alone else data.known(data.encoder, data.places)
        if also_seen:
            known += also_seen.known(data.encoder)
        if (trained_on := known.among(X, test.ids, data.encoder)).all():
            message = (
                f"All {len(test.y):,} test rows are trained on, so there is no test score. Give "
                "other rows, or cross-validate with `raysl evaluate`."
            )
            warnings.warn(message, RayslWarning, stacklevel=2)
            return None
        fresh = np.flatnonzero(~trained_on)
        test, X = test.take(fresh), take_rows(X, fresh)
        warn_of_shared_groups(test, training)
        warn_of_early_rows(test, data)
        if weak:
            warn_of_weak_neighbours(test, weak)
        if test.provenance.is_chosen:
            message = f"raysl chose the rows of {test.files[0]}, so their score is not the pool's."
            warnings.warn(message, RayslWarning, stacklevel=2)
        labels = split_labels(test.y, task=test.task, missing_label=np.nan, training=False)
        units = units_of(test, X, labels.y, data)
        overlap = None if is_weak_alone else Overlap.of(test, X, data)
        holdout = Holdout(
            test.X, labels.y, [], units, int(trained_on.sum()), overlap, {data.encoder: X}
        )
        if data.classes is None or labels.classes is None:
            return holdout
        classes = list(dict.fromkeys([*data.classes.tolist(), *labels.classes.tolist()]))
        if len(labels.classes) and len(classes) == data.n_classes + len(labels.classes):
            raise InputError(
                f"The test rows' classes ({labels.classes.tolist()[:5]}) are none of the labeled "
                f"rows' ({data.classes.tolist()[:5]})."
            )
        if labels.tag_form:
            return replace(holdout, y=marked(test.y.tolist(), classes)[0], classes=classes)
        codes = np.array([classes.index(name) for name in labels.classes.tolist()])
        return replace(holdout, y=codes[labels.y], classes=classes)

    @property
    def metric(self) -> str:
        return "error" if self.classes else "rmse"

    def part(self, most: int = WATCHED_ROWS) -> Holdout:
        """At most ``most`` rows, evenly spaced."""
        every = evenly_spaced(len(self.y), most)
        if len(self.y) <= most:
            return self
        some = take_rows(self.rows, every), self.y[every], self.classes, self.units[every]
        return Holdout(*some, self.n_trained_on)

    def encoded(self, encoder: Encoder) -> Matrix:
        if encoder not in self._encoded:
            self._encoded[encoder] = encoder.transform(self.rows)
        return self._encoded[encoder]

    def output(self, model: Model) -> Floats:
        return model.output(self.encoded(model.encoder))

    def loss(self, output: Floats) -> float:
        return self._overall(self._losses(output).mean())

    def _losses(self, output: Floats) -> Floats:
        return (
            mistakes(self.y, self._padded(output)).astype(float)
            if self.classes
            else (output - self.y) ** 2
        )

    def _overall(self, mean: float) -> float:
        return float(mean if self.classes else np.sqrt(max(mean, 0)))

    def compare(self, outputs: dict[str, Floats], metric: str | None) -> dict[str, Any]:
        """The loss of each output, and what "final" gains on "labels_only" and on "baseline",
        with 95% intervals. "chosen" holds the same by ``metric``."""
        scores: dict[str, Any] = {"metric": self.metric, "test_rows": len(self.y)}
        scores |= {"trained_on_rows": self.n_trained_on}
        scores |= {name: self.loss(output) for name, output in outputs.items()}
        if self.overlap:
            others = self._losses(outputs["final"])[self.overlap.others]
            loss = self._overall(others.mean()) if len(others) else None
            scores |= {"near_copy_share": self.overlap.share, "final_on_other_rows": loss}
        chosen: dict[str, Any] = {"metric": metric, "title": titled(metric)}
        if metric:
            chosen |= {name: self.score(metric, output) for name, output in outputs.items()}
        for rival, key in ("labels_only", "gain"), ("baseline", "gain_on_baseline"):
            if rival in outputs:
                pair = outputs[rival], outputs["final"]
                scores |= {
                    key: scores[rival] - scores["final"],
                    f"{key}_interval": self._ends(*pair),
                }
                if metric:
                    old, new = map(self._padded, pair)
                    ends = gains.gain_interval(metric, self.y, old, new, self.units)
                    chosen |= {key: chosen["final"] - chosen[rival], f"{key}_interval": ends}
        return scores | ({"chosen": chosen} if metric else {})

    def _ends(self, old: Floats, new: Floats) -> gains.Interval:
        """The 95% interval of the loss that ``new`` saves, from paired differences by row."""
        before, after, count = self._losses(old), self._losses(new), len(np.unique(self.units))
        if count < 2:
            return None
        error = gains.standard_error(before - after, self.units) * np.sqrt(count / (count - 1))
        margin = stats.t.ppf(0.975, count - 1) * error
        return [self.loss(old) - self._overall(after.mean() + side * margin) for side in (1, -1)]

    def score(self, metric: str, output: Floats) -> float:
        return float(score_outputs(metric, self.y, self._padded(output)))

    def _padded(self, output: Floats) -> Floats:
        return tags.padded(output, len(self.classes)) if self.classes else output

    def picture(self, output: Floats) -> dict[str, Any]:
        """What the report plots: a confusion matrix (rows are the truth), or pairs of values."""
        if self.y.ndim == 2:
            return tags.by_tag(self.classes, tags.counted(self.y, self._padded(output)))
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
                [float(values[rows].mean()) for rows in bins] for values in (confidence, right)
            ],
            "precision_recall": rare,
        }
