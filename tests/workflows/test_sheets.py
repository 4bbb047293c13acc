"""A labeling sheet brings back what it took, whatever the column and the format."""

import csv
import datetime
import decimal
import io
import json
import shutil
import uuid
from pathlib import Path
from xml.dom import minidom

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image, ImageDraw

import raysl
from raysl.data.dataset import load_dataset
from raysl.data.pool.open import open_pool
from raysl.runs.job import Job
from raysl.workflows.inputs import pool_layout

ROWS, SHAPES = 40, ["ellipse", "rectangle"]
WORDS = ["=1+1", "-x", "'quoted", 'a "b", c;d', "Zürich", "東京", "two\nlines", "@home", "+49"]
QUICK = ["--method", "self-training", "--set", "estimator=linear", "--set", "max_iter=1"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def png(number):
    image, corner = Image.new("L", (32, 32), 20), 3 + number % 5
    draw = getattr(ImageDraw.Draw(image), SHAPES[number % 2])
    draw([corner, corner, corner + 20, corner + 20], fill=170 + number)
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def columns_of_every_type(rng):
    whole, start = rng.integers(1, 10**6, ROWS), datetime.datetime(2024, 1, 1)
    moments = [start + datetime.timedelta(seconds=int(n), microseconds=int(n)) for n in whole]
    return {
        "small": pa.array(rng.integers(-99, 99, ROWS), pa.int8()),
        "huge": pa.array(whole * 2**42),
        "float32": pa.array(rng.normal(size=ROWS), pa.float32()),
        "tiny": pa.array(rng.normal(size=ROWS) * 1e-12),
        "thousandths": pa.array((whole % 9000 + 1000) / 1000),
        "decimal": pa.array([decimal.Decimal(int(n)) / 100 for n in whole]),
        "flag": pa.array(whole % 2 == 0),
        "day": pa.array([moment.date() for moment in moments]),
        "moment": pa.array(moments),
        "zoned": pa.array(moments, pa.timestamp("us", "Asia/Tokyo")),
        "duration": pa.array(whole, pa.duration("ms")),
        "clock": pa.array([moment.time() for moment in moments]),
        "words": pa.array(rng.choice(WORDS, ROWS)),
        "postcode": pa.array(rng.choice(["01234", "10115", "00501"], ROWS)),
        "grade": pa.array(rng.choice(["1", "2", "3"], ROWS)).dictionary_encode(),
        "mostly_digits": pa.array([*"ABCD", *rng.choice(["1", "2"], ROWS - 4)]),
        "text": pa.array([" ".join(rng.choice(WORDS, 7)) + f" no {n}" for n in whole]),
        "vector": pa.array(rng.normal(size=(ROWS, 3)).tolist()),
        "record": pa.array([{"width": int(n), "unit": WORDS[n % 3]} for n in whole]),
        "key": pa.array([uuid.UUID(int=int(n % 3)).bytes for n in whole], pa.uuid()),
        "blob": pa.array([bytes([255, n % 256]) for n in whole]),
        "tags": pa.array([WORDS[: n % 3] for n in whole]),
    }


def answer(sheet, label_of):
    """Fill in ``sheet`` as its format's tool would, and return the file of answers."""
    if sheet.endswith(".parquet"):
        table = pq.read_table(sheet)
        labels = pa.array(map(label_of, table["id"].to_pylist()))
        pq.write_table(table.set_column(table.column_names.index("y"), "y", labels), sheet)
        return sheet
    if sheet.endswith(".csv"):
        with open(sheet, encoding="utf-8-sig", newline="") as file:
            rows = [row | {"y": label_of(row["id"])} for row in csv.DictReader(file)]
        with open(sheet, "w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
        return sheet
    tasks = json.loads(Path(sheet).read_text())
    for task in tasks:
        choice = {"choices": [label_of(task["data"]["raysl_id"])]}
        task["annotations"] = [{"result": [{"from_name": "y", "type": "choices", "value": choice}]}]
    Path("downloads").mkdir(exist_ok=True)
    Path("downloads/export.json").write_text(json.dumps(tasks))
    return "downloads/export.json"


def shape_of(name):
    return SHAPES[int(name[1:]) % 2]


def write_pool(**columns):
    pq.write_table(pa.table({"id": [f"r{n}" for n in range(ROWS)], **columns}), "pool.parquet")


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("sheet", ["ask.csv", "ask.parquet", "ask.json"])
def test_every_column_type_comes_back(cli, sheet, seed):
    rng = np.random.default_rng(seed)
    columns = columns_of_every_type(rng)
    holes = pa.array(np.arange(ROWS), mask=(rng.random(ROWS) < 0.2 * seed) & (np.arange(ROWS) > 0))
    write_pool(**{name: column.take(holes) for name, column in columns.items()})
    cli(
        "sample",
        "pool.parquet",
        "--target",
        "y",
        "--count",
        20,
        "--strategy",
        "random",
        "--out",
        sheet,
    )
    assert sheet.endswith("parquet") or "00501" in Path(sheet).read_text()
    answers = answer(sheet, shape_of)
    cli(
        "fit",
        "--labeled",
        answers,
        "--unlabeled",
        "pool.parquet",
        "--target",
        "y",
        *QUICK,
        "--out",
        "a",
    )
    cli("query", "a", "pool.parquet", "--count", 15, "--out", f"more-{sheet}")
    layout, _ = pool_layout(["pool.parquet"], Job(target="y"))
    whole = pa.concat_tables(
        pa.table(block)
        for shard in open_pool(["pool.parquet"], layout).shards
        for block in shard.blocks()
    )
    for file in answers, f"more-{sheet}":
        file = file if file == answers else answer(file, shape_of)
        back = load_dataset([file], target="y", pool=["pool.parquet"])
        taken = whole.take([int(name[1:]) for name in back.ids.to_pylist()])
        kinds = {name: kind for name, kind, _ in back.layout.columns()}
        for name, kind, _ in layout.columns():
            if kind not in ("unused", "other"):
                assert kinds[name] == kind.replace("text", kinds[name]), name
                cells = back.X[name].cast(taken[name].type, safe=False).to_pylist()
                assert [None if cell == "" else cell for cell in cells] == taken[name].to_pylist()


@pytest.mark.parametrize("with_pool", [True, False])
@pytest.mark.parametrize("sheet", ["ask.csv", "ask.parquet", "ask.json"])
@pytest.mark.parametrize("as_record", [False, True])
def test_images_that_were_bytes_come_back(cli, sheet, with_pool, as_record):
    write_pool(
        photo=[{"bytes": png(n), "path": None} if as_record else png(n) for n in range(ROWS)]
    )
    named = ["--target", "y", "--image", "photo"]
    cli("sample", "pool.parquet", *named, "--count", 12, "--out", sheet)
    if with_pool:
        shutil.rmtree(f"{sheet}.images", ignore_errors=True)  # only the sheet was sent back
    pool = ["--unlabeled", "pool.parquet"] * with_pool
    cli("fit", "--labeled", answer(sheet, shape_of), *pool, *named, *QUICK, "--out", "run")
    cli("predict", "run", "pool.parquet", "--out", "p.parquet")
    assert pq.read_table("p.parquet")["prediction"].to_pylist() == SHAPES * (ROWS // 2)


def write_photos(folder="photos"):
    Path(folder).mkdir(parents=True)
    for n in range(ROWS):
        Path(folder, f"my shape {n}.png").write_bytes(png(n))


def write_export(path):
    def task(n):
        result = {"from_name": "y", "type": "choices", "value": {"choices": [SHAPES[n % 2]]}}
        return {"data": {"image": path.format(n)}, "annotations": [{"result": [result]}]}

    Path("export.json").write_text(json.dumps([task(n) for n in range(12)]))


@pytest.mark.parametrize(
    "path",
    [
        "/data/upload/3/0a1b2c3d-my_shape_{}.png",
        "/data/local-files/?d=all/photos/my%20shape%20{}.png",
    ],
)
def test_label_studios_paths_lead_to_the_pool(cli, path):
    write_photos(), write_export(path)
    back = load_dataset(["export.json"], target="y", pool=["photos"])
    assert [Path(cell).read_bytes() for cell in back.X["image"].to_pylist()] == list(
        map(png, range(12))
    )


def test_an_uploaded_name_that_two_images_have_is_refused(cli):
    write_photos("photos/a"), write_photos("photos/b")
    write_export("/data/upload/3/0a1b2c3d-my_shape_{}.png")
    with pytest.raises(raysl.InputError, match="2 images of the pool could be"):
        load_dataset(["export.json"], target="y", pool=["photos"])


def test_a_class_with_a_control_character_comes_back(cli):
    x = np.arange(ROWS) % 2 + np.linspace(0, 0.1, ROWS)
    pq.write_table(pa.table({"x": x, "y": ["oak", "red\x0bash"] * 20}), "labeled.parquet")
    write_pool(x=x + 0.2)
    cli("fit", "--labeled", "labeled.parquet", "--target", "y", *QUICK, "--out", "a")
    cli("query", "a", "pool.parquet", "--id", "id", "--count", 4, "--out", "ask.json")
    choice = minidom.parse("ask.json.xml").getElementsByTagName("Choice")[1].getAttribute("value")
    back = load_dataset(["labeled.parquet", answer("ask.json", lambda _: choice)], target="y")
    assert len(back.classes) == 2


@pytest.mark.filterwarnings("ignore:.*cannot be read")
@pytest.mark.parametrize("seed", range(3))
def test_a_row_that_cannot_be_read_is_named_and_gets_no_class(cli, seed):
    rng = np.random.default_rng(seed)
    cells, labels = [png(n) for n in range(ROWS)], SHAPES * (ROWS // 2)
    broken = sorted(rng.choice(ROWS, 6, replace=False).tolist())
    for row, cell in zip(
        broken, [None, b"", b"not an image", cells[0][:50], None, b"x"], strict=True
    ):
        cells[row] = cell
    write_pool(photo=cells, y=labels)
    named = ["--target", "y", "--image", "photo", "--unlabeled", "pool.parquet"]
    cli("fit", "--labeled", "pool.parquet", *named, *QUICK, "--out", "run")
    summary = json.loads(Path("run/summary.json").read_text())
    assert summary["labeled_rows"] == ROWS - 6
    assert sum(note.startswith("Skipped") for note in summary["notes"]) == 6
    assert not set(pq.read_table("run/pseudo_labels.parquet")["row"].to_pylist()) & set(broken)

    assert (
        "6 rows could not be read"
        in cli("predict", "run", "pool.parquet", "--out", "p.parquet").out
    )
    expected = [None if row in broken else label for row, label in enumerate(labels)]
    written = pq.read_table("p.parquet")
    assert written["prediction"].to_pylist() == expected
    assert np.flatnonzero(written["skipped"].is_valid()).tolist() == broken

    table = pa.table({"photo": cells})
    model = raysl.SelfTrainingClassifier(preprocess=raysl.Features(image=["photo"]), max_iter=1)
    assert model.fit(table, labels).predict(table).tolist() == expected
    assert model.score(table, labels) == 1

    for strategy in "coverage", "random":
        sheet = ["--strategy", strategy, "--out", f"{strategy}.parquet"]
        cli("sample", "pool.parquet", *named[:4], "--count", 20, *sheet)
        assert not set(pq.read_table(sheet[-1])["raysl_row"].to_pylist()) & set(broken)


def test_a_link_to_nothing_is_named():
    write_photos()
    Path("photos/gone.png").symlink_to("nowhere.png")
    pool = open_pool(["photos"], pool_layout(["photos"], Job(target="y"))[0])
    assert pool.n_rows == ROWS
    assert "gone.png" in " ".join(pool.notes)
