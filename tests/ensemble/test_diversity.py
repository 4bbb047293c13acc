from itertools import combinations

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from raysl.ensemble.diversity import summarise

rng = np.random.default_rng(0)


def test_pairwise_measures_match_their_definitions():
    y = rng.integers(3, size=80)
    outputs = rng.random((4, 80, 3)) + 0.4 * np.eye(3)[y]
    found = []
    for a, b in combinations(outputs.argmax(axis=2), 2):
        (n00, n01), (n10, n11) = np.histogram2d(a == y, b == y, bins=2)[0]
        q = (n11 * n00 - n01 * n10) / (n11 * n00 + n01 * n10)
        found.append([cohen_kappa_score(a, b), np.mean(a != b), q, n00 / 80])
    names = ["kappa", "disagreement", "q", "double_fault"]
    expected = dict(zip(names, np.mean(found, axis=0), strict=True))
    assert summarise(outputs, y) == pytest.approx(expected)
    assert summarise(outputs) == pytest.approx({name: expected[name] for name in names[:2]})


def test_undefined_measures_are_left_out():
    y = np.zeros(5, int)
    flawless = np.tile(np.eye(2)[y], (3, 1, 1))
    assert summarise(flawless, y) == {"kappa": 1, "disagreement": 0, "double_fault": 0}
    assert summarise(flawless[:1], y) == {}


def test_ambiguity_is_what_averaging_gains():
    values, y = rng.normal(size=(5, 30)), rng.normal(size=30)
    found = summarise(values, y)
    assert found["committee_mse"] == pytest.approx(found["member_mse"] - found["ambiguity"])
    assert summarise(values) == pytest.approx({"ambiguity": found["ambiguity"]})
