import json

import numpy as np
import pandas as pd
import pytest

import raysl
from raysl.methods.auto.weak.sources import trust
from raysl.runs.job import Job
from raysl.workflows.inputs import load_inputs

CLASSES = np.array(["billing", "login", "delivery", "fraud"])


def word(number):
    return "".join("bcdfghjklm"[int(digit)] for digit in f"{number * 7919 % 10_000:04}")


def texts(count, seed):
    """Each class has 60 words, of which a few labels show few."""
    rng = np.random.default_rng(seed)
    y = rng.integers(4, size=count)
    own, other = rng.integers(60, size=(count, 3)), rng.integers(500, size=(count, 5))
    rows = [
        " ".join(
            [
                *(word(60 * c + n) if n else CLASSES[c] for n in mine),
                *(word(300 + n) for n in noise),
            ]
        )
        for c, mine, noise in zip(y, own, other, strict=True)
    ]
    return pd.DataFrame({"text": rows}), CLASSES[y]


def noisy(y, right, seed=0):
    rng, codes = np.random.default_rng(seed), pd.Index(CLASSES).get_indexer(y)
    return CLASSES[(codes + (rng.random(len(y)) >= right) * rng.integers(1, 4, len(y))) % 4]


(X, y), (POOL, HIDDEN), TEST = texts(40, 0), texts(900, 1), texts(500, 2)


def auto(**params):
    return raysl.AutoCommitteeClassifier(random_state=0, n_estimators=10, max_iter=1, **params)


@pytest.fixture(scope="module")
def plain():
    return auto().fit(X, y, POOL)


def test_a_noisy_source_helps_and_the_model_is_saved(tmp_path):
    model = auto(pool_size=20).fit(X, y, POOL, weak=[(POOL, noisy(HIDDEN, 0.75))])
    assert model.score(*TEST) > max(0.85, auto().fit(X, y).score(*TEST))
    (source,) = model.weak_sources_
    assert source["used"] and source["gain"] >= 0
    assert source["accuracy_range"][0] < 0.75 < source["accuracy_range"][1] + 0.05
    model.save(tmp_path / "model.raysl")
    loaded = raysl.load(tmp_path / "model.raysl")
    np.testing.assert_array_equal(loaded.predict_proba(TEST[0]), model.predict_proba(TEST[0]))


@pytest.mark.parametrize("right", [0, 0.25])
def test_a_random_or_wrong_source_changes_nothing(plain, right):
    model = auto().fit(X, y, POOL, weak=[(POOL, noisy(HIDDEN, right))])
    assert not model.weak_sources_[0]["used"]
    np.testing.assert_array_equal(model.predict_proba(TEST[0]), plain.predict_proba(TEST[0]))


def test_a_source_that_knows_only_the_labeled_rows_cannot_flatter_the_folds():
    flips = np.random.default_rng(0).permutation(y)
    model = auto().fit(X, flips, POOL, weak=[(X, flips)])
    assert (
        model.weak_sources_[0] | {"accuracy": 1, "checked_rows": 40, "rows": 0}
        == model.weak_sources_[0]
    )
    assert model.selection_["with_pool_score"] < 0.5


def test_without_true_labels_a_random_source_is_left_out_and_no_accuracy_is_given():
    sources = [(POOL, noisy(HIDDEN, 0.75)), (POOL, noisy(HIDDEN, 0.25, 1))]
    model = auto().fit(None, None, weak=sources)
    assert [(each["used"], each["accuracy"]) for each in model.weak_sources_] == [
        (True, None),
        (False, None),
    ]
    assert not hasattr(model, "selection_")
    assert model.score(*TEST) > 0.85


