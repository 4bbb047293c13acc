import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import raysl
from raysl import InputError
from raysl.data.pool import shards
from raysl.io.locations import Location
from raysl.runs import locks
from raysl.runs.listener import Silent
from raysl.workflows.predict.run import PredictShard, predict_files

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(RNG.normal(size=(500, 3)), columns=["a", "b", "c"])
ROWS.insert(0, "key", 2**60 + RNG.permutation(500))
X = ROWS[["a", "b", "c"]]
MODEL = raysl.CoBCClassifier("tree", n_estimators=3, random_state=0)
OUTS = ["out.csv", "out.csv.gz", "out.parquet", "out"]


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    """A folder with a model and a pool of 500 rows in five shards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(shards, "SHARD_ROWS", 100)
    monkeypatch.setattr(locks, "SETTLE_SECONDS", 0)
    MODEL.fit(X[:60], np.where(X.a[:60] > 0, "high", "low")).save("model.raysl")
    (tmp_path / "pool").mkdir()
    ROWS[:300].to_parquet("pool/a.parquet")
    ROWS[300:].to_parquet("pool/b.parquet")
    return tmp_path


def predict(out, **options):
    return predict_files(
        "model.raysl", ["pool"], out, **{"id": "key", "backend": "local"} | options
    )


def load(out):
    return pd.read_csv(out) if ".csv" in out else pd.read_parquet(out)


def assert_right(found):
    assert list(found) == ["key", "prediction", "confidence"]
    assert found.key.tolist() == ROWS.key.tolist()
    assert found.prediction.tolist() == MODEL.predict(X).tolist()
    assert found.confidence.tolist() == MODEL.predict_proba(X).max(axis=1).tolist()


def visible(folder):
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(path) for path in paths if not any(part[0] == "." for part in path.parts)}


class StopAt(Silent):
    def __init__(self, rows):
        self.rows = rows

    def advance(self, unit, done, total, detail=""):
        if done >= self.rows:
            raise KeyboardInterrupt


def stop(out, **options):
    with pytest.raises(KeyboardInterrupt):
        predict(out, listener=StopAt(200), **options)


@pytest.mark.parametrize("out", OUTS)
def test_a_stopped_run_shows_nothing_and_resumes_where_it_was(out, work):
    before = visible(work)
    stop(out)
    assert visible(work) == before
    assert predict(out, resume=True)["backend"]["tasks"] == 3
    assert_right(load(out))
    assert not list(work.rglob("*raysl-parts"))
    predict(out, resume=True)  # as a restarted job would
    assert_right(load(out))


@pytest.mark.parametrize("out", ["out.parquet", "out"])
def test_on_ray_and_s3(out, ray_backend, s3, work):
    place = s3.folder() / out
    stop(place.uri, backend=ray_backend)
    predict(place.uri, backend=ray_backend, resume=True)
    system, path = place.arrow()
    assert_right(pq.read_table(path, filesystem=system).to_pandas())
    for file, info in place.parent.entries(recursive=True):
        assert "raysl-parts" not in file.path
        assert not info.is_file or s3.secret.encode() not in file.read_bytes()


def test_a_csv_pool_on_ray(ray_backend):
    ROWS.to_csv("pool.csv", index=False)
    predict_files("model.raysl", ["pool.csv"], "out.csv", id="key", backend=ray_backend)
    assert_right(load("out.csv"))


def test_a_folder_that_is_half_moved_into_place_cannot_be_read(monkeypatch, work):
    moved, move = [], Location.move

    def fail_at_the_third(self, to):
        moved.append(to)
        if len(moved) == 3:
            raise KeyboardInterrupt
        move(self, to)

    monkeypatch.setattr(Location, "move", fail_at_the_third)
    with pytest.raises(KeyboardInterrupt):
        predict("out")
    assert not (work / "out" / "_SUCCESS").exists()
    with pytest.raises(pa.ArrowInvalid):
        pq.read_table("out")
    assert predict("out", resume=True)["backend"] == {}
    assert_right(load("out"))
    assert (work / "out" / "_SUCCESS").exists()


@pytest.mark.parametrize("out", ["out.csv", "out"])
def test_old_output_stays_until_new_output_is_whole(out):
    predict(out, probabilities=True)
    for options in ({}, {"resume": True}):
        with pytest.raises(InputError, match="--overwrite"):
            predict(out, **options)
    stop(out, overwrite=True)
    assert load(out).shape == (500, 5)
    predict(out, resume=True)
    assert_right(load(out))


def test_overwrite_removes_stale_parts_and_nothing_else(work):
    predict("out", format="csv")
    assert_right(pd.concat(load(str(part)) for part in sorted(work.glob("out/*.csv"))))
    predict("out", overwrite=True)
    assert visible(work / "out") == {"_SUCCESS", *(f"part-0000{n}.parquet" for n in range(5))}
    shutil.copytree("pool", "mine")
    for out, problem in [
        ("mine", "not one of raysl's"),
        ("pool", "being read"),
        ("pool/a.parquet", "being read"),
    ]:
        with pytest.raises(InputError, match=problem):
            predict(out, overwrite=True)
    assert visible(work / "mine") == visible(work / "pool") == {"a.parquet", "b.parquet"}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda: ROWS[:300][::-1].to_parquet("pool/a.parquet"), "a.parquet"),
        (lambda: MODEL.fit(X[:30], np.arange(30) % 2).save("model.raysl"), "the model"),
    ],
)
def test_parts_of_other_data_or_another_model_are_never_used(change, named):
    stop("out.csv")
    change()
    with pytest.raises(InputError, match=named):
        predict("out.csv", resume=True)
    assert predict("out.csv")["backend"]["tasks"] == 5


def test_a_failure_before_the_first_part_leaves_nothing(monkeypatch, work):
    before = set(work.rglob("*"))
    monkeypatch.setattr(PredictShard, "columns", lambda *_: 1 / 0)
    for out in ("out.csv", "out"):
        with pytest.raises(ZeroDivisionError):
            predict(out)
    assert set(work.rglob("*")) == before


def test_two_runs_cannot_share_an_output():
    class Rival(Silent):
        def advance(self, *_):
            with pytest.raises(InputError, match="in use"):
                predict("out.csv", overwrite=True)

    predict("out.csv", listener=Rival())
    assert_right(load("out.csv"))


def test_the_command_numbers_rows_and_gives_probabilities(cli):
    done = cli(
        "predict", "model.raysl", "pool/b.parquet", "pool/a*", "--out", "p.csv", "--probabilities"
    )
    assert done.out.startswith("Wrote 500 predictions to ")
    found = load("p.csv")
    assert found.row.tolist() == list(range(500))
    expected = MODEL.predict_proba(pd.concat([X[300:], X[:300]]))
    assert np.array_equal(found[["probability_high", "probability_low"]], expected)


def test_regression_gives_the_spread(cli):
    model = raysl.CoBCRegressor(n_centers=4, random_state=0).fit(X[:60], X.a[:60])
    model.save("model.raysl")
    cli("predict", "model.raysl", "pool", "--out", "p.parquet")
    found = load("p.parquet")
    assert np.array_equal([found.prediction, found.spread], model.predict(X, return_std=True))
    assert (
        "regressor"
        in cli("predict", "model.raysl", "pool", "--out", "q", "--probabilities", status=2).err
    )


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["pool", "--out", "p.xlsx"], "name a .csv"),
        (["pool", "--out", "p.csv", "--format", "parquet"], "named as csv"),
        (["pool", "--out", "p.csv", "--id", "nope"], "no column 'nope'"),
        (["absent", "--out", "p.csv"], "absent does not exist"),
        (["pool", "--out", "model.raysl/p.csv"], "Cannot write"),
    ],
)
def test_bad_requests(cli, arguments, problem):
    assert problem in cli("predict", "model.raysl", *arguments, status=2).err


@pytest.mark.parametrize("out", ["out.csv", "out"])
def test_no_rows_give_an_empty_table(out):
    shutil.rmtree("pool")
    ROWS[:0].to_parquet("pool")
    predict(out, id=None)
    assert load(out).shape == (0, 3)
