"""Labels in files, several labeled files, and what is said about them."""

import numpy as np
import pandas as pd
import pytest

from raysl import InputError
from raysl.data.dataset import load_dataset, load_like
from raysl.data.describe import describe
from raysl.data.labels.split import split_labels
from raysl.io.csv_writer import write_csv
from tests.data.samples import encoder_of, frame, load, write


def table(labels):
    return "x,y\n" + "".join(f"{i % 7},{label}\n" for i, label in enumerate(labels))


@pytest.mark.parametrize(
    ("cells", "options", "labels", "note"),
    [
        (["a", "", "?", "unlabeled", "b"], {}, ["a", None, None, None, "b"], None),
        (["a", "NA", "None", "none"], {}, ["a", None, None, "none"], "--missing-label ''"),
        (["a", "NA", "None", ""], {"missing_label": ""}, ["a", "NA", "None", None], None),
        (["a", "todo", "?"], {"missing_label": "todo"}, ["a", None, "?"], None),
        (["0", "-1", "-1.0", "1"], {"missing_label": -1}, [0, None, None, 1], "--task regression"),
        (["1", "1.0", "2.0", "2.0"], {}, [1, 1, 2, 2], "merged"),
        (["1.0", "2.0"], {}, [1.0, 2.0], "--task regression"),
        (['"2,0"', '"10,0"'], {}, [2.0, 10.0], "--task regression"),
        (["+1", "-1"], {}, ["+1", "-1"], "--task regression"),
        (["01", "02", "10"], {}, ["01", "02", "10"], None),
        (["TRUE", "FALSE"], {}, ["TRUE", "FALSE"], None),
        (["Cat", "cat", " cat ", "dog"], {}, ["cat", "cat", "cat", "dog"], "labels=exact"),
        (["Cat", "cat"], {"read": {"labels": "exact"}}, ["Cat", "cat"], None),
        (["a", "A"], {}, ["a", "A"], None),
        (["cat", "cat."], {}, ["cat", "cat."], "separate classes"),
        (["0.5", "1.5"], {"task": "classification"}, ["0.5", "1.5"], None),
    ],
)
def test_classes_keep_their_spelling(cells, options, labels, note, tmp_path):
    dataset = load(tmp_path, table(cells), **options)
    assert dataset.task == "classification"
    assert list(map(repr, dataset.y.tolist())) == list(map(repr, labels))
    assert note in " ".join(dataset.notes) if note else not dataset.notes


def test_typed_labels_stay_booleans_and_integers(tmp_path):
    for labels in [True, None, False], [2**60 + 1, None, 2**60]:
        pd.DataFrame({"x": [1, 2, 3], "y": pd.array(labels)}).to_parquet(tmp_path / "t")
        assert repr(load_dataset(tmp_path / "t", target="y").y.tolist()) == repr(labels)


def test_the_task_follows_the_values_and_says_when_it_is_in_doubt(tmp_path):
    values = [f"{i}.25" for i in range(40)]
    clear = load(tmp_path, table([*values, "-1", "NA"]))
    assert clear.task == "regression" and not clear.notes
    assert clear.y[-2] == -1 and np.isnan(clear.y[-1])
    counts = load(tmp_path, table(range(100, 400, 7)))
    assert counts.task == "regression" and "--task classification" in counts.notes[0]
    with pytest.raises(InputError, match=r"no classes\. Use --task regression"):
        load(tmp_path, table(values), task="classification")
    with pytest.raises(InputError, match=r"line 42, column 'y': 'high' is not a number"):
        load(tmp_path, table([*values, "high"]))
    with pytest.raises(InputError, match=r"line 42, column 'y': the value is infinite"):
        load(tmp_path, table([*values, "inf"]))