def test_trust_brackets_the_accuracy_of_an_independent_source():
    rng = np.random.default_rng(0)
    reference = rng.dirichlet(np.full(4, 0.3), 20_000)
    truth = (reference.cumsum(axis=1) < rng.random((20_000, 1))).sum(axis=1).clip(0, 3)
    votes = np.where(rng.random(20_000) < 0.6, truth, rng.integers(4, size=20_000))
    found = trust(votes, reference, np.full(4, 0.25))
    assert found.least < np.mean(votes == truth) < found.most < 0.9


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ids = pd.Series(range(900), name="id")
    POOL.assign(id=ids).to_parquet("pool.parquet")
    X.assign(id=-1 - ids[:40], y=y).to_csv("labeled.csv", index=False)
    TEST[0].assign(id=1000 + ids[:500], y=TEST[1]).to_csv("test.csv", index=False)
    guesses = pd.Series(np.char.upper(noisy(HIDDEN, 0.8))).where(ids % 5 > 0)
    pd.DataFrame({"id": ids, "y": guesses}).to_csv("weak.csv", index=False)
    pd.DataFrame({"class": CLASSES, "text": CLASSES}).to_csv("names.csv", index=False)
    return "--unlabeled pool.parquet --id id --set max_iter=1 --set n_estimators=10"


def summary(run):
    with open(f"{run}/summary.json") as file:
        return json.load(file)


def test_names_alone_make_a_model_and_print_no_accuracy(cli, files):
    done = cli(*f"fit {files} --class-names names.csv --out run".split())
    sources = "--weak weak.csv --class-names names.csv"
    assert "There is no true label" in done.out and "%" not in done.out
    assert summary("run")["labeled_rows"] == 0
    assert raysl.load("run").score(*TEST) > 0.5
    cli(*f"fit {files} --target y {sources} --test test.csv --out b".split())
    assert summary("b")["classes"] == sorted(CLASSES) and summary("b")["scores"]["final"] < 0.2
    assert pd.read_csv("b/suspect_labels.csv").empty
    checked = "--checked", "test.csv", "--precision", "0.7", "--explain"
    cli("predict", "b", "test.csv", *checked, "--out", "out.csv")
    assert set(pd.read_csv("out.csv").similar) == {"[]"}
    cli("query", "run", "pool.parquet", "--count", "5", "--out", "ask.csv")
    refused = cli(*f"evaluate {files} --class-names names.csv --out other".split(), status=2)
    assert "Only true labels validate" in refused.err


def test_the_commands_take_ids_and_labels_and_refuse_a_changed_source(cli, files):
    job = f"{files} --labeled labeled.csv --target y --weak weak.csv"
    done = cli(*f"fit {job} --test test.csv --out run".split())
    assert "The pool and the weak labels helped." in done.out
    assert summary("run")["details"]["weak_sources"][0]["rows"] == 720
    cli(*f"evaluate {job} --folds 2 --out compared".split())
    pd.read_csv("weak.csv")[:500].to_csv("weak.csv", index=False)
    assert (
        "the weak supervision was 1 source"
        in cli(*f"fit {job} --out run --resume".split(), status=2).err
    )
    assert (
        "Only auto"
        in cli(
            *f"fit {job} --method em --out em".replace("--set n_estimators=10", "").split(),
            status=2,
        ).err
    )


def test_weak_labels_of_test_rows_are_not_trained_on(cli, files):
    job = f"fit {files} --labeled labeled.csv --target y --weak test.csv --test test.csv --out run"
    cli(*job.split())
    assert summary("run")["details"]["weak_sources"][0]["rows"] == 0


def test_a_large_source_is_sampled_whatever_its_format(cli, files, monkeypatch):
    monkeypatch.setattr("raysl.workflows.weak_files.MOST_ROWS", 300)
    pd.read_csv("weak.csv").to_parquet("weak.parquet", row_group_size=70)
    for name in "weak.csv", "weak.parquet":
        cli(*f"fit {files} --target y --weak {name} --out run-{name}".split())
        assert summary(f"run-{name}")["details"]["weak_sources"][0]["rows"] == 300
    first, second = (raysl.load(f"run-weak.{kind}") for kind in ("csv", "parquet"))
    np.testing.assert_array_equal(first.predict_proba(TEST[0]), second.predict_proba(TEST[0]))


