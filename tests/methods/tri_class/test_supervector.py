import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from raysl import InputError
from raysl.methods.tri_class.supervector import GMMSupervector
from raysl.methods.tri_class.svc import TriClassSVC

rng = np.random.default_rng(0)
y = np.arange(30) % 3
CLIPS = [rng.normal(np.eye(3)[label], size=(rng.integers(20, 60), 3)) for label in y]


def test_follows_equations_12_60_to_12_67():
    model = GMMSupervector(3, relevance=5, random_state=0).fit(CLIPS)
    gmm, clip = model.mixture_, CLIPS[4]
    parts = zip(gmm.weights_, gmm.means_, gmm.covariances_, strict=True)
    joint = np.array([w * multivariate_normal(m, np.diag(v)).pdf(clip) for w, m, v in parts])
    posterior = joint / joint.sum(axis=0)
    n = posterior.sum(axis=1)[:, None]
    expected = n / (n + 5) * (posterior @ clip / n) + 5 / (n + 5) * gmm.means_
    np.testing.assert_allclose(model.transform(CLIPS)[4], expected.ravel())
    np.testing.assert_allclose(model.transform([[]])[0], gmm.means_.ravel())


@pytest.mark.parametrize("form", [list, pd.Series, lambda clips: pd.DataFrame({"clip": clips})])
def test_classifies_sequences_in_a_pipeline(form):
    pipeline = make_pipeline(GMMSupervector(random_state=0), TriClassSVC())
    assert cross_val_score(pipeline, form(CLIPS), y, cv=2).mean() > 0.9


@pytest.mark.parametrize(
    ("clips", "message"),
    [
        ([], "no sequence"),
        ([CLIPS[0], CLIPS[1][:, :2]], "Sequence 1 has 2 features a frame, not 3"),
        ([[1.0, np.nan]], "must be finite"),
        ([["a"]], "not a table of numbers"),
        ([[1.0]], "too few"),
    ],
)
def test_refuses(clips, message):
    with pytest.raises(InputError, match=message):
        GMMSupervector().fit(clips)
