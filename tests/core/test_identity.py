"""Whatever changes a result stops a resume, and nothing else does."""

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import raysl
from raysl.data.pool.open import open_pool
from raysl.schema.layout import Layout

RNG = np.random.default_rng(0)
Y = np.arange(40) % 2
X, POOL = RNG.normal(size=(40, 4)) + Y[:, None], RNG.normal(size=(200, 4))
pytestmark = pytest.mark.filterwarnings("ignore::raysl.RayslWarning")


def cobc(*functions):
    members = [make_pipeline(FunctionTransformer(f), GaussianNB()) for f in functions] or "lda"
    settings = {"n_estimators": 2, "max_features": 1.0, "max_iter": 2, "random_state": 0}
    return raysl.CoBCClassifier(members, **settings)


def columns(start):
    return lambda A: A[:, start : start + 2]


def test_members_that_differ_by_a_function_resume_as_themselves(tmp_path, rounds_run):
    def fit(*starts):
        model = cobc(*map(columns, starts)).fit(X, Y, POOL, checkpoint=tmp_path / "checkpoint")
        return model.predict_proba(POOL).tolist()

    assert fit(0, 2) == fit(0, 2)
    assert rounds_run == [0, 1, 2]
    with pytest.raises(raysl.InputError, match="the code of the members"):
        fit(0, 1)


def test_finished_folds_of_another_function_are_not_reused(tmp_path):
    def scores(start, **where):
        return raysl.evaluate(cobc(columns(start)), X, Y, folds=2, **where).folds["score"]

    before = scores(0, out=tmp_path)
    assert before != scores(2, out=tmp_path, resume=True) == scores(2)


def test_other_units_are_a_change(tmp_path):
    cobc().fit(X, Y, POOL, checkpoint=tmp_path / "checkpoint")
    with pytest.raises(raysl.InputError, match="units"):
        cobc().fit(X * 1024, Y, POOL, checkpoint=tmp_path / "checkpoint")


def test_a_partition_value_is_part_of_the_pool(tmp_path):
    table = pd.DataFrame({"x": X[:, 0], "year": 2020 + Y})
    (tmp_path / "year=2020").mkdir()
    table[["x"]].to_parquet(tmp_path / "year=2020/0.parquet")
    cobc().fit(table, Y, tmp_path / "year=2020", checkpoint=tmp_path / "checkpoint")
    moved = (tmp_path / "year=2020").rename(tmp_path / "year=2021")
    with pytest.raises(raysl.InputError, match="partition values"):
        cobc().fit(table, Y, moved, checkpoint=tmp_path / "checkpoint")


def test_predict_does_not_resume_with_other_read_settings(cli, tmp_path):
    table = pd.DataFrame(X, columns=list("abcd"))
    cobc().fit(table, Y).save(tmp_path / "model")
    table.to_parquet(tmp_path / "pool.parquet")
    command = "predict", tmp_path / "model", tmp_path / "pool.parquet", "--out", tmp_path / "out"
    cli(*command)
    assert "--read was" in cli(*command, "--resume", "--read", "missing=0", status=2).err


def test_a_file_replaced_by_one_of_its_size_is_noticed(tmp_path):
    def write(rows):
        table = pd.DataFrame(rows, columns=list("abcd"))
        table.to_parquet(tmp_path / "0.parquet", compression=None, use_dictionary=False)
        return table

    pool = open_pool(tmp_path, Layout.of(write(POOL)))
    write(POOL[::-1])
    with pytest.raises(raysl.InputError, match="changed while"):
        list(pool.shards[0].blocks())
