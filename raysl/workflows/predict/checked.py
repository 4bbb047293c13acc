"""``--checked``: from labeled rows of the source to accepted rows, intervals and class shares."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from raysl.backends.threads import one_thread
from raysl.core.errors import InputError
from raysl.core.rows import Floats, Ints
from raysl.data.dataset import Dataset, load_like
from raysl.data.labels.known_rows import KnownRows
from raysl.ensemble import promises
from raysl.ensemble.metrics import positive_class
from raysl.schema.layout import Layout
from raysl.storage.model import Model

BINS, FEWEST_IN_BIN = 5, 40


@dataclass(frozen=True, eq=False)
class Acceptance:
    threshold: float
    positive: int | None

    def columns(self, output: Floats) -> dict[str, Any]:
        wanted = True if self.positive is None else output.argmax(axis=1) == self.positive
        return {"accepted": (output.max(axis=1) >= self.threshold) & wanted}


@dataclass(frozen=True, eq=False)
class Intervals:
    """Conformal, in units of the spread, and apart for low and high predictions."""

    cuts: Floats
    factors: Floats
    floor: float  # added to the spread

    def columns(self, values: Floats, spread: Floats) -> dict[str, Any]:
        margin = self.factors[np.searchsorted(self.cuts, values)] * (spread + self.floor)
        return {"lower": values - margin, "upper": values + margin}


@dataclass(frozen=True, eq=False)
class Checked:
    model: Model
    X: Any
    y: Any  # values, or codes, with -1 for a class that the model lacks

    @staticmethod
    def read(path: Any, sources: Any, model: Model, layout: Layout, known: KnownRows) -> Checked:
        classes = () if model.classes is None else tuple(model.classes.tolist())
        task, none = "classification" if classes else "regression", np.empty(0, np.int32)
        like = Dataset(None, none, None, task, layout, (), (), none, classes)
        data = load_like(path, like, sources)
        if data.layout.chosen and not layout.chosen:
            raise InputError(
                f"raysl chose the rows of {data.files[0]}, so they are no fair sample. Draw the "
                "rows to check with `raysl sample --strategy random`."
            )
        with one_thread():
            X, labels = model.encoder.transform(data.X.filter(data.labeled)), data.y[data.labeled]
        ids = None if data.ids is None else data.ids.filter(data.labeled)
        if len(labels) < 2 or np.mean(known.find(X, ids, by_id=True) >= 0) > 0.5:
            raise InputError(
                f"{data.files[0]} needs labeled rows that the model was not trained on. Draw them "
                "with `raysl sample --strategy random`."
            )
        if not classes:
            return Checked(model, X, labels)
        return Checked(
            model, X, np.array([classes.index(n) if n in classes else -1 for n in labels])
        )

    def output(self) -> Floats:
        with one_thread():
            return self.model.output(self.X)

    def acceptance(self, precision: float, positive: str | None) -> tuple[Acceptance, str]:
        """The rule, and what it promises in words."""
        if self.model.classes is None:
            raise InputError("--precision needs a classifier. For a regressor, use --coverage.")
        classes, output = self.model.classes.tolist(), self.output()
        code = None if positive is None else positive_class(classes, self.y, positive)
        among = np.ones(len(self.y), bool) if code is None else output.argmax(axis=1) == code
        scores, right = output.max(axis=1)[among], (output.argmax(axis=1) == self.y)[among]
        what = "rows" if code is None else f"rows predicted as {classes[code]!r}"
        if len(scores) < (needed := promises.rows_needed(precision)):
            total = math.ceil(needed * len(self.y) / max(len(scores), 1))
            raise InputError(
                f"A precision of {precision:g} needs at least {needed:,} checked {what}, all of "
                f"them right, and there are {len(scores):,}. Check about {total:,} rows or more."
            )
        threshold = promises.precision_threshold(scores, right, precision)
        if threshold == math.inf:
            return Acceptance(threshold, code), (
                f"No row is accepted: the {len(scores):,} checked {what} do not show a precision "
                f"of {precision:g} at any confidence. Check more rows, or ask for less."
            )
        return Acceptance(threshold, code), (
            f"Accepted are the {what} with a confidence of {threshold:.4g} or more: "
            f"{np.mean(scores >= threshold):.0%} of the checked ones. With 95% confidence, at "
            f"least {precision:g} of them are right."
        )

    def intervals(self, coverage: float) -> Intervals:
        if self.model.classes is not None:
            raise InputError("--coverage needs a regressor. For a classifier, use --precision.")
        with one_thread():
            values, spread = self.model.with_spread(self.X)
        floor, needed = (
            0.1 * float(spread.mean()) or 1.0,
            math.ceil(coverage / (1 - coverage) - 1e-9),
        )
        if len(values) < needed:
            raise InputError(
                f"A coverage of {coverage:g} needs at least {needed:,} checked rows, and there "
                f"are {len(values):,}."
            )
        scores = np.abs(self.y - values) / (spread + floor)
        for count in range(
            int(np.clip(len(values) // max(FEWEST_IN_BIN, 2 * needed), 1, BINS)), 0, -1
        ):
            cuts = np.unique(np.quantile(values, np.arange(1, count) / count))
            bins: Ints = np.searchsorted(cuts, values)
            factors = [
                promises.conformal_quantile(scores[bins == at], coverage)
                for at in range(len(cuts) + 1)
            ]
            if np.isfinite(factors).all():  # equal predictions can leave a bin too few rows
                break
        return Intervals(cuts, np.array(factors), floor)

    def share_lines(self, pool_mean: Floats) -> list[str]:
        assert self.model.classes is not None
        shares = promises.class_shares(pool_mean, self.output(), self.y)
        order = np.argsort(-shares[:, 0], kind="stable")[:30]
        lines = ["Estimated shares of the classes (95% interval):"]
        return lines + [
            "  {}: {:.1%} ({:.1%} to {:.1%})".format(self.model.classes[k], *shares[k])
            for k in order
        ]