def test_a_table_gives_the_same_model_on_ray_and_after_a_stop(tmp_path):
    rng = np.random.default_rng(0)
    rows, codes = rng.normal(size=(1_260, 8)), np.arange(1_260) % 4
    rows[:, :4] += 2 * np.eye(4)[codes]
    given = rows[:60], CLASSES[codes[:60]], rows[60:]
    weak = [(rows[60:], noisy(CLASSES[codes[60:]], 0.7))]
    whole = auto().set_params(max_iter=3).fit(*given, weak=weak)
    assert whole.weak_sources_[0]["used"]
    again, checkpoint = auto(backend="ray").set_params(max_iter=3), tmp_path / "checkpoint"
    again.fit(*given, weak=weak, checkpoint=checkpoint, time_limit=0)
    for _ in range(2):  # the second finds the run finished
        again.fit(*given, weak=weak, checkpoint=checkpoint)
        np.testing.assert_array_equal(again.predict_proba(rows), whole.predict_proba(rows))


def test_names_of_the_wrong_classes_change_nothing(plain):
    names = dict(zip(CLASSES, np.roll(CLASSES, 1), strict=True))
    model = auto().fit(X, y, POOL, class_names=names)
    assert not model.weak_sources_[0]["used"]
    np.testing.assert_array_equal(model.predict_proba(TEST[0]), plain.predict_proba(TEST[0]))


def test_a_rule_for_one_class_gets_a_range_that_holds_its_accuracy():
    rule = np.where(HIDDEN == "fraud", "fraud", None)
    (source,) = auto().fit(X, y, POOL, weak=[(POOL, rule)]).weak_sources_
    assert source["accuracy_range"][1] == 1


def test_without_true_labels_spellings_merge_and_a_stray_answer_is_no_class():
    shouted = np.char.upper(noisy(HIDDEN, 0.8, 1)).astype(object)
    shouted[0] = "Perhaps a bug"
    with pytest.warns(raysl.RayslWarning, match="no class is 'Perhaps a bug'"):
        model = auto().fit(None, None, weak=[(POOL, noisy(HIDDEN, 0.8)), (POOL, shouted)])
    assert model.classes_.tolist() == sorted(CLASSES)


@pytest.mark.filterwarnings("ignore:.*no class is")
def test_without_true_labels_a_common_refusal_to_answer_is_no_class():
    answers = HIDDEN.astype(object)
    answers[:200] = 40 * ["ABSTAIN", "Not sure.", "I don't know", "I cannot determine it", "unsure"]
    assert auto().fit(None, None, weak=[(POOL, answers)]).classes_.tolist() == sorted(CLASSES)
    answers[:200] = "other"
    names = {name: name for name in CLASSES.tolist()}
    with pytest.warns(raysl.RayslWarning, match="add 'other' to the named classes"):
        assert "other" in auto().fit(None, None, weak=[(POOL, answers)], class_names=names).classes_


@pytest.mark.parametrize("has_pool", [True, False])
def test_a_source_may_name_labeled_rows_by_id(cli, files, has_pool):
    named = pd.read_csv("labeled.csv")[["id", "y"]]
    pd.concat([named, pd.read_csv("weak.csv")[: 900 * has_pool]]).to_csv("both.csv", index=False)
    job = files if has_pool else files.removeprefix("--unlabeled pool.parquet")
    cli(*f"fit {job} --labeled labeled.csv --target y --weak both.csv --out run".split())
    (source,) = summary("run")["details"]["weak_sources"]
    assert (source["checked_rows"], source["accuracy"], source["rows"]) == (40, 1, 720 * has_pool)


