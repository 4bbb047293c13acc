import numpy as np
import pytest

from raysl.ensemble import label_shift, promises


@pytest.mark.parametrize("power", [0.1, 0.5, 2])
def test_the_precision_promise_fails_in_at_most_one_draw_of_twenty(power):
    """A row with the uniform score s is right with probability s ** power."""
    rng, failed, accepted = np.random.default_rng(0), 0, 0
    for _ in range(200):
        scores = rng.random(2000)
        low = promises.precision_threshold(scores, rng.random(2000) < scores**power, 0.9)
        if low < 1:
            accepted += 1
            failed += (1 - low ** (power + 1)) / (power + 1) / (1 - low) < 0.9
    assert failed <= 10 + 2 * np.sqrt(10)
    assert accepted > 100


def test_the_fewest_rows_are_enough_and_one_fewer_is_not():
    assert promises.rows_needed(0.95) == 59
    for count, expected in [(59, 0), (58, np.inf)]:
        scores = np.arange(float(count))
        assert promises.precision_threshold(scores, np.ones(count, bool), 0.95) == expected


def test_the_conformal_quantile_covers():
    scores = np.random.default_rng(0).exponential(size=(200, 30))
    covered = [1 - np.exp(-promises.conformal_quantile(sample, 0.9)) for sample in scores]
    assert 0.89 < np.mean(covered) < 0.93
    assert promises.conformal_quantile(scores[0, :8], 0.9) == np.inf


def test_share_intervals_cover_although_the_model_is_biased():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(200):
        y = (rng.random(300) < 0.2).astype(int)
        positive = 0.3 + 0.4 * y + rng.uniform(-0.2, 0.2, 300)
        mean = np.array([0.62, 0.38])
        _, low, high = promises.class_shares(mean, np.column_stack([1 - positive, positive]), y)[1]
        covered += low < 0.2 < high
    assert covered >= 184


def test_em_finds_the_shares_behind_balanced_probabilities():
    rng = np.random.default_rng(0)
    x = rng.normal(size=50_000) + 3 * (rng.random(50_000) < 0.02)
    positive = 1 / (1 + np.exp(4.5 - 3 * x))
    shares = label_shift.shares_by_em(
        np.column_stack([1 - positive, positive]), np.array([0.5, 0.5])
    )
    assert shares[1] == pytest.approx(0.02, abs=0.003)


@pytest.mark.parametrize("tied", [0, 290])
def test_every_row_is_accepted_if_all_together_show_the_precision(tied):
    scores = np.minimum(np.arange(500.0)[::-1], 500 - tied)
    right = np.arange(500) % 13 > 2  # 77%, and the surest rows are wrong
    assert promises.precision_threshold(scores, right, 0.68) == 0
    assert promises.precision_threshold(scores, right, 0.76) == np.inf
