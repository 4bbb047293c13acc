"""Tags through every command, from every way to write them."""

import json

import numpy as np
import pandas as pd
import pytest

import raysl
from raysl.data.dataset import load_dataset

WORDS = {"billing": "invoice refund", "bug": "crash freeze", "urgent": "now quickly"}
FILLER = [a + b + c for a in "bcdfg" for b in "aeiou" for c in "klmn"]


def tickets(count, seed):
    rng = np.random.default_rng(seed)
    tags = [[tag for tag in WORDS if rng.random() < 0.35] for _ in range(count)]
    texts = [
        " ".join(
            [
                *rng.choice(FILLER, 5),
                *(rng.choice(WORDS[tag].split()) for tag in row if rng.random() < 0.95),
            ]
        )
        for row in tags
    ]
    return pd.DataFrame({"id": 1000 * seed + np.arange(count), "text": texts, "tags": tags})


LABELED, POOL = tickets(60, 1), tickets(600, 2)
EXPECTED = [*map(tuple, LABELED.tags[:-1]), None]


def as_csv(cell):
    cells = [*map(cell, LABELED.tags[:-1]), None]
    return lambda path: LABELED.assign(tags=cells).to_csv(path, index=False)


def as_label_studio(path):
    def annotation(tags):
        result = {"from_name": "tags", "type": "choices", "value": {"choices": tags}}
        return {"result": [result] * bool(tags)}

    tasks = [
        {"data": {"raysl_id": row.id, "text": row.text}, "annotations": [annotation(row.tags)]}
        for row in LABELED.itertuples()
    ]
    tasks[-1]["annotations"] = []
    path.write_text(json.dumps(tasks))


LISTS = LABELED.assign(tags=[*LABELED.tags[:-1], None])
WRITERS = {
    "lists.parquet": LISTS.to_parquet,
    "lists.jsonl": lambda path: LISTS.to_json(path, orient="records", lines=True),
    "python.csv": as_csv(str),
    "numpy.csv": as_csv(lambda tags: str(np.array(tags, str))),
    "typed.csv": as_csv(lambda tags: f"[{', '.join(tags)}]"),
    "postgres.csv": as_csv(lambda tags: f"{{{','.join(tags)}}}"),
    "tuples.csv": as_csv(lambda tags: str(tuple(tags)) if tags else "[]"),
    "semicolons.csv": as_csv(lambda tags: " ; ".join(tags[::-1]) or "[]"),
    "commas.csv": as_csv(lambda tags: ", ".join(tags) or "[]"),
    "bars.csv": as_csv(lambda tags: "|".join(tags + [t.upper() for t in tags[1:]]) or "[]"),
    "doccano.csv": as_csv(lambda tags: "#".join(tags) or "[]"),
    "studio.json": as_label_studio,
}


def test_a_tag_that_looks_like_a_mark_is_one_where_it_stands_beside_others(tmp_path):
    (tmp_path / "areas.csv").write_text("x,tags\n1,NA;EU\n2,NA\n3,EU\n4,\n5,null\n")
    data = load_dataset(tmp_path / "areas.csv", target="tags", task="multilabel")
    assert data.y.tolist() == [("EU", "NA"), ("NA",), ("EU",), None, None]


@pytest.mark.parametrize("name", WRITERS)
def test_every_way_to_write_tags_reads_alike_and_selects_the_task(tmp_path, name):
    WRITERS[name](tmp_path / name)
    data = load_dataset(tmp_path / name, target="tags", id="id")
    assert (data.task, data.y.tolist(), data.X.column_names) == ("multilabel", EXPECTED, ["text"])


def test_a_column_for_each_tag_and_lists_of_0_and_1(tmp_path):
    marks = pd.DataFrame([{tag: int(tag in row) for tag in WORDS} for row in LABELED.tags[:-1]])
    LABELED.drop(columns="tags").join(marks).to_csv(tmp_path / "wide.csv", index=False)
    data = load_dataset(tmp_path / "wide.csv", target="urgent,bug,billing", id="id")
    assert (data.y.tolist(), data.X.column_names) == (EXPECTED, ["text"])
    LABELED.assign(tags=[*marks.to_numpy().tolist(), None]).to_parquet(tmp_path / "marks.parquet")
    data = load_dataset(tmp_path / "marks.parquet", target="tags")
    assert [tuple(np.array(list(WORDS))[list(row)]) for row in data.y[:-1]] == EXPECTED[:-1]


def read(folder, cells, **options):
    pd.DataFrame({"x": range(len(cells)), "y": cells}).to_csv(folder / "l.csv", index=False)
    return load_dataset(folder / "l.csv", target="y", **options)


