"""Saved promises and reasons, through Python."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import raysl
from raysl.ensemble import promises


def blobs(count, seed, n_classes=4):
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=count)
    return rng.normal(size=(count, 4)) + 2.5 * np.eye(4)[y], np.array([*"abcd"])[y]


@pytest.fixture(scope="module")
def model():
    return raysl.EMClassifier(max_iter=0, distribution="gaussian").fit(*blobs(80, 0))


def test_over_200_draws_a_saved_rule_keeps_its_precision_and_its_coverage(model):
    X, y = blobs(20_000, 1)
    outputs, is_right = model.predict_proba(X), model.predict(X) == y
    truth = y[:, None] == model.classes_
    failures, covered, shares = 0, [], []
    for draw in range(200):
        rule = model.calibrate(*blobs(400, 2 + draw), precision=0.93, coverage=0.95)._model.rule
        accepted = rule.acceptance(outputs)
        failures += accepted.any() and is_right[accepted].mean() < 0.93
        covered.append(rule.sets(outputs)[truth].mean())
        shares.append(accepted.mean())
    assert failures <= 10 and np.mean(shares) > 0.5
    assert 0.947 < np.mean(covered) < 0.957


def test_a_calibrated_model_is_new_and_is_saved_with_its_rule(model, tmp_path):
    calibrated = model.calibrate(*blobs(400, 1), precision=0.9, coverage=0.97, positive="a")
    calibrated.save(tmp_path / "model.raysl")
    loaded, X = raysl.load(tmp_path / "model.raysl"), blobs(300, 2)[0]
    assert not hasattr(model, "promise_") and loaded.promise_ == calibrated.promise_
    sure = loaded.predict_proba(X).max(axis=1) >= loaded.promise_["threshold"]
    np.testing.assert_array_equal(loaded.accepts(X), sure & (model.predict(X) == "a"))
    sets = loaded.predict_set(X)
    assert sets[range(300), loaded.predict_proba(X).argmax(axis=1)].all() and sets.sum() > 300
    with pytest.warns(raysl.RayslWarning, match="promise does not cover"):
        loaded.accepts(X + np.array([3, 0, 0, 0]))
    with pytest.raises(raysl.InputError, match="a regressor from calibrate"):
        loaded.predict_interval(X)
    with pytest.raises(raysl.InputError, match="from calibrate"):
        loaded.fit(*blobs(80, 0)).accepts(X)


def test_rows_that_were_trained_on_make_no_promise(model):
    with pytest.warns(raysl.RayslWarning), pytest.raises(raysl.InputError, match="not trained on"):
        model.calibrate(*blobs(80, 0), precision=0.6)


def test_intervals_have_their_coverage():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6_000, 2))
    y = X[:, 0] + rng.normal(size=len(X))
    fitted = raysl.CoRegRegressor(max_iter=0).fit(X[:60], y[:60])
    low, high = (
        fitted.calibrate(X[60:1_000], y[60:1_000], coverage=0.8).predict_interval(X[1_000:]).T
    )
    assert 0.77 < np.mean((low <= y[1_000:]) & (y[1_000:] <= high)) < 0.84


def test_a_precision_out_of_reach_names_one_within_it_and_the_rows_that_it_needs(model):
    with pytest.warns(raysl.RayslWarning, match="is attainable now.*more checked rows"):
        promise = model.calibrate(*blobs(120, 5), precision=0.975).promise_
    again = model.calibrate(*blobs(120, 5), precision=promise["attainable_precision"]).promise_
    assert promise["accepted_share"] == 0 < again["accepted_share"]
    shares = [each["accepted_share"] for each in promise["trade"]]
    assert shares == sorted(shares, reverse=True)


def test_the_rows_needed_are_about_enough():
    scores, right = np.linspace(1, 0, 100), np.arange(100) % 20 != 3
    needed = promises.rows_for(scores, right, 0.9)
    for count, is_enough in (needed // 2, False), (2 * needed, True):
        threshold = promises.precision_threshold(np.ones(count), np.arange(count) % 20 != 3, 0.9)
        assert np.isfinite(threshold) == is_enough
    assert promises.rows_for(scores, np.arange(100) % 2 == 0, 0.9) is None


def share_with(reasons, planted):
    return np.mean([name in each for each, name in zip(reasons.to_pylist(), planted, strict=True)])


@pytest.mark.parametrize("kind", ["number", "category", "value", "sparse", "raw"])
def test_a_planted_column_is_among_the_reasons(kind):
    rng, count = np.random.default_rng(0), 250
    X = (
        pd.DataFrame(rng.normal(size=(count, 30)))
        .add_prefix("x")
        .assign(c=rng.choice([*"pqr"], count))
    )
    y, planted = X["x7"] > 0.6, ["x7"] * count
    model = raysl.AutoCommitteeClassifier(n_estimators=20, random_state=0)
    if kind == "category":
        y, planted = X["c"] == "p", ["c"] * count
    if kind == "value":
        y, model = X["x7"] * 3, raysl.AutoCommitteeRegressor(n_estimators=20, random_state=0)
    if kind == "raw":
        X, model, planted = (
            X.drop(columns="c").to_numpy(),
            model.set_params(preprocess=None),
            ["7"] * count,
        )
    if kind == "sparse":
        y = rng.integers(2, size=count)
        X, planted = (
            sparse.csr_array(np.c_[np.eye(2)[y], rng.random((count, 60)) < 0.3]),
            y.astype(str),
        )
    reasons = model.fit(X[:150], y[:150]).explain(X[150:])["reasons"]
    assert share_with(reasons, planted[150:]) >= 0.9


def test_a_planted_word_is_among_the_reasons_and_a_copy_is_most_similar():
    rng, y = np.random.default_rng(0), np.arange(160) % 3
    planted = np.array(["refund", "password", "delivery"])[y]
    noise = rng.integers(300, size=(len(y), 20))
    texts = [
        " ".join(rng.permutation([*(f"w{n}" for n in row), word.title() + ","]))
        for row, word in zip(noise, planted, strict=True)
    ]
    X = pd.DataFrame({"text": texts, "size": rng.random(len(y))})
    model = raysl.AutoCommitteeClassifier(random_state=0).fit(X[:60], y[:60])
    found = model.explain(X)
    assert share_with(found["reasons"][60:], planted[60:]) >= 0.9
    assert [each[0] for each in found["similar"][:60].to_pylist()] == list(range(60))
    assert model.explain(X[70:71]).to_pylist() == found[70:71].to_pylist()


def test_one_deciding_word_in_a_long_text_is_learned_and_named():
    rng, y = np.random.default_rng(0), np.arange(150) % 3
    planted = np.array(["refund", "password", "delivery"])[y]
    noise = rng.zipf(1.1, size=(len(y), 300)) % 3_000
    rows = zip(noise, planted, strict=True)
    X = pd.DataFrame({"text": [" ".join([*(f"w{n}" for n in row), word]) for row, word in rows]})
    model = raysl.AutoCommitteeClassifier(random_state=0).fit(X[:45], y[:45])
    assert model.score(X[45:], y[45:]) == 1
    assert share_with(model.explain(X[45:])["reasons"], planted[45:]) >= 0.9


def test_classes_that_the_model_lacks_are_named(model):
    X, y = blobs(300, 1)
    with pytest.raises(raysl.InputError, match="No label in y is one of the model's classes"):
        model.calibrate(X, np.char.upper(y), precision=0.8)
    y[:60] = "z"
    with (
        pytest.warns(raysl.RayslWarning, match="lacks the class 'z'"),
        pytest.raises(raysl.InputError, match=r"60 checked rows have a class .* \('z'\)"),
    ):
        model.calibrate(X, y, coverage=0.95)


def test_too_few_rows_for_a_precision_get_one_piece_of_advice(model):
    with pytest.raises(raysl.InputError, match="needs at least 2,995 checked rows") as error:
        model.calibrate(*blobs(300, 1), precision=0.999)
    assert str(error.value).count("more checked rows") == 1
