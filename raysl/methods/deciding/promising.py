"""From checked rows to a rule, and what it promises in words."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.backends.threads import one_thread
from raysl.core.errors import InputError
from raysl.core.rows import Floats, Ints, Matrix, evenly_spaced, take_rows
from raysl.data.features.encoder import Encoder
from raysl.data.labels.known_rows import KnownRows
from raysl.data.labels.tag_rows import Tags, marked
from raysl.ensemble import promises, tags
from raysl.ensemble.metrics import mistakes, named_class
from raysl.methods.deciding import fairness
from raysl.storage.model import Model
from raysl.storage.rule import Acceptance, ClassSets, Intervals, Rule, TagAcceptance, TagSets

BINS, FEWEST_IN_BIN = 5, 40
PROFILED_ROWS = 2_000
TRADED = (0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999)  # precisions
MOST_WEAKLY_KNOWN = 0.05
NOT_OF_SOURCE = " That is a promise for rows like the checked ones, and not for this source."
Facts = dict[str, Any]


@dataclass(frozen=True, eq=False)
class CheckedRows:
    """Labeled random rows that the model was not trained on."""

    model: Model
    X: Matrix
    # (n_rows,) values, or codes: -1 for a blank, and classes that the model lacks come last.
    # For tags it is 0 and 1, (n_rows, tags), and a blank row is all -1.
    y: NDArray[Any]
    n_deleted: int  # rows of the sheet that were taken out of it, and count as blank
    is_of_source: bool
    new_classes: list[Any]  # those that the model lacks

    @property
    def is_blank(self) -> NDArray[np.bool_]:
        blank = np.isnan(self.y) if self.model.classes is None else self.y < 0
        return np.asarray(blank if blank.ndim == 1 else blank[:, 0])

    @property
    def n_blank(self) -> int:
        return int(self.is_blank.sum()) + self.n_deleted

    @cached_property
    def outputs(self) -> Floats:
        with one_thread():
            return self.model.output(self.X)


def weakly_trained_on(
    weakly_known: KnownRows | None, X: Matrix, encoder: Encoder
) -> NDArray[np.bool_]:
    """Checked rows whose weak labels a model has learned, and which say nothing of new rows.

    A few are left out. Without many, the rest would be no fair sample.
    """
    found = (weakly_known or KnownRows.none()).among(X, None, encoder)
    if found.mean() > MOST_WEAKLY_KNOWN:
        raise InputError(
            f"The model has learned the weak labels of {found.sum():,} of the {len(found):,} "
            "checked rows, so they allow no promise about new rows. Fit again with the checked "
            "rows as --test, or without their weak labels, and calibrate that model."
        )
    return found


def coded(labels: Sequence[Any], model: Model) -> tuple[NDArray[Any], list[Any]]:
    """`CheckedRows.y` for labels or None, and the classes among them that the model lacks."""
    if model.classes is None:
        return np.array(labels, np.float64), []
    classes = model.classes.tolist()
    if model.tag_form:
        marks, names = marked([label or Tags() for label in labels], classes)
        is_blank = np.array([[label is None] for label in labels])
        return np.where(is_blank, -1, marks).astype(np.int8), names[len(classes) :]
    codes = {label: code for code, label in enumerate(classes)}
    y = [-1 if label is None else codes.setdefault(label, len(codes)) for label in labels]
    return np.array(y, np.int64), list(codes)[len(classes) :]


def rule_of(
    checked: CheckedRows, precision: float | None, positive: Any, coverage: float | None
) -> Rule:
    for name, value in ("precision", precision), ("coverage", coverage):
        if value is not None and not 0 < value < 1:
            raise InputError(f"{name} must lie between 0 and 1, not {value!r}.")
    if not (precision or coverage):
        raise InputError("Give a precision or a coverage to promise.")
    if positive is not None and not precision:
        raise InputError("--positive names the class to accept, so it needs --precision.")
    model, acceptance, intervals, sets = checked.model, None, None, None
    promise: Facts = {"precision": precision, "coverage": coverage, "checked_rows": len(checked.y)}
    text = []
    if precision:
        acceptance, facts, lines = _acceptance(checked, precision, positive)
        promise, text = promise | facts, lines
    if coverage:
        _require_rows(len(checked.y), coverage)
        if model.classes is None:
            intervals = _intervals(checked, coverage)
            sentence = f"On average, lower and upper hold at least {coverage:g} of the true values."
        else:
            sets = _sets(checked, coverage)
            promise["mean_set_size"] = size = float(sets(checked.outputs).sum(axis=1).mean())
            held, kind = (
                ("every true tag", "tags") if model.tag_form else ("the right class", "classes")
            )
            sentence = (
                f"On average, `classes` holds {held} for at least {coverage:g} of the "
                f"rows, and has {size:.3g} of the {len(model.classes):,} {kind}."
            )
        text.append(sentence + NOT_OF_SOURCE * (not checked.is_of_source))
    some = evenly_spaced(len(checked.y), PROFILED_ROWS)
    profile = fairness.profile(
        take_rows(checked.X, some), checked.outputs[some], model.encoder.main
    )
    return Rule(acceptance, intervals, sets, profile, promise | {"text": text})


def trade_lines(promise: Facts) -> list[str]:
    if not (trade := promise.get("trade")):
        return []
    rows = (f"  {each['precision']:<6g} {each['accepted_share']:.0%}" for each in trade)
    return ["Precision that these rows can show, and the share accepted at it:", *rows]


def _acceptance(
    checked: CheckedRows, precision: float, positive: Any
) -> tuple[Acceptance, Facts, list[str]]:
    if checked.model.classes is None:
        raise InputError("--precision needs a classifier. For a regressor, use --coverage.")
    classes, output, y = checked.model.classes.tolist(), checked.outputs, checked.y
    code = None if positive is None else named_class(classes, positive, "--positive")
    model = checked.model
    rule = TagAcceptance(0.0, code, model.tag_lean) if model.tag_form else Acceptance(0.0, code)
    scores, among = rule.judged(output)
    is_right = ~mistakes(y, tags.padded(output, len(classes) + len(checked.new_classes)))
    is_right = y[:, code] == 1 if y.ndim == 2 and code is not None else is_right
    # Nothing is known of a deleted row, so it counts as a mistake that the model was sure of.
    scores = np.r_[scores[among], np.ones(checked.n_deleted)]
    right = np.r_[is_right[among], np.zeros(checked.n_deleted, bool)]
    what = "rows" if code is None else f"rows predicted as {classes[code]!r}"
    thresholds = {
        each: promises.precision_threshold(scores, right, each) if len(scores) else math.inf
        for each in sorted({*TRADED, precision})
    }
    shares = {k: float(np.mean(scores >= v)) for k, v in thresholds.items() if v < math.inf}
    facts: Facts = {
        "positive": None if code is None else classes[code],
        "threshold": thresholds[precision] if precision in shares else None,
        "accepted_share": shares.get(precision, 0.0),
        "attainable_precision": max(shares, default=None),
        "trade": _trade(shares, precision),
    }
    rule = replace(rule, threshold=thresholds[precision])
    if precision in shares:
        measure, claim = "confidence", "are right"
        if y.ndim == 2:
            measure, claim = (
                (measure, "have exactly the right tags")
                if code is None
                else ("probability", "have that tag")
            )
        promise = (
            f"Accepted are the {what} with a {measure} of {rule.threshold:.4g} or more: "
            f"{shares[precision]:.0%} of the checked {'ones' if code is None else what}. With "
            "95% confidence, at least "
            f"{precision:g} of them {claim}.{NOT_OF_SOURCE * (not checked.is_of_source)}"
        )
        return rule, facts, [promise]

    needed = promises.rows_for(scores, right, precision)
    # With a positive class, only a part of the rows that are checked count.
    more = needed and max(1, math.ceil(needed * len(y) / len(scores)) - len(y))
    attainable = max(shares, default=None)
    if len(scores) < (fewest := promises.rows_needed(precision)):
        least = math.ceil(fewest * len(y) / max(len(scores), 1)) - len(y)
        way_on = _way_on(
            attainable, shares, max(more or 0, least) if more or not attainable else None
        )
        raise InputError(
            f"A precision of {precision:g} needs at least {fewest:,} checked {what}, all of them "
            f"right, and there are {len(scores):,}. {way_on}"
        )
    way_on = _way_on(attainable, shares, more)
    refusal = (
        f"No row is accepted: the {len(scores):,} checked {what} do not show a precision of "
        f"{precision:g} at any confidence. {way_on}"
    )
    return rule, facts | {"more_rows_needed": more}, [refusal]


def _trade(shares: dict[float, float], asked: float) -> list[Facts]:
    """Without the lower precisions that accept no more rows than a higher one."""
    kept = [
        k for k in shares if k == asked or all(shares[k] > v for o, v in shares.items() if o > k)
    ]
    return [{"precision": each, "accepted_share": shares[each]} for each in kept]


def _way_on(attainable: float | None, shares: dict[float, float], more: int | None) -> str:
    now = f"Not even {TRADED[0]:g} is attainable now."
    if attainable:
        share = shares[attainable]
        now = f"A precision of {attainable:g} is attainable now, for {share:.0%} of them."
    if more:
        return f"{now} The one asked for needs about {more:,} more checked rows."
    return f"{now} The one asked for needs a better model, and not more checked rows."


def _require_rows(count: int, coverage: float) -> None:
    if count < (needed := _fewest(coverage)):
        raise InputError(
            f"A coverage of {coverage:g} needs at least {needed:,} checked rows, and there "
            f"are {count:,}."
        )


def _fewest(coverage: float) -> int:
    return math.ceil(coverage / (1 - coverage) - 1e-9)


def _too_many_misses(count: int, coverage: float, which: str, advice: str) -> InputError:
    return InputError(
        f"{count:,} checked rows have {which} and count as misses, which is too many "
        f"for a coverage of {coverage:g}. {advice}, or ask for less."
    )


def _sets(checked: CheckedRows, coverage: float) -> ClassSets:
    """Split conformal, on the true class's probability where another is the likeliest."""
    output, y = checked.outputs, checked.y
    if y.ndim == 2:  # of the least likely true tag, where it is not predicted
        is_known = ~checked.is_blank & ~y[:, output.shape[1] :].any(axis=1)
        is_missed = (y[:, : output.shape[1]] == 1) & ~tags.given(output)
        scores = np.where(is_known, np.where(is_missed, -output, -2.0).max(axis=1), np.inf)
    else:
        is_known = (y >= 0) & (y < output.shape[1])
        scores = np.where(is_known, -output[np.arange(len(y)), np.where(is_known, y, 0)], np.inf)
        scores[output.argmax(axis=1) == y] = -2.0  # above every probability: its set needs no other
    bound = promises.conformal_quantile(np.r_[scores, np.full(checked.n_deleted, np.inf)], coverage)
    if bound == math.inf:
        count = int((~is_known).sum()) + checked.n_deleted
        if not (new := ", ".join(map(repr, checked.new_classes[:5]))):
            raise _too_many_misses(count, coverage, "no answer", "Fill them in")
        kind = "tag" if y.ndim == 2 else "class"
        which = "no answer or " * bool(checked.n_blank) + f"a {kind} that the model lacks ({new})"
        raise _too_many_misses(count, coverage, which, "Fit a model that has them")
    return (TagSets if y.ndim == 2 else ClassSets)(-bound)


def _intervals(checked: CheckedRows, coverage: float) -> Intervals:
    with one_thread():
        values, spread = checked.model.with_spread(checked.X)
    floor, needed = 0.1 * float(spread.mean()) or 1.0, _fewest(coverage)
    scores = np.nan_to_num(np.abs(checked.y - values) / (spread + floor), nan=np.inf)
    deleted = np.full(checked.n_deleted, np.inf)
    for count in range(int(np.clip(len(values) // max(FEWEST_IN_BIN, 2 * needed), 1, BINS)), 0, -1):
        cuts = np.unique(np.quantile(values, np.arange(1, count) / count))
        bins: Ints = np.searchsorted(cuts, values)
        in_bins = (np.r_[scores[bins == at], deleted] for at in range(len(cuts) + 1))
        factors = np.array([promises.conformal_quantile(part, coverage) for part in in_bins])
        if np.isfinite(factors).all():  # equal predictions or blanks can leave a bin too few rows
            return Intervals(cuts, factors, floor)
    raise _too_many_misses(checked.n_blank, coverage, "no answer", "Fill them in")
