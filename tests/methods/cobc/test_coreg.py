import numpy as np
import pytest
from sklearn.neighbors import KNeighborsRegressor

import raysl
from tests.fixtures.rounds import PLAIN, errors


def curve(seed, labeled=20, pool=400):
    X = np.random.default_rng(seed).uniform(-1, 1, (labeled + pool + 500, 2))
    y = X[:, 0] + np.sin(2 * X[:, 1])
    return X[:labeled], y[:labeled], X[labeled:-500], X[-500:], y[-500:]


def gain(X, y, p, row):
    """The paper's delta, by refitting."""
    old = KNeighborsRegressor(3, p=p).fit(X, y)
    value, around = old.predict([row])[0], old.kneighbors([row])[1][0]
    new = KNeighborsRegressor(3, p=p).fit(np.vstack([X, row]), np.append(y, value))
    before, after = (np.sum((y[around] - each.predict(X[around])) ** 2) for each in (old, new))
    return before - after, value


@pytest.mark.parametrize("views", [None, [[0], [1]]])
def test_picks_what_refitting_for_every_candidate_picks(views):
    X, y, pool, test, _ = curve(0, labeled=15, pool=14)
    columns, orders = views or [[0, 1]] * 2, (2, 5)
    sets, left, picked = [(X, y), (X, y)], list(range(len(pool))), []
    for _ in range(3):
        grown = list(sets)
        for j, (rows, values) in enumerate(sets):
            found = {
                n: gain(rows[:, columns[j]], values, orders[j], pool[n, columns[j]]) for n in left
            }
            best = max(left, key=lambda n: round(found[n][0], 12))
            if found[best][0] > 1e-12:
                left.remove(best)
                picked.append((best, found[best][0]))
                rows, values = sets[1 - j]
                grown[1 - j] = np.vstack([rows, pool[best]]), np.append(values, found[best][1])
        sets = grown
    model = raysl.CoRegRegressor(views=views, max_iter=3, pool_size="all", **PLAIN).fit(X, y, pool)
    labels = model.pseudo_labels_.to_pydict()
    assert len(picked) >= 4
    np.testing.assert_allclose(np.transpose([labels["row"], labels["score"]]), picked, atol=1e-9)
    expected = [
        KNeighborsRegressor(3, p=p).fit(rows[:, view], values).predict(test[:, view])
        for p, view, (rows, values) in zip(orders, columns, sets, strict=True)
    ]
    np.testing.assert_allclose(model.predict(test), np.mean(expected, axis=0))


def test_gains_from_the_pool_on_a_smooth_function():
    before, after = errors(raysl.CoRegRegressor(max_iter=30), curve)
    assert after < 0.9 * before
