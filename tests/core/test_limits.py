import threading
import zipfile
from pathlib import Path

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

import raysl
from raysl import InputError
from raysl.core import limits
from raysl.data import roles
from raysl.io.readers import open_file
from raysl.runs.yaml_text import parse_yaml
from raysl.schema.read_options import ReadOptions


@pytest.mark.parametrize(
    ("shape", "classes", "params", "message"),
    [
        ((4, 100_001), 2, {}, "100,001 dense columns"),
        ((4002, 2), 2001, {}, "2,001 classes"),
        ((4, 2), 2, {"n_estimators": 10**9}, "1,000,000,000 committee members"),
    ],
)
def test_a_fit_past_a_limit_is_refused(shape, classes, params, message):
    with pytest.raises(InputError, match=f"{message} is past the limit"):
        raysl.CoBCClassifier(**params).fit(np.zeros(shape), np.arange(shape[0]) % classes)


def test_a_model_file_past_the_limit_is_neither_written_nor_read(tmp_path, monkeypatch):
    model = raysl.CoBCClassifier().fit(np.eye(20), np.arange(20) % 2)
    model.save(tmp_path / "before.raysl")
    monkeypatch.setitem(limits.LIMITS, "model_bytes", (1000, *limits.LIMITS["model_bytes"][1:]))
    with pytest.raises(InputError, match="past the limit of 1,000"):
        model.save(tmp_path / "after.raysl")
    with pytest.raises(InputError, match="past the limit of 1,000"):
        raysl.load(tmp_path / "before.raysl")
    assert [path.name for path in tmp_path.iterdir()] == ["before.raysl"]


def test_the_manual_states_every_limit():
    page = (Path(__file__).parents[2] / "docs" / "runs.md").read_text()
    for name, (limit, _, _) in limits.LIMITS.items():
        assert (f"| {limit // 2**30} GiB |" if name == "model_bytes" else f"| {limit:,} |") in page


@pytest.mark.parametrize(
    "text",
    [
        "[" * 600 + "]" * 600,
        "&a [*a]",
        "[&a0 [x], " + ", ".join(f"&a{i + 1} [{f'*a{i},' * 10}]" for i in range(9)) + "]",
        "[&a0 [x], " + ", ".join(f"&a{i + 1} [*a{i}]" for i in range(900)) + "]",
    ],
    ids=["nested", "recursive", "multiplying", "chained"],
)
def test_yaml_that_grows_without_bound_is_refused(text):
    with pytest.raises(raysl.InputError, match=r"past the limit|holds itself"):
        parse_yaml(text, "job.yaml")


def test_an_oversized_manifest_is_not_unpacked(tmp_path):
    with zipfile.ZipFile(tmp_path / "model", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("manifest.json", b" " * (2**27 + 1))
    with pytest.raises(raysl.InputError, match="manifest of a model file is past the limit"):
        raysl.load(tmp_path / "model")


def test_auto_obeys_the_member_limit():
    with pytest.raises(raysl.InputError, match="committee members"):
        raysl.AutoCommitteeClassifier(n_estimators=10**7).fit(np.eye(4), [0, 1, 0, 1])


def test_a_sample_too_large_for_the_driver_is_refused():
    X, pool = np.eye(4), np.zeros((300_000, 4), np.float32)
    with pytest.raises(raysl.InputError, match="pool_size asks for 300,000 rows"):
        raysl.CoForestClassifier(n_estimators=100, pool_size="all").fit(X, [0, 1, 0, 1], pool)


def test_the_time_limit_ends_a_member_that_hangs_in_process():
    release = threading.Event()

    class Hanging(GaussianNB):
        def fit(self, X, y):
            if len(y) > 20:
                release.wait()
            return super().fit(X, y)

    X = np.random.default_rng(0).normal(size=(200, 2))
    model = raysl.SelfTrainingClassifier(Hanging(), backend="local")
    with pytest.warns(raysl.RayslWarning, match="time_limit"):
        model.fit(X[:20], np.arange(20) % 2, X, time_limit=0.5)
    release.set()
    assert model.n_iter_ == 0


def test_a_file_one_column_too_wide_is_refused_before_its_rows_are_read(tmp_path, monkeypatch):
    (file := tmp_path / "wide.csv").write_text("a,b,c,d,y\n1,2,3,4,p\n5,6,7,8,q\n")
    monkeypatch.setitem(limits.LIMITS, "columns", (3, *limits.LIMITS["columns"][1:]))
    asked = roles.NamedColumns.of("y", None, ())
    source, opened = open_file(file, ReadOptions(), asked.names)
    with pytest.raises(InputError, match="4 dense columns"):
        roles.assign(source, opened, asked)
    assert len(roles.assign(source, opened, roles.NamedColumns.of("y", "a", ())).candidates) == 3


def test_a_tri_class_svm_refuses_too_many_pairs():
    with pytest.raises(InputError, match="each pair of classes"):
        raysl.TriClassSVC().fit(np.arange(3000.0)[:, None], np.arange(3000) % 1000)