def test_minus_one_is_a_class_in_files(tmp_path):
    dataset = load(tmp_path, table([-1, 0, 1, -1]))
    for y in dataset.y, dataset.y[:2], np.concatenate([dataset.y, dataset.y]):
        labels = split_labels(y, task="classification")
        assert labels.labeled.all() and labels.classes[0] == -1 and labels.classes.dtype == int
    with pytest.raises(InputError, match=r"--missing-label=-1.*--missing-label ''"):
        dataset.refuse_doubtful_minus_one()
    for cells, mark in ([-1, "+1"], None), ([-1, 0, ""], None), ([-1, 0], ""):
        load(tmp_path, table(cells), missing_label=mark).refuse_doubtful_minus_one()


def test_a_filled_in_query_joins_the_labeled_file(tmp_path):
    first = write(tmp_path, "id,x,y\n01,1.5,cat\n02,2.5,dog\n")
    answers = write(tmp_path, "ID;Y;X;raysl_score\n07;Cat;3,5;1\n08;;4;1\n09;owl;5;1\n", "new.csv")
    dataset = load_dataset([first, answers], target="y")
    assert dataset.X.to_pydict() == {"x": [1.5, 2.5, 3.5, 4, 5]}
    assert dataset.y.tolist() == ["cat", "dog", "cat", None, "owl"]
    assert dataset.ids.to_pylist() == ["01", "02", "07", "08", "09"]
    assert dataset.provenance.files.tolist() == [0, 0, 1, 1, 1]
    assert any("new class, 'owl'" in note for note in dataset.notes)
    assert load_dataset(answers, target="y").layout.names == ("X",)


@pytest.mark.parametrize("content", ["1,a,5\n2,b,6\n", "a 1:1 2000:0.5\nb 7:2\n"])
def test_rows_written_for_labeling_read_back_without_a_header_of_their_own(content, tmp_path):
    first, target = write(tmp_path, content), 2 if "," in content else 1
    alone = load_dataset(first, target=target)
    write_csv(tmp_path / "new.csv", alone.X.add_column(0, alone.layout.target, [["b", "a"]]))
    joined = load_dataset([first, tmp_path / "new.csv"], target=target)
    assert joined.X.to_pylist() == alone.X.to_pylist() * 2
    assert joined.y.tolist() == ["a", "b", "b", "a"]


def test_a_test_file_follows_the_labeled_file(tmp_path):
    like = load(tmp_path, table(["+1", "-1"]))
    assert load_like(write(tmp_path, table(["1.0", "-1", "2"])), like).y.tolist() == [
        "+1",
        "-1",
        "2",
    ]
    like = load(tmp_path, table([3, 4]))
    with pytest.raises(InputError, match="line 3, column 'y': 'four' is not like the classes"):
        load_like(write(tmp_path, table([3, "four"])), like)
    with pytest.raises(InputError, match="lacks the target column 'y'"):
        load_like(write(tmp_path, "x\n1\n"), like)


def test_a_group_is_no_feature(tmp_path):
    dataset = load(tmp_path, "who,x,y\n07,1,a\n,2,b\n", group="Who")
    assert dataset.group_names.tolist() == ["07", None] and dataset.layout.names == ("x",)


def test_the_description_counts_rows_classes_and_columns(tmp_path):
    rows = frame().assign(remark=[f"the tree number {i} here" for i in range(30)])
    dataset = load(tmp_path, rows.to_csv(index=False), "target", id="code", drop=["mass"])
    encoder, counts = encoder_of(dataset), rows["target"].value_counts()
    assert describe(dataset, encoder) == [
        "Read 30 rows from table.csv: 22 labeled, 8 unlabeled",
        f"Target 'target': 3 classes (ash: {counts.ash}, elm: {counts.elm}, oak: {counts.oak})",
        "Columns used: 2 numeric, 1 categorical, 1 date, 1 boolean, 1 text "
        "(length, count, site, seen, wild, remark)",
        "Views: columns (7), words (75)",
        "Id column: code",
        "Columns dropped: mass",
    ]
