"""Untidy inputs all the way through fitting and predicting."""

import csv

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import raysl
from tests.data.samples import frame, write
from tests.io.test_text_tables import FORMS, text


def predictions(cli, path, method, *flags):
    run, out = path.with_suffix(".run"), path.with_suffix(".out.csv")
    fit = ["--method", method, "--set", "max_iter=2", "--backend", "local", *flags]
    cli("fit", "--labeled", path, "--target", "target", "--id", "code", "--out", run, *fit)
    cli("predict", run, path, "--out", out)
    return list(csv.DictReader(out.read_text("utf-8").splitlines()))


@pytest.mark.parametrize(
    ("task", "method"), [("classification", "cobc"), ("regression", "cobcreg")]
)
def test_a_spreadsheet_export_gives_the_same_predictions(task, method, cli, tmp_path):
    table = frame(task)
    export = f"Survey\n\n{FORMS['thousands points'](table)};;;;;;;\n".replace("\n", "\r\n")
    clean = predictions(cli, write(tmp_path, text(table), "clean.csv"), method)
    assert predictions(cli, write(tmp_path, export.encode("cp1252")), method) == clean
    assert [row["code"] for row in clean] == table["code"].tolist()


def test_classes_come_back_as_spelled_but_never_as_formulas(cli, tmp_path):
    table = frame().replace({"ash": "-1", "elm": "NA", "oak": "=1+1"})
    rows = predictions(cli, write(tmp_path, text(table)), "cobc", "--missing-label", "")
    assert {row["prediction"] for row in rows} == {"-1", "NA", "'=1+1"}


def test_raw_text_reaches_a_pipeline():
    documents = ["purr meow", "meow nap", "bark fetch", "woof bark"] * 3
    member = make_pipeline(CountVectorizer(), MultinomialNB())
    model = raysl.CoBCClassifier(member, preprocess=None, n_estimators=3, random_state=0)
    model.fit(documents, ["cat", "cat", "dog", "dog"] * 3, unlabeled=["meow hiss", "bark growl"])
    np.testing.assert_array_equal(model.predict(["meow", "bark"]), ["cat", "dog"])
