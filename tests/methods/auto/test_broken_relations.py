import numpy as np

from raysl.learners.sklearn.presets import PresetLearner
from raysl.methods.auto.candidates.base import FoldData, Supervised
from raysl.methods.auto.candidates.views import Viewed


def test_rows_that_break_a_relation_of_the_labeled_ones_get_no_wild_value():
    rng = np.random.default_rng(0)
    X, others = rng.normal(size=(60, 4)), rng.normal(size=(200, 4))
    X[:, 3] = X[:, :3].sum(axis=1) + 0.01 * (noise := rng.normal(size=60))
    y = X[:, 0] + 0.3 * noise
    model = Viewed("residuals", Supervised(PresetLearner("linear"))).fit(FoldData(X, y, 0, 0))
    assert np.abs(model.predict(others)).max() < 3 * np.abs(y).max()
