"""Tests of whether checked rows could be a uniform sample of a source."""

from __future__ import annotations

import numpy as np

from raysl.core.rows import Floats, Ints, Matrix, is_numeric
from raysl.data.features.drift import ks_distance
from raysl.data.features.encoder import Encoder
from raysl.learners.matrices import dense

FALSE_ALARMS = 1e-3  # the chance that a fair sample is refused
MOST_COLUMNS = 200
Sample = tuple[Matrix, Floats]  # preprocessed rows, and the model's outputs for them


def difference(checked: Sample, source: Sample, encoder: Encoder) -> str | None:
    """The output or column in which the samples differ significantly, or None."""
    (X, outputs), (source_X, source_outputs) = checked, source
    if len(source_outputs) < 2:
        return None
    if outputs.ndim == 1:
        of_model = {"the predicted values": _p_value(outputs, source_outputs)}
    else:
        of_model = {
            "the model's confidence": _p_value(outputs.max(axis=1), source_outputs.max(axis=1)),
            "the predicted classes": _p_of_classes(outputs, source_outputs),
        }
    of_columns: list[tuple[float, str]] = []
    if not encoder.raw and not encoder.layout.is_sparse and is_numeric(X):
        count, sources = encoder.n_structured, encoder.sources()
        places = np.linspace(0, count - 1, min(count, MOST_COLUMNS)).astype(np.int64)
        pairs = zip(places, dense(X[:, places]).T, dense(source_X[:, places]).T, strict=True)
        names = encoder.layout.column_names
        of_columns = [(_p_value(a, b), f"column {names[sources[j]]!r}") for j, a, b in pairs]
    # Half of the risk goes to the model's outputs, which matter most, and half to the columns.
    tests = [(2 * len(of_model) * p, name) for name, p in of_model.items()]
    p, name = min(tests + [(2 * len(of_columns) * p, name) for p, name in of_columns])
    return name if p < FALSE_ALARMS else None


def is_clustered(places: Ints, n_rows: int) -> bool:
    """Whether rows at these places of a source lie too unevenly in it."""
    from scipy import stats

    return bool(stats.kstest((places + 0.5) / n_rows, "uniform").pvalue < FALSE_ALARMS)


def _p_value(one: Floats, other: Floats) -> float:
    """The two-sample Kolmogorov-Smirnov p-value, which is conservative with ties."""
    # A spreadsheet rounds, so values this close count as tied.
    slack = 1e-4 * float(np.abs(other).mean())
    gap = ks_distance(np.sort(one), np.sort(other), slack)
    return float(2 * np.exp(-2 * gap**2 * len(one) * len(other) / (len(one) + len(other))))


def _p_of_classes(outputs: Floats, source_outputs: Floats) -> float:
    """Fisher's exact test of each predicted class, corrected for their number."""
    from scipy import stats

    count, n_rows = outputs.shape[1], len(outputs) + len(source_outputs)
    seen = np.bincount(outputs.argmax(axis=1), minlength=count)
    both = seen + np.bincount(source_outputs.argmax(axis=1), minlength=count)
    chance = stats.hypergeom(n_rows, both, len(outputs))
    return float(2 * count * np.minimum(chance.cdf(seen), chance.sf(seen - 1)).min())
