"""report.html, read back as a browser would parse it."""

import json
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes

from raysl.workflows.report import blocks, classes, pictures, pool

NAMES = ["<script>alert(1)</script>", "$x_1$", '"><img src=x>', "{{ 7 * 7 }}", *"efghij"]
DATA = ("--labeled", "labeled.csv", "--target", "digit", "--id", "id", "--backend", "local")
POOL = ("--unlabeled", "pool.parquet")
SMALL = ("--set", "max_iter=3", "--set", "n_estimators=3")


class Report(HTMLParser):
    def __init__(self, run):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), {}
        self.feed(Path(run, "report.html").read_text("utf-8"))
        assert not {"script", "img", "link", "iframe"} & set(self.tags)
        assert not {"src", "href"} & self.attributes
        self.figures = self.texts.get("figcaption", [])

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        if data.strip():
            self.texts.setdefault(self.tags[-1], []).append(data.strip())


@pytest.fixture
def named(digits):
    for name in ("labeled.csv", "test.csv"):
        table = pd.read_csv(name)
        table.assign(digit=[NAMES[k] for k in table.digit]).to_csv(name, index=False)


def test_a_fit(cli, named):
    cli("fit", *DATA, *POOL, "--test", "test.csv", "--method", "cobc", *SMALL, "--out", "run")
    report, scores = Report("run"), json.loads(Path("run/summary.json").read_text())["scores"]
    assert report.texts["h1"][0].startswith("The pool ")
    shown = [f"{scores[key]:.2%}" for key in ("final", "labels_only", "baseline")]
    assert report.texts["b"][:3] == shown
    assert set(NAMES) <= set(report.texts["th"])
    figures = {"Kappa against error", "Labels given, by class and round"}
    assert figures | {"Confusion matrix", "Map of the pool"} <= set(report.figures)
    assert set(NAMES) <= set(report.texts["text"])

    shutil.copytree("run", "moved/run", ignore=shutil.ignore_patterns("*.html", "*.raysl"))
    cli("report", "moved/run")
    assert Report("moved/run").texts == report.texts


def test_without_test_rows_it_claims_nothing(cli, named):
    cli("fit", *DATA, *POOL, "--method", "cobc", *SMALL, "--out", "run")
    assert Report("run").texts["h1"] == ["This run cannot tell whether the pool helped."]


def test_auto_on_a_regression(cli, digits):
    table = load_diabetes(as_frame=True).frame
    table[:120].assign(target=table.target[:40]).to_csv("few.csv", index=False)
    table[400:].to_csv("test.csv", index=False)
    cli("fit", "--labeled", "few.csv", "--target", "target", "--test", "test.csv", "--out", "run")
    report = Report("run")
    selection = json.loads(Path("run/summary.json").read_text())["details"]["selection"]
    assert {candidate["name"] for candidate in selection["candidates"]} <= set(report.texts["td"])
    assert selection["evidence"] in report.texts["p"]
    assert "Truth against prediction" in report.figures


def test_the_class_hierarchy(cli, named):
    cli("fit", *DATA, "--method", "class-tree", "--out", "run")
    assert sorted(Report("run").texts["text"]) == sorted(NAMES)


def test_an_evaluation_of_two_tables_with_an_active_method(cli, named):
    tables = ("--dataset=labeled.csv", "--dataset=test.csv", *DATA[2:])
    methods = ("--method=cobc", "--method=qbc")
    cli("evaluate", *tables, *methods, *SMALL, "--folds=2", "--labeled-fraction=0.5", "--out=run")
    report = Report("run")
    verdict = json.loads(Path("run/summary.json").read_text())["verdict"]
    assert report.texts["h1"] == verdict[:1]
    figures = {
        "Against labels spent",
        "Against the hidden labels",
        "Average rank",
    }
    assert figures <= set(report.figures)
    assert "random sampling" in report.texts["td"]


def test_a_sweep(cli, named):
    Path("job.yaml").write_text(
        "evaluate: {folds: 2}\n"
        "sweep: {trials: 11, pruner: none, space: {max_features: {low: 0.1, high: 0.9}, "
        "growth: [1, 9]}}"
    )
    cli("sweep", "job.yaml", *DATA, *POOL, "--method", "cobc", *SMALL, "--out", "run")
    summary = json.loads(Path("run/summary.json").read_text())
    charts = {"Search history", "Parameter importance", "max_features"}
    for std, expected in (0.0, charts), (1.0, set()):
        summary["comparison"]["entries"][0]["std"] = std
        report = rewritten(cli, summary)
        assert charts & set(report.figures) == expected
        assert "The best trials" in report.figures


def rewritten(cli, summary):
    Path("run/summary.json").write_text(json.dumps(summary))
    cli("report", "run")
    return Report("run")