@pytest.mark.parametrize(
    "cells",
    [
        ["a;b", "c;d"],
        ["animal", "animal|cat", "animal|dog", "plant|fern"],
        ["0|1", "1|0", "0", "1"],
        ["Washington, DC", "Washington", "Paris, Texas", "Paris", "Texas"],
        ["C#", "C", "F#"],
        ["AA|GG", "GG|AA", "AA|AA"],
        ["Washington", "Seattle, Washington", "New York, New York"],
        ["[0, 10]", "[10, 20]", "[20, inf]"],
        ["[0, 10)", "[10, 20]", "(a, b)"],
    ],
)
def test_classes_with_a_separator_stay_classes(tmp_path, cells):
    assert read(tmp_path, 2 * cells).classes == tuple(sorted(cells))


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (["aa;bb", "cc;dd", "[]"], {}),
        (["aa;bb", "[aa;bb]", "[cc; dd]"], {}),
        (["aa;bb", "cc\ndd", "[]"], {}),
        (["aa;bb", "bb;cc", "cc;dd"], {}),
        (["aa;bb", "cc;dd"], {"task": "multilabel"}),
        (["aa;bb", "cc;dd", "aa, dd"], {"task": "multilabel"}),
        (["aa;bb", "bb;cc", "aa, dd"], {"read": {"tags": ","}}),
    ],
)
def test_few_rows_are_enough_to_show_the_separators(tmp_path, cells, options):
    assert read(tmp_path, cells, **options).classes == ("aa", "bb", "cc", "dd")


@pytest.mark.parametrize(("scale", "digits"), [(1, 2), (1_000, 4)])
def test_lists_of_probabilities_or_values_are_refused(tmp_path, scale, digits):
    cells = (scale * np.random.default_rng(0).random((200, 3))).round(digits).tolist()
    with pytest.raises(raysl.InputError, match="neither probabilities nor several values"):
        read(tmp_path, cells)


def test_one_listed_tag_with_the_separator_changes_no_other_row(tmp_path):
    data = read(tmp_path, ["aa;bb", "aa", "bb", '["aa;bb"]', '["cc;dd"]', "cc;dd"])
    assert data.y.tolist() == [("aa", "bb"), ("aa",), ("bb",), ("aa;bb",), *[("cc;dd",)] * 2]


def test_a_sheets_empty_list_is_an_answer_whatever_marks_an_export(tmp_path):
    (tmp_path / "export.csv").write_text("x,y\n1,aa;bb\n2,[]\n3,aa")
    (tmp_path / "sheet.csv").write_text("x,y,raysl_strategy\n4,[],random\n5,bb,random")
    files = [tmp_path / "export.csv", tmp_path / "sheet.csv"]
    data = load_dataset(files, target="y", missing_label="[]")
    assert data.y.tolist() == [("aa", "bb"), None, ("aa",), (), ("bb",)]


def test_a_column_for_each_tag_may_come_with_ids_alone(tmp_path):
    (tmp_path / "pool.csv").write_text("id,x\nr1,5\nr2,6\nr3,7")
    (path := tmp_path / "l.csv").write_text("id,aa,bb\nr3,1,1\nr1,0,1")
    data = load_dataset(path, target="aa,bb", id="id", pool=[tmp_path / "pool.csv"])
    assert (data.X.to_pydict(), data.y.tolist()) == ({"x": [7, 5]}, [("aa", "bb"), ("bb",)])
    with pytest.raises(raysl.InputError, match="no column for the tag 'b'"):
        load_dataset(path, target="aa,b")


def test_rare_codes_with_a_point_are_tags(tmp_path):
    cells = [f"401.9;{250 + at}.01" for at in range(40)]
    assert len(read(tmp_path, cells, task="multilabel").classes) == 41


def test_what_may_be_tags_is_named(tmp_path):
    notes = " ".join(read(tmp_path, ["aa", "bb", "aa, bb", "-"], read={"tags": ";"}).notes)
    assert "'-' is read as a tag" in notes
    assert "'aa, bb' is read as one tag" in notes
    with pytest.raises(raysl.InputError, match=r"line 2.*--read tags=','"):
        read(tmp_path, ["aa, bb", "cc"], task="multilabel")
    assert "--read tags=';'" in read(tmp_path, ["aa;bb", "cc"]).notes[0]
    assert "--task multilabel" in read(tmp_path, ['["aa"]', '["bb"]', "[]"]).notes[0]


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LABELED.assign(day=range(60)).to_parquet("labeled.parquet")
    POOL.drop(columns="tags").to_csv("pool.csv", index=False)
    POOL.sample(300, random_state=0)[["id", "tags"]].to_parquet("checked.parquet")
    return lambda line, **options: cli(*line.split(), **options)


JOB = "--labeled labeled.parquet --unlabeled pool.csv --target tags --id id --time day"


