"""Files as Hugging Face, Label Studio and doccano write them."""

import io
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from raysl import InputError
from raysl.data.dataset import load_dataset, load_like
from raysl.data.features.encoder import Encoder
from raysl.data.pool.open import open_pool
from tests.data.samples import load, write


def shard(path, columns, **features):
    about = {
        name: {"_type": kind} if isinstance(kind, str) else kind for name, kind in features.items()
    }
    metadata = {"huggingface": json.dumps({"info": {"features": about}})}
    pq.write_table(pa.table(columns).replace_schema_metadata(metadata), path)
    return path


def named(*names):
    return {"_type": "ClassLabel", "names": names}


def test_class_labels_go_by_name_in_every_file(tmp_path):
    columns = {"site": [1, 0, -1], "y": [1, -1, 0]}
    train = shard(tmp_path / "a", columns, site=named("web", "app"), y=named("None", "bug"))
    other = shard(tmp_path / "b", columns, site=named("app", "web"), y=named("bug", "None"))
    data = load_dataset(train, target="y")
    assert data.task == "classification" and data.y.tolist() == ["bug", None, "None"]
    assert data.X["site"].to_pylist() == ["app", "web", None]
    assert load_like(other, data).y.tolist() == ["None", None, "bug"]
    (block,) = open_pool(other, data.layout).shards[0].blocks()
    assert block["site"].to_pylist() == ["web", "app", None]


def test_class_labels_beside_bare_codes(tmp_path):
    coded = shard(tmp_path / "a", {"x": [0.5, 0.7], "y": [1, 0]}, y=named("elm", "oak"))
    bare = write(tmp_path, "x,y\n0.1,0\n0.2,1\n")
    assert load_dataset([coded, bare], target="y").y.tolist() == ["oak", "elm", "elm", "oak"]
    assert load_like(coded, load_dataset(bare, target="y")).y.tolist() == [1, 0]
    assert load_dataset(coded, target="y", task="regression").y.tolist() == [1, 0]
    with pytest.raises(InputError, match="holds codes"):
        load_like(bare, load_dataset(coded, target="y"))
    with pytest.raises(InputError, match="code 2, but its ClassLabel has 2 names"):
        load_dataset(shard(coded, {"x": [0.5], "y": [2]}, y=named("elm", "oak")), target="y")


@pytest.mark.parametrize("field", ["bytes", "path"])
def test_an_image_record_is_an_image(field, tmp_path):
    Image.new("L", (8, 8)).save(file := io.BytesIO(), "PNG")
    write(tmp_path, file.getvalue(), "0.png")
    cell = {"bytes": file.getvalue() if field == "bytes" else None, "path": "0.png"}
    path = shard(tmp_path / "a", {"image": [cell] * 2, "y": ["a", "b"]}, image="Image")
    assert load_dataset(path, target="y").layout.columns() == [(f"image.{field}", "image", 1)]


SAVERS = {
    "jsonl": lambda t, path: t.to_json(path, orient="records", lines=True),
    "csv": lambda t, path: t.to_csv(path, index=False),
    "parquet": lambda t, path: t.to_parquet(path),
}


@pytest.mark.parametrize("format", SAVERS)
def test_a_list_of_one_label_is_that_label_and_several_are_tags(format, tmp_path):
    path, x = tmp_path / format, [0.5, 0.1, 0.2]
    SAVERS[format](pd.DataFrame({"x": x, "y": [["Nice, Sud"], [], ["it's"]]}), path)
    assert load_dataset(path, target="y").y.tolist() == ["Nice, Sud", None, "it's"]
    SAVERS[format](pd.DataFrame({"x": x, "y": [["a"], ["a", "b"], []]}), path)
    with pytest.raises(InputError, match=r"column 'y': it holds several tags \('a', 'b'\)"):
        load_dataset(path, target="y", task="classification")
    assert load_dataset(path, target="y").y.tolist() == [("a",), ("a", "b"), ()]


def test_tags_in_text_cells(tmp_path):
    for cell in "a#b", "['a' 'b']":
        assert load(tmp_path, f"x,y\n1,a\n2,b\n3,{cell}\n").y[2] == ("a", "b")
    classes = load(tmp_path, 'x,y\n1,C#\n2,C\n3,"[0, 10]"\n4,[other]\n').y.tolist()
    assert classes == ["C#", "C", "[0, 10]", "[other]"]


def export(kind, *tasks):
    def annotation(value):
        answer = {"from_name": "y", "type": kind, "value": {kind.replace("area", ""): value}}
        return {"result": [answer, {"type": "relation", "from_id": "a", "to_id": "b"}]}

    data = {"meta": {"replies": 2, "open": True}}
    return json.dumps([{"data": data, "annotations": [*map(annotation, t)]} for t in tasks])


def test_label_studio_json(tmp_path):
    data = load(tmp_path, export("taxonomy", [[["tree", "oak"]]], [[["bush"]]], []))
    assert data.y.tolist() == ["tree > oak", "bush", None]
    assert data.X.to_pylist()[0] == {"meta.replies": 2, "meta.open": 1}
    votes = export("textarea", [["oak"], [" Oak"]], [["oak"], ["elm"]], [["0"]])
    assert load(tmp_path, votes).y.tolist() == ["oak", None, "0"]
    assert load(tmp_path, votes, read={"labels": "exact"}).y.tolist() == [None, None, 0]
    several = load(tmp_path, export("choices", [["a"]], [["a", "b"], ["b", "a"]]))
    assert several.y.tolist() == [("a",), ("a", "b")]


@pytest.mark.parametrize("format", ["csv", "json"])
def test_label_studio_flat_exports(format, tmp_path):
    def content(*answers):
        pack = json.dumps if format == "csv" else lambda value: value
        rows = [
            {"id": at, "annotator": 1, "annotation_id": at, "meta": pack({"n": 2}), "y": pack(y)}
            for at, y in enumerate(answers)
        ]
        return pd.DataFrame(rows).to_csv(index=False) if format == "csv" else json.dumps(rows)

    data = load(tmp_path, content([{"taxonomy": [["tree", "oak"]]}], {"choices": ["bush"]}))
    assert data.y.tolist() == ["tree > oak", "bush"] and data.layout.names == ("meta.n",)
    assert load(tmp_path, content({"choices": ["a", "b"]})).y.tolist() == [("a", "b")]


def test_a_target_too_large_to_square_is_named(tmp_path):
    with pytest.raises(InputError, match=r"line 3, column 'y': 1e\+300 is too large"):
        load(tmp_path, "x,y\n1,0.5\n2,1e300\n", task="regression")


def test_a_list_that_is_always_empty_is_no_feature(tmp_path):
    records = ({"x": n, "label": ["ab"[n % 2]], "Comments": []} for n in range(20))
    (tmp_path / "all.jsonl").write_text("\n".join(map(json.dumps, records)))
    data = load_dataset([tmp_path / "all.jsonl"], target="label")
    assert Encoder.fit(data.X, "auto", data.layout).layout.kinds == ("number", "unused")
