import numpy as np
import pytest
from scipy.special import expit

from raysl.ensemble.label_shift import anchors, estimate, shares_by_em

EVEN = np.array([0.5, 0.5])


def outputs(y, rng, timidity):
    """Classes four standard deviations apart, whose true log-odds are 4 x."""
    rare = expit(4 * rng.normal(4 * y - 2.0) / timidity)
    return np.column_stack([1 - rare, rare])


@pytest.mark.parametrize("timidity", [1, 2.5])
def test_a_rare_share_is_found_even_by_a_timid_model(timidity):
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    pool = outputs(np.arange(20_000) % 100 == 0, rng, timidity)
    held_out = outputs(y, rng, timidity)
    held_out[0] = 0, 1  # a wrong label
    shares, power = estimate(pool, EVEN, anchors(held_out, y))
    assert shares[1] == pytest.approx(0.01, rel=0.3)
    assert timidity == 1 or (power > 1.3 and shares_by_em(pool, EVEN)[1] < 0.005)
