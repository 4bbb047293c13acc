"""What every registered method promises. A new method is found here without being listed."""

import inspect
import json

import numpy as np
import pytest
from sklearn.base import clone

import raysl
from raysl.engine.loop import Control
from raysl.methods import registry
from raysl.methods.setup.training import prepare
from tests.fixtures.tables import problem

CLASSES = [cls for tasks in registry.methods().values() for cls in tasks.values()]
pytestmark = pytest.mark.filterwarnings("ignore::raysl.RayslWarning")


class Case:
    def __init__(self, cls):
        self.cls = cls
        self.X, self.y, self.pool, self.hidden, self.test, _ = problem(cls._task)
        self.asks = "oracle" in inspect.signature(cls.fit).parameters
        self.fitted = self.fit()

    def new(self, **params):
        return self.cls(**{"random_state": 7, "backend": "local", **self.cls._small, **params})

    def fit(self, model=None, **more):
        oracle = {"oracle": self.hidden.__getitem__} if self.asks else {}
        model = self.new() if model is None else model
        return model.fit(self.X, self.y, self.pool, **oracle, **more)

    def output(self, model):
        return getattr(model, "predict_proba", model.predict)(self.test)

    def assert_same(self, model):
        np.testing.assert_array_equal(self.output(model), self.output(self.fitted))
        assert model.history_ == self.fitted.history_
        assert model.pseudo_labels_.equals(self.fitted.pseudo_labels_)
        assert model.termination_condition_ == self.fitted.termination_condition_


@pytest.fixture(scope="module", params=CLASSES, ids=lambda cls: cls.__name__)
def case(request):
    return Case(request.param)


def test_is_public_and_documents_its_parameters(case):
    assert getattr(raysl, case.cls.__name__) is case.cls
    words = set(inspect.getdoc(case.cls).replace(",", " ").split())
    assert set(case.new().get_params(deep=False)) <= words


def test_has_a_default_sweep_space_of_its_own_parameters(case):
    assert case.cls._space
    assert set(case.cls._space) <= set(case.new().get_params())


def test_reports_its_rounds(case):
    model = case.fitted
    assert [record["round"] for record in model.history_] == list(range(1, model.n_iter_ + 1))
    json.dumps(model.history_, allow_nan=False)
    rows = model.pseudo_labels_["row"].to_numpy()
    assert ((rows >= 0) & (rows < len(case.pool))).all()
    if model.history_:
        assert model.history_[-1]["pseudo_labeled_rows"] == len(set(rows))


def test_ray_gives_the_same_model(case, ray_backend):
    case.assert_same(case.fit(case.new(backend=ray_backend)))


def test_survives_save_and_load(case, tmp_path):
    case.fitted.save(tmp_path / "model.raysl")
    loaded = raysl.load(tmp_path / "model.raysl")
    case.assert_same(loaded)
    assert type(loaded) is case.cls
    assert loaded.get_params() == case.fitted.get_params()


def test_resumes_after_every_round_to_the_same_model(case, tmp_path):
    checkpoint = tmp_path / "checkpoint.raysl"
    oracle = case.hidden.__getitem__ if case.asks else None
    for rounds in range(min(case.fitted.n_iter_, 4)):
        model = case.new()
        data = prepare(model, case.X, case.y, case.pool)
        model._train(data, Control(stop_after=rounds), checkpoint=checkpoint, oracle=oracle)
        assert model.n_iter_ == rounds
        assert np.isfinite(case.output(model)).all()
    case.assert_same(case.fit(checkpoint=checkpoint))


def test_marked_rows_and_pool_files_are_the_same_pool(case, tmp_path):
    y = np.concatenate([case.y, np.full(len(case.pool), np.nan)])
    oracle = {"oracle": np.concatenate([case.y, case.hidden]).__getitem__} if case.asks else {}
    marked = case.new().fit(np.vstack([case.X, case.pool]), y, **oracle)
    np.testing.assert_array_equal(case.output(marked), case.output(case.fitted))

    import pyarrow as pa
    import pyarrow.parquet as pq

    for number, part in enumerate(np.array_split(case.pool, 3)):
        table = pa.table({f"x{i}": column for i, column in enumerate(part.T)})
        pq.write_table(table, tmp_path / f"part-{number}.parquet")
    oracle = {"oracle": case.hidden.__getitem__} if case.asks else {}
    case.assert_same(case.new().fit(case.X, case.y, tmp_path, **oracle))


@pytest.mark.parametrize("rows", [0, 1, 5])
def test_works_with_an_empty_or_tiny_pool(case, rows):
    oracle = {"oracle": case.hidden.__getitem__} if case.asks else {}
    model = case.new().fit(case.X, case.y, case.pool[:rows], **oracle)
    assert np.isfinite(case.output(model)).all()
    assert len(set(model.pseudo_labels_["row"].to_pylist())) <= rows


def test_works_with_duplicates_constants_gaps_and_a_class_of_one_row(case):
    X, y, pool = case.X[:14].copy(), case.y[:14].copy(), np.tile(case.pool[:30], (2, 1))
    X[:, 1], X[2, 3], pool[::7, 0] = 5.0, np.nan, np.nan
    X[8:12], y[8:12] = X[:4], y[:4]
    y[-1] = 9
    oracle = {"oracle": lambda rows: y[rows % len(y)]} if case.asks else {}
    model = case.new().fit(X, y, pool, **oracle)
    output = case.output(model)
    assert np.isfinite(output).all()
    if output.ndim == 2:
        assert output.shape[1] == len(set(y))
        np.testing.assert_allclose(output.sum(axis=1), 1)
    else:
        assert (model.predict(case.test, return_std=True)[1] >= 0).all()


def test_zero_rounds_ignore_the_pool(case):
    if "max_iter" not in case.new().get_params():
        pytest.skip("has no rounds to leave out")
    model = case.new(max_iter=0)
    alone = clone(model).fit(case.X, case.y)
    np.testing.assert_array_equal(case.output(case.fit(model)), case.output(alone))
    assert not len(model.pseudo_labels_)