def test_evaluate_and_sweep_in_python_credit_the_weak_labels():
    weak = [(POOL, noisy(HIDDEN, 0.9))]
    found = raysl.evaluate(auto(), X, y, weak=weak, folds=3)
    assert "The pool and the weak labels" in found.summary["verdict"][0]
    scores = {entry["kind"]: entry["score"] for entry in found.summary["datasets"][0]["entries"]}
    assert scores["method"] > scores["labels_only"]
    assert raysl.sweep(auto(), X, y, weak=weak, trials=2).best_estimator.score(*TEST) > 0.85


def test_an_answer_in_quotes_or_with_a_full_stop_is_its_class():
    answers = [f'"{c}"' if n % 7 == 0 else c + "." * (n % 3 == 0) for n, c in enumerate(HIDDEN)]
    assert auto().fit(None, None, weak=[(POOL, answers)]).classes_.tolist() == sorted(CLASSES)
    assert auto().fit(X, y, weak=[(POOL, answers)]).weak_sources_[0]["rows"] == 900


NAMES = {name: name for name in CLASSES.tolist()}
NEXT_CLASS = pd.Series(HIDDEN).map(dict(zip(CLASSES, np.roll(CLASSES, 1), strict=True)))


def rules():
    return [(POOL, np.where((c == HIDDEN) & (POOL.index % 3 == 0), c, None)) for c in CLASSES]


def used(model):
    return [each["used"] for each in model.weak_sources_]


def test_a_name_reaches_rows_that_share_words_only_with_its_rows():
    model = auto().fit(None, None, texts(3_000, 1)[0], class_names=NAMES)
    assert model.score(*TEST) > 0.9  # one row in twenty holds its class's name


@pytest.mark.filterwarnings("ignore:.*contradicts the class names")
@pytest.mark.parametrize("votes", [NEXT_CLASS, noisy(HIDDEN, 0), noisy(HIDDEN, 0.25)])
def test_without_true_labels_a_wrong_or_random_source_yields_to_the_names(votes):
    model = auto().fit(None, None, POOL, weak=[(POOL, votes)], class_names=NAMES)
    assert used(model) == [False, True] and model.score(*TEST) > 0.6


def test_without_true_labels_a_contradiction_is_named_and_the_larger_side_wins():
    with pytest.warns(raysl.RayslWarning, match=r"weak\[0\] contradicts the class names"):
        auto().fit(None, None, POOL, weak=[(POOL, NEXT_CLASS)], class_names=NAMES)
    names = dict(zip(CLASSES, np.roll(CLASSES, 1), strict=True))
    sources = [(POOL, noisy(HIDDEN, 0.8, seed)) for seed in range(2)]
    model = auto().fit(None, None, POOL, weak=sources, class_names=names)
    assert used(model) == [True, True, False] and model.score(*TEST) > 0.85


def test_without_true_labels_one_large_source_cannot_outvote_several_rules():
    model = auto().fit(None, None, POOL, weak=[*rules(), (POOL, NEXT_CLASS)])
    assert used(model) == [*4 * [True], False] and model.score(*TEST) > 0.85


@pytest.mark.parametrize("start", [0, 10, 20])
def test_a_dozen_true_labels_keep_a_perfect_rule(start):
    some = pd.Series(y)[start:].groupby(y[start:]).head(3).index
    assert all(used(auto().fit(X.iloc[some], y[some], POOL, weak=rules())))


def test_names_do_not_judge_a_source_by_columns_that_say_nothing():
    wide = POOL.assign(age=np.random.default_rng(0).normal(size=900))
    model = auto().fit(None, None, wide, weak=[(wide, HIDDEN)], class_names=NAMES)
    assert model.weak_sources_[0]["used"]


def test_names_help_true_labels_without_a_pool():
    assert len(auto().fit(X, y, class_names=NAMES).weak_sources_) == 1


