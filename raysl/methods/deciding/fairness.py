"""Tests of whether checked rows could be a uniform sample of a source, or of a later batch."""

from __future__ import annotations

import numpy as np

from raysl.core.rows import Floats, Ints, Matrix
from raysl.data.features.drift import ks_distance
from raysl.data.features.encoder import Encoder
from raysl.learners.matrices import dense
from raysl.storage.rule import Profile

FALSE_ALARMS = 1e-3  # the chance that a fair sample is refused
MOST_COLUMNS = 200
FEWEST_COMPARED = 50  # a smaller batch shows little, and a server's request must be quick
COMPARED_ROWS = 5_000  # their error is negligible beside the checked rows'


def _places(encoder: Encoder) -> Ints:
    count = 0 if encoder.raw or encoder.layout.is_sparse else encoder.n_structured
    return np.linspace(0, count - 1, min(count, MOST_COLUMNS)).astype(np.int64)


def profile(X: Matrix, outputs: Floats, encoder: Encoder) -> Profile:
    """Of preprocessed rows and the model's outputs for them."""
    columns = np.empty((0, len(outputs)), np.float32)
    if X is not None and len(places := _places(encoder)):
        columns = np.sort(dense(X[:, places]).T, axis=1).astype(np.float32)
    if outputs.ndim == 1:
        return Profile(np.sort(outputs).astype(np.float64), None, columns)
    by_class = np.bincount(outputs.argmax(axis=1), minlength=outputs.shape[1])
    return Profile(np.sort(outputs.max(axis=1)).astype(np.float64), by_class, columns)


def difference(
    checked: Profile, source: Profile, encoder: Encoder, by_outputs: bool = True
) -> str | None:
    """The output or column in which the samples differ significantly, or None."""
    if len(source.top) < 2:
        return None
    top = "the predicted values" if checked.by_class is None else "the model's confidence"
    of_model = {top: _p_value(checked.top, source.top)}
    if checked.by_class is not None:
        of_model["the predicted classes"] = _p_of_classes(checked.by_class, source.by_class)
    names, sources = encoder.layout.column_names, encoder.sources() if len(checked.columns) else ()
    pairs = zip(_places(encoder), checked.columns, source.columns, strict=False)
    of_columns = [(_p_value(a, b), f"column {names[sources[j]]!r}") for j, a, b in pairs]
    # Half of the risk goes to the model's outputs, which matter most, and half to the columns.
    tests = [(2 * len(of_model) * p, name) for name, p in of_model.items() if by_outputs]
    p, name = min(
        tests + [(2 * len(of_columns) * p, name) for p, name in of_columns], default=(1.0, "")
    )
    return name if p < FALSE_ALARMS else None


def unlike_checked(name: str) -> str:
    return (
        f"These rows differ from the checked ones in {name}, so the promise does not cover them. "
        "Check a random sample of them, and calibrate again."
    )


def is_clustered(places: Ints, n_rows: int) -> bool:
    """Whether rows at these places of a source lie too unevenly in it."""
    from scipy import stats

    return bool(stats.kstest((places + 0.5) / n_rows, "uniform").pvalue < FALSE_ALARMS)


def _p_value(one: Floats, other: Floats) -> float:
    """The Kolmogorov-Smirnov p-value of two sorted samples. It is conservative with ties."""
    # A spreadsheet rounds, so values this close count as tied.
    slack = 1e-4 * float(np.abs(other).mean())
    gap = ks_distance(one, other, slack)
    return float(2 * np.exp(-2 * gap**2 * len(one) * len(other) / (len(one) + len(other))))


def _p_of_classes(seen: Ints, in_source: Ints) -> float:
    """Fisher's exact test of each predicted class, corrected for their number."""
    from scipy import stats

    count, both = len(seen), seen + in_source
    chance = stats.hypergeom(both.sum(), both, seen.sum())
    return float(2 * count * np.minimum(chance.cdf(seen), chance.sf(seen - 1)).min())
