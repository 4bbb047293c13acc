"""pyarrow and Ray Data datasets give what the same rows in memory give."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import raysl
from tests.fixtures.tables import problem


@pytest.fixture(scope="module")
def rows():
    X, y, pool, *_ = problem("classification", pool=600)
    tables = [pd.DataFrame(rows).add_prefix("x") for rows in (X, pool)]
    X, pool = (
        table.assign(site=np.where(np.arange(len(table)) < len(table) // 3, "a", "b"))
        for table in tables
    )
    return X, y, pool


def same_as_in_memory(rows, dataset, backend):
    X, y, pool = rows
    model = raysl.CoBCClassifier("lda", n_estimators=3, max_iter=2, random_state=0, backend="local")
    expected = model.fit(X, y, pool).predict_proba(pool)
    labels = model.pseudo_labels_
    model.set_params(backend=backend).fit(X, y, dataset)
    assert model.pseudo_labels_ == labels
    np.testing.assert_array_equal(model.predict_proba(dataset), expected)


@pytest.mark.parametrize("format", ["parquet", "ipc"])
def test_a_partitioned_pyarrow_dataset(rows, tmp_path, format):
    options = {"partitioning": ["site"], "partitioning_flavor": "hive", "use_threads": False}
    ds.write_dataset(pa.table(rows[2]), tmp_path, format=format, max_rows_per_group=50, **options)
    dataset = ds.dataset(tmp_path, format=format, partitioning="hive")
    same_as_in_memory(rows, dataset, "local")
    with pytest.raises(raysl.InputError, match="filtered"):
        raysl.EMClassifier().fit(*rows[:2], dataset.filter(ds.field("site") == "a"))


def test_a_ray_dataset(rows, ray_backend):
    data = pytest.importorskip("ray.data")
    assert ray_backend.cpus == 2  # starts it again, if need be
    dataset = data.from_pandas([rows[2][:250], rows[2][250:]]).map_batches(lambda batch: batch)
    same_as_in_memory(rows, dataset, raysl.RayOptions("local", 2))
