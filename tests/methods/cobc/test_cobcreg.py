from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.linear_model import Ridge

import raysl
from jobs.benchmarks import literal_cobcreg as literal
from raysl.core.members import FitJob, Member
from raysl.learners.names import make_learner
from raysl.learners.rbf.network import RBFLearner
from raysl.methods.cobc.regression import MemberUnderTest, Relevance

X, y = make_friedman1(700, n_features=5, noise=0.3, random_state=0)
BAG = np.sort(np.random.default_rng(0).integers(120, size=120))
OUT = np.setdiff1d(np.arange(120), BAG)


def trial_of(learner, rows=X, bag=BAG, moved=None):
    job = FitJob(learner, rows[bag], y[bag], 0, 0)
    member = job()
    if moved is not None:
        member = Member(replace(member.predictor, centers=moved(member.predictor.centers)))
    return MemberUnderTest(member, replace(job, previous=member), rows[OUT], y[OUT])


def literal_errors(trial, candidates):
    network, job = trial.member.predictor, trial.job
    start = literal.Network(network.centers, network.p, network.offset, job.learner.width)
    return literal.errors_with_each(start, (job.X, job.y), (trial.X, trial.y), candidates)


def kernel_errors(trial, candidates):
    job = trial.job
    sets = (job.X, job.y), (trial.X, trial.y), candidates
    return job.learner.errors_with_each(trial.member.predictor, *sets)


CASES = {
    "plain": {},
    "duplicate rows": {"rows": X[np.arange(700) % 47]},
    "constant columns": {"rows": X * [1, 0, 1, 0, 1] + 2},
    "all columns constant": {"rows": np.ones_like(X)},
    "one column": {"rows": X[:, :1]},
    "fewer rows than centres": {"bag": BAG[:9]},
    "two rows": {"bag": np.unique(BAG)[:2]},
    "one row": {"bag": BAG[:1]},
    "an empty cluster": {"moved": lambda centers: np.vstack([centers[1:], np.full(5, 3.0)])},
    "centres that have not settled": {"moved": lambda centers: centers**2},
}


@pytest.mark.parametrize("p", [2, 3, 4, 5])
@pytest.mark.parametrize("case", CASES)
def test_the_kernel_gives_the_literal_errors(case, p):
    trial = trial_of(RBFLearner(p=p), **CASES[case])
    candidates = CASES[case].get("rows", X)[200:215], y[200:215]
    errors = kernel_errors(trial, candidates)
    np.testing.assert_allclose(errors, literal_errors(trial, candidates), rtol=1e-7)


@pytest.mark.parametrize("width", [4, 8, 50])
def test_ill_conditioned_activations_give_the_literal_gains(width):
    rows = X[:, :2]
    trial, candidates = trial_of(RBFLearner(width=width), rows), (rows[200:240], y[200:240])
    gains = 1 - literal_errors(trial, candidates) / trial.error(trial.member)
    assert np.isnan(kernel_errors(trial, candidates)).all() == (width > 4)
    assert (gains > 1e-3).any()
    np.testing.assert_allclose(trial.gains(*candidates).clip(0), gains.clip(0), atol=1e-5)


def test_a_candidates_score_does_not_depend_on_those_before_it():
    trial = trial_of(RBFLearner(p=3))
    forwards = kernel_errors(trial, (X[200:], y[200:]))
    assert (forwards == kernel_errors(trial, (X[:199:-1], y[:199:-1]))[::-1]).all()


def test_other_regressors_are_refitted_with_their_companions_labels():
    alphas = 0.1, 1.0, 10.0
    trials = tuple(trial_of(make_learner(Ridge(alpha), "regression")) for alpha in alphas)
    verdict = Relevance(trials)(X[200:208], None, None)

    def error(rows, values):
        return np.sqrt(np.mean((Ridge(10.0).fit(rows, values).predict(X[OUT]) - y[OUT]) ** 2))

    labels = np.mean([Ridge(a).fit(X[BAG], y[BAG]).predict(X[200:208]) for a in alphas[:2]], axis=0)
    pairs = zip(X[200:208], labels, strict=True)
    errors = np.array([error(np.vstack([X[BAG], x]), np.append(y[BAG], v)) for x, v in pairs])
    gains = 1 - errors / error(X[BAG], y[BAG])
    np.testing.assert_allclose(verdict.labels[:, 2], labels)
    np.testing.assert_allclose(verdict.scores[:, 2], np.where(gains > 0, gains, -np.inf), 1e-6)


def fit(labeled=120, pool=X[120:500], values=y, **params):
    model = raysl.CoBCRegressor(**{"backend": "local", "random_state": 0, **params})
    return model.fit(X[:labeled], values[:labeled], unlabeled=pool)


def test_the_pool_lowers_the_error_and_each_row_goes_to_one_member():
    before, after = fit(max_iter=0), fit(pool_size=50, growth=1)
    assert 1 - after.score(X[500:], y[500:]) < 0.9 * (1 - before.score(X[500:], y[500:]))
    picks = after.pseudo_labels_.to_pandas()
    assert picks["row"].is_unique and (picks["score"] > 0).all()
    assert picks.groupby(["round", "member"]).size().max() == 1
    assert [member.predictor.p for member in after._model.predictor.members] == [2, 3, 4, 5]


def test_a_full_scan_picks_what_a_sample_of_the_whole_pool_picks():
    scanned, sampled = (fit(max_iter=3, growth=2, pool_size=size) for size in ("all", 1000))
    assert scanned.pseudo_labels_.equals(sampled.pseudo_labels_)
    assert (scanned.predict(X) == sampled.predict(X)).all()


def test_a_shift_or_scale_of_the_target_only_shifts_or_scales_the_model():
    plain, moved = fit(max_iter=3), fit(max_iter=3, values=1000 + 3 * y)
    np.testing.assert_allclose(moved.predict(X), 1000 + 3 * plain.predict(X))


@pytest.mark.filterwarnings("ignore::raysl.RayslWarning")
@pytest.mark.parametrize("labeled", [2, 3, 7])
def test_bags_with_no_row_left_out_and_few_rows_work(labeled):
    model = fit(labeled, n_estimators=12, n_centers=20, max_iter=2)
    assert np.isfinite(model.predict(X)).all()


def test_a_small_pool_ends_the_run():
    model = fit(pool=X[120:126], max_iter=50)
    assert model.termination_condition_ in ("pool_exhausted", "no_picks")
    assert model.n_iter_ <= len(model.pseudo_labels_) <= 6


def test_a_constant_target_takes_no_rows():
    with pytest.warns(raysl.RayslWarning, match="no pseudo-label"):
        model = fit(values=np.full(700, 0.1), max_iter=2)
    np.testing.assert_allclose(model.predict(X), 0.1)


def test_a_mixed_committee_on_random_subspaces():
    estimators = ["rbf", Ridge(), raysl.RBFNetworkRegressor(8, p=1), "knn"]
    model = fit(estimator=estimators, max_features=0.8, max_iter=3, pool_size=10)
    assert set(model.pseudo_labels_["member"].to_pylist()) == {0, 1, 2, 3}
    assert model.score(X[500:], y[500:]) > 0.5


@pytest.mark.parametrize("name", ["n_centers", "width", "growth", "pool_size"])
def test_a_size_of_zero_is_refused_by_name(name):
    with pytest.raises(raysl.InputError, match=name):
        fit(**{name: 0})
