"""From checked rows to accepted rows, intervals and class shares, and the promise in words."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from raysl.backends.threads import one_thread
from raysl.core.errors import InputError
from raysl.core.rows import Floats, Ints
from raysl.ensemble import promises
from raysl.ensemble.metrics import named_class
from raysl.workflows.predict.checked import Checked

BINS, FEWEST_IN_BIN = 5, 40
NOT_OF_SOURCE = " That is a promise for rows like the checked ones, and not for this source."


@dataclass(frozen=True, eq=False)
class Acceptance:
    threshold: float
    positive: int | None

    def columns(self, output: Floats) -> dict[str, Any]:
        wanted = True if self.positive is None else output.argmax(axis=1) == self.positive
        return {"accepted": (output.max(axis=1) >= self.threshold) & wanted}


@dataclass(frozen=True, eq=False)
class Intervals:
    """Conformal intervals in units of the spread, calibrated for each bin of predictions."""

    cuts: Floats  # (n_bins - 1,) the predictions at which bins meet
    factors: Floats  # (n_bins,) half-widths, in units of the spread
    floor: float  # added to the spread

    def columns(self, values: Floats, spread: Floats) -> dict[str, Any]:
        margin = self.factors[np.searchsorted(self.cuts, values)] * (spread + self.floor)
        return {"lower": values - margin, "upper": values + margin}


def acceptance(checked: Checked, precision: float, positive: str | None) -> tuple[Acceptance, str]:
    """The rule, and what it promises in words."""
    if checked.model.classes is None:
        raise InputError("--precision needs a classifier. For a regressor, use --coverage.")
    classes, output, y = checked.model.classes.tolist(), _output(checked), checked.y
    code = None if positive is None else named_class(classes, positive, "--positive")
    among = np.ones(len(y), bool) if code is None else output.argmax(axis=1) == code
    # Nothing is known of a deleted row, so it counts as a mistake that the model was sure of.
    scores = np.r_[output.max(axis=1)[among], np.ones(checked.n_deleted)]
    right = np.r_[(output.argmax(axis=1) == y)[among], np.zeros(checked.n_deleted, bool)]
    what = "rows" if code is None else f"rows predicted as {classes[code]!r}"
    if len(scores) < (needed := promises.rows_needed(precision)):
        total = math.ceil(needed * len(y) / max(len(scores), 1))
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
        f"least {precision:g} of them are right.{NOT_OF_SOURCE * (not checked.is_of_source)}"
    )


def intervals(checked: Checked, coverage: float) -> tuple[Intervals, str]:
    if checked.model.classes is not None:
        raise InputError("--coverage needs a regressor. For a classifier, use --precision.")
    with one_thread():
        values, spread = checked.model.with_spread(checked.X)
    floor, needed = 0.1 * float(spread.mean()) or 1.0, math.ceil(coverage / (1 - coverage) - 1e-9)
    if len(values) < needed:
        raise InputError(
            f"A coverage of {coverage:g} needs at least {needed:,} checked rows, and there "
            f"are {len(values):,}."
        )
    scores = np.nan_to_num(np.abs(checked.y - values) / (spread + floor), nan=np.inf)
    deleted = np.full(checked.n_deleted, np.inf)
    for count in range(int(np.clip(len(values) // max(FEWEST_IN_BIN, 2 * needed), 1, BINS)), 0, -1):
        cuts = np.unique(np.quantile(values, np.arange(1, count) / count))
        bins: Ints = np.searchsorted(cuts, values)
        in_bins = (np.r_[scores[bins == at], deleted] for at in range(len(cuts) + 1))
        factors = np.array([promises.conformal_quantile(part, coverage) for part in in_bins])
        if np.isfinite(factors).all():  # equal predictions or blanks can leave a bin too few rows
            promise = f"On average, lower and upper hold at least {coverage:g} of the true values."
            return Intervals(cuts, factors, floor), promise + NOT_OF_SOURCE * (
                not checked.is_of_source
            )
    raise InputError(
        f"{checked.n_blank:,} checked rows have no answer and count as misses, which is too many "
        f"for a coverage of {coverage:g}. Fill them in, or ask for less."
    )


def share_lines(checked: Checked) -> list[str]:
    """A blank could be of any class, so it widens every interval."""
    assert checked.model.classes is not None and checked.source_outputs is not None
    names, extra = [*checked.model.classes.tolist(), *checked.new_classes], len(checked.new_classes)
    mean, output = checked.source_outputs.mean(axis=0), _output(checked)
    output, mean = np.pad(output, [(0, 0), (0, extra)]), np.pad(mean, (0, extra))
    if not checked.is_of_source:  # the source's mean says nothing of rows from elsewhere
        mean, output = 0 * mean, 0 * output
    shares = promises.class_shares(mean, output, checked.y, checked.n_deleted)
    of = "" if checked.is_of_source else ", among rows like the checked ones"
    lines = [f"Estimated shares of the classes (95% interval){of}:"]
    return lines + [
        "  {}: {:.1%} ({:.1%} to {:.1%})".format(names[k], *shares[k])
        + ", which the model lacks" * bool(k >= len(names) - extra)
        for k in np.argsort(-shares[:, 0], kind="stable")[:30]
    ]


def _output(checked: Checked) -> Floats:
    with one_thread():
        return checked.model.output(checked.X)
