import numpy as np

import raysl
from tests.fixtures.tables import problem


def test_the_defaults_use_more_of_a_larger_pool_up_to_a_bounded_cost():
    X, y, pool, *_ = problem("classification", labeled=60, pool=100_000)
    fits = [
        raysl.CoBCClassifier("bayes", backend="local", random_state=0).fit(X, y, pool[:rows])
        for rows in (1_000, 10_000, 100_000)
    ]
    assert [len(fit.pseudo_labels_) for fit in fits] == [600, 1_200, 1_200]
    scored = [sum(record["rows_scored"] for record in fit.history_) for fit in fits]
    assert scored[0] < scored[1] == scored[2]
    assert np.median(fits[2].pseudo_labels_["row"]) > 40_000