def test_fit_calibrate_distill_and_predict_agree_with_a_count_by_hand(run):
    assert "micro F1 is" in run(f"fit {JOB} --test checked.parquet --out run").out
    run("predict run pool.csv --explain --probabilities --out out.parquet")
    both = (
        pd.read_parquet("out.parquet").astype({"id": int}).merge(pd.read_parquet("checked.parquet"))
    )
    right = sum(len({*a} & {*b}) for a, b in zip(both.prediction, both.tags, strict=True))
    f1 = 2 * right / (both.prediction.map(len).sum() + both.tags.map(len).sum())
    with open("run/summary.json") as file, open("run/report.html") as page:
        summary = json.load(file)
        assert "By tag" in page.read()
    assert summary["test"]["f1_micro"] == summary["scores"]["chosen"]["final"] == pytest.approx(f1)
    assert f1 > 0.9
    run("distill run pool.csv --out student")
    promise = "--checked checked.parquet --precision 0.8 --coverage 0.9"
    assert "exactly the right tags" in run(f"calibrate student pool.csv {promise} --out sure").out
    run("predict sure pool.csv --out out.csv")
    out = pd.read_csv("out.csv")
    assert (out.prediction.map(json.loads) == POOL.tags)[out.accepted].mean() >= 0.8


def test_test_rows_may_all_be_without_a_tag(run):
    POOL[POOL.tags.map(len) == 0].to_parquet("bare.parquet")
    assert "On the test rows" in run(f"fit {JOB} --test bare.parquet --out run").out


def test_a_copied_guess_is_an_answer(run):
    run(f"fit {JOB} --out run")
    run("query run pool.csv --count 20 --out ask.csv")
    asked = pd.read_csv("ask.csv")
    asked.assign(tags=asked.raysl_prediction, day=99).to_csv("ask.csv", index=False)
    run(f"fit {JOB} --labeled ask.csv --out again")
    assert raysl.load("again").classes_.tolist() == list(WORDS)
    run("query again pool.csv --count 5 --out ask.json")
    with open("ask.json.xml") as file:
        assert 'choice="multiple"' in file.read()


def test_a_first_sheet_is_of_tags_even_if_no_row_gets_two(run):
    run("sample pool.csv --target tags --id id --task multilabel --count 12 --out ask.csv")
    pd.read_csv("ask.csv").assign(tags=["bug", "[]", "urgent"] * 4).to_csv("ask.csv", index=False)
    run("fit --labeled ask.csv --target tags --out run")
    assert isinstance(raysl.load("run"), raysl.MultiLabelClassifier)
    POOL[:0].drop(columns="tags").to_parquet("none.parquet")
    run("predict run none.parquet --out out.csv")
    assert pd.read_csv("out.csv").columns[0] in ("id", "row")


@pytest.mark.parametrize("metric", ["f1_micro", "f1_macro"])
def test_the_confidence_is_how_often_the_whole_list_is_right(run, metric):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3_000, 8))
    y = X + 0.8 * rng.normal(size=X.shape) > 1.8
    table = pd.DataFrame(X).add_prefix("x").assign(y=[np.flatnonzero(row) + 10 for row in y])
    table[:500].to_parquet("l.parquet")
    table[500:].to_parquet("new.parquet")
    run(f"fit --labeled l.parquet --target y --metric {metric} --set n_estimators=10 --out run")
    run("predict run new.parquet --out out.parquet")
    out = pd.read_parquet("out.parquet")
    right = [list(a) == list(b) for a, b in zip(out.prediction, table.y[500:], strict=True)]
    assert out.confidence.mean() == pytest.approx(np.mean(right), abs=0.04)


def test_evaluate_sweep_and_plan(run):
    assert "f1_macro" in run(f"evaluate {JOB} --folds 2 --out compared").out
    run(f"sweep {JOB} --trials 6 --test checked.parquet --out swept")
    assert set(pd.read_csv("swept/trials.csv").state) == {"COMPLETE"}
    run("fit swept/best.yaml --out best")
    outputs = [raysl.load(name).predict_proba(POOL[["text"]]) for name in ("swept", "best")]
    np.testing.assert_array_equal(*outputs)
    assert json.loads(run(f"plan --json -- fit {JOB} --out new").out)["cpu_seconds"] > 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--method cobc", "auto"),
        ("--task classification", "--task multilabel"),
        ("--prior pool", "a model of tags"),
        ("--weak checked.parquet", "a job with tags"),
        ("--metric balanced_accuracy", "does not suit tags"),
        ("--positive bug", "scored apart"),
    ],
)
def test_what_is_for_classes_is_refused(run, flags, message):
    assert message in run(f"fit {JOB} {flags} --out run", status=2).err