def test_a_sweep_counts_its_distinct_settings(cli, named):
    search = ("--space", "growth=[1, 9]", "--trials=8", "--folds=2", "--pruner=none")
    done = cli("sweep", *DATA, *POOL, "--method", "cobc", *SMALL, *search, "--out", "run")
    assert " 8 (3 distinct settings)" in done.out  # with the defaults
    assert sum(text.startswith("growth=") for text in Report("run").texts["td"]) == 3


def test_a_learning_curve_within_the_noise_is_not_drawn(cli, named):
    cli("fit", *DATA, *POOL, "--test", "test.csv", "--method", "cobc", *SMALL, "--out", "run")
    summary = json.loads(Path("run/summary.json").read_text())
    summary["initial"]["test_error"] = 0.9
    for ends, is_drawn in ([0.5, 0.6], True), ([-1.0, 1.0], False):
        summary["scores"]["gain_interval"] = ends
        assert ("Learning curve" in rewritten(cli, summary).figures) == is_drawn


def test_an_evaluation_hides_folds_and_noise(cli, named):
    command = ("evaluate", *DATA, *POOL, "--method=cobc", *SMALL, "--folds=2", "--out=run")
    for flags, n_scores in ((), 0), (("--resume", "--verbose"), 6):
        lines = cli(*command, *flags).err.splitlines()
        folds = [line for line in lines if line.startswith("fold ")]
        assert folds[-1].startswith("fold 6/6")
        assert sum("error" in line for line in folds) == n_scores

    summary = json.loads(Path("run/summary.json").read_text())
    method = summary["datasets"][0]["entries"][0]
    method["curve"] = [0.3, 0.25, 0.2]
    for ends, is_drawn in ([0.05, 0.15], True), ([-0.1, 0.3], False):
        method["versus"]["labels_only"]["interval"] = ends
        assert ("Learning curves" in rewritten(cli, summary).figures) == is_drawn


@pytest.mark.parametrize("shape", ["cloud", "clusters", "spots", "stripes", "slanted", "line"])
def test_only_a_cloud_is_mapped(shape):
    rng = np.random.default_rng(0)
    x, y = rng.random((2, 1000))
    a, b = rng.integers(5, size=(2, 1000)) / 4
    points = {
        "cloud": [x, y],
        "clusters": [a + x / 30, b + y / 30],
        "spots": [a, b],
        "stripes": [a, y],
        "slanted": [(a + y) / 2, (a - y) / 2],
        "line": [x, 0.37 * x],
    }[shape]
    rows = [*np.round(points, 3).tolist(), [0, 1] * 500]
    drawn = pool.pool_map({"pool": rows, "labeled": rows}, ["no", "yes"])
    assert (drawn is not None) == (shape in ("cloud", "clusters"))


@pytest.mark.parametrize(("scale", "n_curves"), [(1, 0), (100, 3)])
def test_class_curves_need_enough_rows(scale, n_curves):
    rising = np.linspace(0.1, 1, 10).tolist()
    curves = {
        "coverage": [rising, np.linspace(1, 0.8, 10).tolist()],
        "calibration": [rising, rising],
        "precision_recall": {"1": [rising, rising[::-1]]},
    }
    confusion = (scale * np.array([[12, 2], [2, 4]])).tolist()
    drawn = classes.curves({"classes": [0, 1], "confusion": confusion, "curves": curves})
    assert sum(map(bool, drawn)) == n_curves


@pytest.mark.parametrize(
    ("summary", "message"),
    [
        (None, "not a finished run"),
        ("{", "damaged"),
        ('{"command": "fit"}', "damaged"),
        ('{"format": 99}', "newer raysl"),
    ],
)
def test_folders_that_cannot_be_reported(cli, tmp_path, summary, message):
    if summary:
        (tmp_path / "summary.json").write_text(summary)
    assert message in cli("report", tmp_path, status=2).err
    assert "no run folder" in cli("report", tmp_path / "typo", status=2).err


def test_many_classes_and_rounds_stay_small():
    counts = np.random.default_rng(0).integers(1, 5, size=(101, 500))
    grid = pictures.by_class_and_round("", range(500), counts.tolist())
    assert (len(grid.rows), grid.columns[0], grid.columns[-1]) == (30, "1-6", "97-101")
    name, cells = grid.rows[0]
    assert sum(int(text) for text, _ in cells) == counts[:, int(name)].sum()

    confusion = np.eye(500, dtype=int) * 50
    confusion[7, 3] = 4
    (table,) = pictures.mistakes({"classes": list(range(500)), "confusion": confusion.tolist()})
    assert [(true, guess, cell.text) for true, guess, cell in table.rows] == [("7", "3", "4")]


def test_an_interval_without_ends_is_left_out():
    assert blocks.interval(0.5, [None, float("nan")]) == "+0.5"
