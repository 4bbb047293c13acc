import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import raysl
from raysl.ensemble.metrics import for_classes, positive_class, score_outputs

pytestmark = pytest.mark.filterwarnings("ignore::raysl.RayslWarning")


@pytest.mark.parametrize(
    ("classes", "asked", "code"),
    [
        (["fraud", "ok"], None, 0),
        (["fraud", "ok"], "OK", 1),
        ([0, 1], None, 1),
        (["+1", "-1"], None, 0),
        (["No", "Yes"], None, 1),
        ([False, True], None, 1),
        ([0, 1], "0", 0),
    ],
)
def test_the_positive_class(classes, asked, code):
    assert positive_class(classes, np.array([0, 1, 1, 1]), asked) == code


@pytest.mark.parametrize("n_classes", [2, 3])
def test_binary_metrics_score_the_named_class(n_classes):
    rng, classes = np.random.default_rng(0), np.array(list("abc"[:n_classes]))
    y, outputs = rng.integers(n_classes, size=50), rng.dirichlet(np.ones(n_classes), 50)
    answers = {
        "f1": metrics.f1_score(y == 0, outputs.argmax(axis=1) == 0),
        "average_precision": metrics.average_precision_score(y == 0, outputs[:, 0]),
    }
    for name, answer in answers.items():
        assert score_outputs(for_classes(name, classes, y, "a"), y, outputs) == pytest.approx(
            answer
        )


def test_rows_that_lack_a_class_still_score():
    y, outputs = np.array([0, 2]), np.array([[0.5, 0.3, 0.2], [0.1, 0.65, 0.25]])
    assert score_outputs("neg_log_loss", y, outputs) == pytest.approx(np.log(0.5 * 0.25) / 2)
    assert score_outputs("roc_auc_ovr", y, outputs) == 1
    assert score_outputs("top_k_accuracy", y, outputs) == 1


def test_commands_score_and_name_the_rarer_class(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    y = np.where(np.arange(100) % 10, "ok", "fraud")
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=100) + (y == "ok"), "y": y})
    table.to_csv("l.csv", index=False)
    job = ["--labeled", "l.csv", "--target", "y", "--metric", "f1"]
    job += ["--method", "self-training", "--set", "estimator=lda"]
    assert "Test f1 of fraud" in cli("fit", *job, "--test", "l.csv", "--out", "run").out
    f1 = metrics.f1_score(y, raysl.load("run").predict(table), pos_label="fraud")
    assert (
        json.loads((tmp_path / "run/summary.json").read_text())["scores"]["chosen"]["final"] == f1
    )
    assert "f1 of ok" in cli("evaluate", *job, "--positive", "ok", "--folds", 2, "--out", "e").out
    assert "positive" in cli("evaluate", *job, "--folds", 2, "--out", "e", "--resume", status=2).err


def test_a_metric_of_values_scores_only_classes_that_count_up():
    y = np.arange(3)
    assert for_classes("r2", np.array([1, 2, 3]), y, None) == "r2"
    for name, classes in [
        ("r2", ["a", "b", "c"]),
        ("neg_mean_absolute_error", [1, 2, 5]),
        ("neg_mean_absolute_percentage_error", [1, 2, 3]),
    ]:
        with pytest.raises(raysl.InputError, match="for values, not classes"):
            for_classes(name, np.array(classes), y, None)
