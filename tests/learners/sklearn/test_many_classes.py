import tracemalloc

import numpy as np
import pytest
from sklearn.svm import SVC

from raysl.learners.links import MARGIN_SLOPE
from raysl.learners.sklearn.convert import convert


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_an_svm_of_many_classes_is_converted_and_predicts_in_little_memory():
    rng, y = np.random.default_rng(0), np.arange(600) % 300
    X = rng.normal(size=(300, 8))[y] + rng.normal(size=(600, 8)) / 10
    model = SVC(C=10, decision_function_shape="ovo").fit(X, y)
    expected = MARGIN_SLOPE * model.decision_function(X[:3])
    convert(model, X, y, 300).predict(X[:1])  # compiles
    tracemalloc.start()
    try:
        output = (converted := convert(model, X, y, 300)).predict(X)
        assert tracemalloc.get_traced_memory()[1] < 2**26  # all scores alone are 215 MB
    finally:
        tracemalloc.stop()
    np.testing.assert_allclose(converted.scores(X[:3]), expected, atol=1e-9)
    np.testing.assert_array_equal(output[-3:], converted.predict(X[-3:]))
