"""Whether further labels still change the model, judged on the same pool rows at every query."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from typing import Any

import numpy as np

from raysl.core.pool import Pool
from raysl.core.rows import Floats, Ints
from raysl.core.seeds import keyed_rng
from raysl.data.pool.samples import uniform_ids
from raysl.storage.model import Model

ROWS = 2_000
NEW_LABELS = 10  # fewer may leave any model as it was
# Settled is below this share of rows, or in regression this share of the predictions' spread.
LIMITS = {"share_changed": 0.01, "relative_rms_change": 0.05}


def watched_rows(pool: Pool) -> Ints:
    return uniform_ids(pool.n_rows, min(ROWS, pool.n_rows), keyed_rng(0, "settling"))


def snapshot(model: Model, labeled_rows: int, pool: Pool, output: Floats) -> dict[str, Any]:
    """What a later query compares itself with. ``output`` is for the `watched_rows`."""
    is_regression, values = model.classes is None, model.labels(output).tolist()
    subject = sorted(pool.fingerprint.values()), model.encoder.layout.target, is_regression
    return {
        "of": hashlib.sha256(repr((subject, pool.n_rows, ROWS)).encode()).hexdigest()[:16],
        "measure": "relative_rms_change" if is_regression else "share_changed",
        "labeled_rows": labeled_rows,
        "predictions": [_kept(value, is_regression) for value in values],
    }


def _kept(value: Any, is_regression: bool) -> Any:
    if is_regression:
        return float(f"{value:.9g}") if np.isfinite(value) else None
    return None if value is None else str(value)


def judged(now: dict[str, Any], earlier: list[Any]) -> tuple[dict[str, Any] | None, list[str]]:
    """Facts and sentences, against the last of ``earlier`` that had enough fewer labels."""
    is_first = True
    for before in reversed(earlier):
        with suppress(KeyError, TypeError, ValueError):  # older records have none
            if before["of"] == now["of"]:
                is_first = False
                if now["labeled_rows"] - before["labeled_rows"] >= NEW_LABELS:
                    facts = _compared(before, now)
                    return facts, _sentences(facts)
    few = (
        f"Whether labels still change the model is told once it has {NEW_LABELS} more than at an "
        "earlier query on this pool."
    )
    return None, [] if is_first else [few]


def _compared(before: dict[str, Any], now: dict[str, Any]) -> dict[str, Any]:
    pairs = zip(before["predictions"], now["predictions"], strict=True)
    old, new = np.array([pair for pair in pairs if None not in pair]).T
    if (measure := now["measure"]) == "share_changed":
        change = float(np.mean(old != new))
    else:
        moved = float(np.sqrt(np.mean((new - old) ** 2)))
        change = moved and moved / (float(max(old.std(), new.std())) or moved)
    return {
        "settled": change < LIMITS[measure],
        "measure": measure,
        "change": change,
        "limit": LIMITS[measure],
        "new_labels": now["labeled_rows"] - before["labeled_rows"],
        "compared_rows": len(new),
    }


def _sentences(facts: dict[str, Any]) -> list[str]:
    change, rows = f"{facts['change']:.2%}", f"{facts['compared_rows']:,} pool rows"
    what = f"moved the predictions for {rows} by {change} of their standard deviation"
    if facts["measure"] == "share_changed":
        what = f"changed the prediction for {change} of {rows}"
    evidence = f"The last {facts['new_labels']:,} labels {what}"
    if not facts["settled"]:
        return ["Labels still change the model.", f"{evidence}."]
    return [
        "Further labels have stopped changing the model.",
        f"{evidence}, which is under {facts['limit']:.0%}.",
        "That does not show that it is right: check a random sample.",
    ]
