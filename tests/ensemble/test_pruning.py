import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

from raysl.ensemble.pruning import Criterion, select

rng = np.random.default_rng(0)
y = rng.integers(3, size=120)
shared = np.where(rng.random((3, 120)) < 0.3, rng.integers(3, size=(3, 120)), y)
VOTES = np.where(rng.random((9, 120)) < 0.2, rng.integers(3, size=(9, 120)), shared.repeat(3, 0))


def info(a, b, given=None):
    if given is None:
        return mutual_info_score(a, b) / np.log(2)
    return sum(np.mean(given == v) * info(a[given == v], b[given == v]) for v in set(given))


def root(beta, gamma):
    return lambda x, S: info(x, y) - sum(beta * info(x, s) - gamma * info(x, s, y) for s in S)


# JMI and CMIM as their authors define them (Eqs. 15.19 and 15.22), not as they are computed.
DEFINITIONS = {
    "mr": root(0, 0),
    "mifs": root(1, 0),
    "mrmr": lambda x, S: info(x, y) - np.mean([info(x, s) for s in S]),
    "jmi": lambda x, S: np.mean([info(3 * x + s, y) - info(s, y) for s in S]),
    "cife": root(1, 1),
    "cmim": lambda x, S: min(info(x, y, s) for s in S),
    None: root(0.3, 0.7),
}


@pytest.mark.parametrize("name", DEFINITIONS)
def test_matches_the_definition(name):
    criterion = Criterion.of(name) if name else Criterion.of(None, 0.3, 0.7)
    chosen, scores = select(VOTES, y, 4, criterion)
    for k in range(4):
        S = VOTES[chosen[:k]]
        left = [member for member in range(9) if member not in chosen[:k]]
        values = [DEFINITIONS[name](VOTES[m], S) if k else info(VOTES[m], y) for m in left]
        assert chosen[k] == left[np.argmax(values)]
        assert scores[k] == pytest.approx(max(values))


def test_the_earlier_of_equal_members_wins():
    assert select(np.array([y * 0, (y + 1) % 3, y]), y, 2, Criterion.of("MR"))[0].tolist() == [1, 2]