def test_numbered_names_keep_their_type_beside_a_rule_with_blanks():
    rule = np.where(POOL.index % 2, pd.Index(CLASSES).get_indexer(HIDDEN), np.nan)
    model = auto().fit(None, None, POOL, weak=[(POOL, rule)], class_names=dict(enumerate(CLASSES)))
    assert model.classes_.tolist() == [0, 1, 2, 3] and model.classes_.dtype.kind == "i"


@pytest.mark.filterwarnings("ignore:No true label is")
@pytest.mark.parametrize("counts", [(12, 0), (19, 1), (1, 19)])
def test_lopsided_true_labels_do_not_hide_a_class(counts):
    rng = np.random.default_rng(0)
    truth = (rng.random(1_500) < 0.3) * 1
    rows = rng.normal(size=(1_500, 6)) + truth[:, None]
    some = np.concatenate([np.flatnonzero(truth == c)[:n] for c, n in enumerate(counts)])
    weak = [(rows[:1_000], (truth ^ (rng.random(1_500) < 0.1))[:1_000])]
    model = auto().fit(rows[some], truth[some], rows[:1_000], weak=weak)
    assert model.score(rows[1_000:], truth[1_000:]) > 0.84


def test_a_rule_that_never_fires_is_left_out(cli, files):
    with pytest.warns(raysl.RayslWarning, match=r"weak\[1\] abstains on every row"):
        assert used(auto().fit(None, None, weak=[(POOL, HIDDEN), (POOL, [None] * 900)])) == [True]
    pd.read_csv("weak.csv").assign(y=None).to_csv("never.csv", index=False)
    job = f"fit {files} --target y --weak never.csv --out run"
    assert "never.csv has no labeled rows" in cli(*job.split(), status=2).err
    assert "It is left out" in cli(*job.split(), "--weak", "weak.csv").err


def test_other_sources_do_not_make_an_invented_class_look_rare():
    X, y = texts(100, 3)
    invented = np.where(POOL.index % 7 == 0, "politics", HIDDEN)
    with pytest.warns(raysl.RayslWarning, match="no true label is 'politics'"):
        model = auto().fit(X, y, weak=[(POOL, invented), (POOL, HIDDEN), *rules()])
    assert model.classes_.tolist() == sorted(CLASSES)


def test_a_class_that_names_and_sources_spell_differently_gets_a_warning():
    names = {"payments": "billing"} | {name: name for name in CLASSES[1:].tolist()}
    with pytest.warns(raysl.RayslWarning, match=r"names have 'payments'.*sources have 'billing'"):
        auto().fit(None, None, weak=[(POOL, HIDDEN)], class_names=names)


@pytest.mark.parametrize("form", ["{}.", '"{}".', "'{}.'", "Label: {}", "**Topic:** {}"])
def test_answers_that_all_have_quotes_or_a_stop_give_the_plain_classes(form):
    answers = [form.format(c if n % 9 else "N/A x") for n, c in enumerate(HIDDEN)]
    model = auto(missing_label="N/A x").fit(None, None, weak=[(POOL, answers)])
    assert model.classes_.tolist() == sorted(CLASSES)


def test_a_few_true_labels_keep_the_classes_that_they_lack():
    some, weak = np.flatnonzero(np.isin(y, CLASSES[:2]))[:6], [(POOL, noisy(HIDDEN, 0.8))]
    with pytest.warns(raysl.RayslWarning, match="can teach these classes"):
        model = auto().fit(X.iloc[some], y[some], POOL, weak=weak)
    assert model.classes_.tolist() == sorted(CLASSES)
    assert model.score(*TEST) > 0.9


def test_true_labels_of_one_class_are_enough_beside_a_source():
    some = np.flatnonzero(y == CLASSES[0])[:4]
    with pytest.warns(raysl.RayslWarning, match="can teach these classes"):
        model = auto().fit(X.iloc[some], y[some], POOL, weak=[(POOL, noisy(HIDDEN, 0.8))])
    assert model.score(*TEST) > 0.9
    with pytest.raises(raysl.InputError, match="only one class"):
        auto().fit(X.iloc[some], y[some], POOL, weak=[(POOL, [CLASSES[0]] * 899 + ["stray"])])


