import math

import numpy as np
import pytest
from scipy import stats

from raysl.workflows.evaluate.statistics import average_ranks, corrected_t_test, win_tie_loss


def test_worked_example():
    # The differences are .02 .04 .01 .05 .03, with mean .03 and variance .001 / 4 = .00025.
    # Five folds test one row for four trained on, so t = .03 / sqrt((1/5 + 1/4) * .00025) = 2.828.
    found = corrected_t_test([0.82, 0.88, 0.79, 0.90, 0.84], [0.80, 0.84, 0.78, 0.85, 0.81], 1 / 4)
    assert found.gain == pytest.approx(0.03)
    assert found.t == pytest.approx(2 * math.sqrt(2))
    # With 4 degrees of freedom, p = 1 - x (3 - x²) / 2 where x = t / sqrt(t² + 4) = sqrt(2 / 3).
    assert found.p == pytest.approx(1 - math.sqrt(2 / 3) * (3 - 2 / 3) / 2)
    assert found.interval == pytest.approx((0.03 - 0.029449, 0.03 + 0.029449), abs=1e-6)
    assert found.outcome == "win"


def test_without_the_correction_it_is_the_paired_t_test():
    a, b = np.random.default_rng(0).normal(size=(2, 20))
    plain, corrected = corrected_t_test(a, b + 1, 0), corrected_t_test(a, b + 1, 1 / 9)
    assert (plain.t, plain.p) == pytest.approx(tuple(stats.ttest_rel(a, b + 1)))
    assert plain.outcome == "loss"
    assert corrected.p > plain.p


def test_equal_differences_on_few_folds_are_no_win():
    scores = np.array([0.9, 0.8, 0.7] * 4)
    assert corrected_t_test(scores[:3] + 0.05, scores[:3], 1 / 2).outcome == "tie"
    assert corrected_t_test(scores + 0.05, scores, 1 / 2).outcome == "win"
    assert corrected_t_test(scores, scores, 1 / 2).p == 1


def test_unfinished_folds_are_left_out():
    assert corrected_t_test([3, np.nan, 5], [1, 9, 1], 1 / 2).gain == 3
    assert math.isnan(corrected_t_test([3, np.nan], [1, 9], 1).p)


def test_ranks_and_records():
    ranks = average_ranks({"a": [0.9, 0.1 + 0.2], "b": [0.8, 0.3], "c": [np.nan, 0.5]})
    assert ranks == {"a": 1.75, "b": 2.25, "c": 2.0}
    assert win_tie_loss(["win", "tie", "win"]) == {"win": 2, "tie": 1, "loss": 0}