def test_numbers_are_classes_beside_class_names(cli, files):
    pd.DataFrame({"class": range(4), "text": CLASSES}).to_csv("names.csv", index=False)
    some = np.unique(y, return_index=True)[1]
    X.iloc[some].assign(id=-1 - some, y=range(4)).to_csv("few.csv", index=False)
    cli(*f"fit {files} --labeled few.csv --target y --class-names names.csv --out run".split())
    assert raysl.load("run").classes_.tolist() == [0, 1, 2, 3]


def test_many_true_labels_rule_out_a_class_that_they_lack():
    X, y = texts(200, 3)
    with pytest.warns(raysl.RayslWarning, match="no true label is"):
        model = auto().fit(X[y != CLASSES[0]], y[y != CLASSES[0]], weak=[(POOL, HIDDEN)])
    assert model.classes_.tolist() == sorted(CLASSES[1:])


def test_a_lone_rule_for_one_class_is_not_used_and_changes_nothing():
    names, rule = (
        {name: name for name in CLASSES.tolist()},
        np.where(CLASSES[0] == HIDDEN, HIDDEN, None),
    )
    models = [
        auto().fit(None, None, POOL, weak=weak, class_names=names) for weak in ([], [(POOL, rule)])
    ]
    assert [each["used"] for each in models[1].weak_sources_] == [False, True]
    np.testing.assert_array_equal(*(model.predict_proba(TEST[0]) for model in models))


def test_a_weak_file_of_ids_may_have_further_columns_and_needs_the_target(cli, files):
    pd.read_csv("weak.csv").assign(reason="It says so.", sure=0.9).to_csv("more.csv", index=False)
    cli(*f"fit {files} --target y --weak more.csv --out run".split())
    assert summary("run")["details"]["weak_sources"][0]["rows"] == 720
    with pytest.raises(raysl.InputError, match="lacks the target column 'team'"):
        load_inputs(Job(unlabeled="pool.parquet", id="id", target="team", weak="more.csv"))


def test_respelled_weak_copies_of_test_rows_leave_the_test_score(cli, files):
    tested = pd.read_csv("test.csv")
    weak = [tested.assign(text=tested.text.str.upper()), POOL.assign(id=range(900), y=HIDDEN)]
    pd.concat(weak).to_csv("copies.csv", index=False)
    cli(*f"fit {files} --target y --weak copies.csv --test test.csv --out run".split())
    assert summary("run")["details"]["weak_sources"][0]["rows"] == 900
    assert summary("run")["scores"]["test_rows"] == 500


def test_a_name_that_no_row_shares_gets_a_warning():
    with pytest.warns(raysl.RayslWarning, match="names of 'fraud'"):
        auto().fit(None, None, POOL, class_names={"billing": "billing", "fraud": "deceit"})


@pytest.mark.parametrize("labels", ["", "--labeled labeled.csv"])
def test_a_source_may_cover_the_test_rows_and_groups_are_no_features(cli, files, labels):
    pd.concat(map(pd.read_csv, ["weak.csv", "test.csv"]))[["id", "y"]].to_csv(
        "all.csv", index=False
    )
    job = "--target y --group g --weak all.csv --test test.csv --out run"
    pd.read_parquet("pool.parquet").eval("g = id % 9").to_parquet("pool.parquet")
    pd.read_csv("labeled.csv").eval("g = id % 9").to_csv("labeled.csv", index=False)
    cli(*f"fit {files} {labels} {job}".split())
    assert (summary("run")["features"], summary("run")["scores"]["test_rows"]) == (1, 500)
    assert summary("run")["details"]["weak_sources"][0]["rows"] == 720
