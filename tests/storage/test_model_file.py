import io
import json
import subprocess
import sys
import tracemalloc
import zipfile
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.svm import SVC

import raysl
from raysl import CoBCClassifier, InputError
from raysl.storage import allowance
from raysl.storage.codec import TAGS, stored_types
from raysl.storage.homes import HOMES
from tests.fixtures.tables import problem

X, y, POOL, _, TEST, _ = problem("classification")
quick = settings(max_examples=120, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    members = ["knn", "tree", "rbf", "lda", "bayes", SVC(C=3)]
    model = CoBCClassifier(members, n_estimators=6, max_iter=1, random_state=0).fit(X, y, POOL)
    path = tmp_path_factory.mktemp("model") / "model.raysl"
    model.save(path)
    return path, model.predict_proba(TEST)


def entries(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repacked(path, changes, compression=zipfile.ZIP_STORED):
    changed = path.with_name("changed.raysl")
    with zipfile.ZipFile(changed, "w", compression) as archive:
        for name, data in (entries(path) | changes).items():
            archive.writestr(name, data)
    return changed


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def test_holds_only_a_manifest_and_arrays_and_is_reproducible(saved, tmp_path):
    names = set(entries(saved[0])) - {"manifest.json"}
    assert all(name.endswith(".npy") for name in names)
    loaded = raysl.load(saved[0])
    assert loaded.estimator[-1].C == 3
    clone(loaded).fit(X, y, POOL).save(tmp_path / "again.raysl")
    assert (tmp_path / "again.raysl").read_bytes() == saved[0].read_bytes()


def test_other_members_need_trust_to_save_and_to_load(tmp_path, cli):
    member, path = GaussianProcessClassifier(optimizer=None), tmp_path / "model.raysl"
    model = CoBCClassifier(member, n_estimators=2, max_iter=0, random_state=0).fit(X, y)
    with pytest.raises(InputError, match=r"GaussianProcessClassifier.*trust=True"):
        model.save(path)
    assert not list(tmp_path.iterdir())
    model.save(path, trust=True)
    with pytest.raises(InputError, match="runs code"):
        raysl.load(path)
    assert json.loads(cli("inspect", path, "--json").out)["needs_trust"]
    loaded = raysl.load(path, trust=True)
    np.testing.assert_array_equal(loaded.predict_proba(TEST), model.predict_proba(TEST))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"version": 3', b'"version": 4', "format 4.*Upgrade"),
        (b'["committee"', b'["os.system"', "known type"),
        (b"raysl model", b"raysl checkpoint", "not a raysl model"),
    ],
)
def test_a_foreign_manifest_is_refused(saved, old, new, message):
    manifest = entries(saved[0])["manifest.json"].replace(old, new)
    with pytest.raises(InputError, match=message):
        raysl.load(repacked(saved[0], {"manifest.json": manifest}))


def test_a_pickled_array_is_refused(saved):
    with pytest.raises(InputError, match="damaged"):
        raysl.load(repacked(saved[0], {"0.npy": npy(np.array([{"a": 1}]))}))


def test_a_class_named_in_the_parameters_is_not_imported(saved):
    manifest = entries(saved[0])["manifest.json"].replace(b"sklearn.svm.SVC", b"this.Zen")
    loaded = raysl.load(repacked(saved[0], {"manifest.json": manifest}))
    assert loaded.estimator[-1]["class"] == "this.Zen"
    np.testing.assert_array_equal(loaded.predict_proba(TEST), saved[1])


@quick
@given(where=st.floats(0, 1, exclude_max=True), bit=st.integers(0, 7), cut=st.booleans())
def test_damaged_bytes_give_the_right_result_or_a_clear_error(saved, where, bit, cut):
    data = bytearray(saved[0].read_bytes())
    at = int(where * len(data))
    data[at] ^= 1 << bit
    path = saved[0].with_name("damaged.raysl")
    path.write_bytes(data[:at] if cut else data)
    try:
        model = raysl.load(path)
    except InputError as error:
        assert "damaged.raysl" in str(error)
    else:
        np.testing.assert_array_equal(model.predict_proba(TEST), saved[1])


EDITS = [
    lambda a: a[:-1],
    lambda a: a[..., :-1],
    lambda a: a.ravel()[:1],
    lambda a: a.astype(np.float16),
    lambda a: a + 100,
    lambda a: -a - 1,
    lambda a: a * 0,
]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("edit", range(len(EDITS)))
def test_edited_arrays_never_send_a_kernel_out_of_bounds(saved, edit):
    for name, data in entries(saved[0]).items():
        array = np.load(io.BytesIO(data)) if name.endswith(".npy") else np.array("")
        if array.dtype.kind in "iuf":
            with suppress(InputError):
                model = raysl.load(repacked(saved[0], {name: npy(EDITS[edit](array))}))
                assert model.predict_proba(TEST).shape == saved[1].shape


@pytest.mark.parametrize(
    ("node", "shape", "message"),
    [
        ("[" + "[]," * 2_000_000 + "0]", (1,), "far more memory"),
        (f'"{"a" * 30_000_000}"', (1,), "far more memory"),
        ('{"array": 999}', (2**28,), "far more memory"),
        ('{"array": 999}', (2**40, 0), "far more memory"),
        (json.dumps([{"array": 999}] * 1000), (2**20,), "far more memory"),
        ('{"tuple": {"array": 999}}', (2**23,), "a list"),
        ('{"objects": [[], [1000000000, 0]]}', (1,), "a usual shape"),
        ('{"frame": {"array": 999}}', (1,), "unknown entry"),
        ('{"type": ["link", {"n_classes": 1000000000}]}', (1,), "classes is past the limit"),
    ],
    ids=["nodes", "text", "zeros", "empty", "repeats", "cells", "objects", "frame", "classes"],
)
def test_a_small_file_is_refused_before_it_takes_much_memory(saved, node, shape, message):
    manifest = f'{{"format": "raysl model", "version": 3, "content": {{"model": {node}}}}}'
    changes = {"manifest.json": manifest, "999.npy": npy(np.zeros(shape, np.uint8))}
    path = repacked(saved[0], changes, zipfile.ZIP_DEFLATED)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            raysl.load(path)
        assert tracemalloc.get_traced_memory()[1] < 2**26
    finally:
        tracemalloc.stop()


def test_only_deflated_entries_are_unpacked(saved):
    with pytest.raises(InputError, match="deflated"):
        raysl.load(repacked(saved[0], {}, zipfile.ZIP_BZIP2))


def test_a_file_that_packs_well_is_padded_or_needs_trust(saved, tmp_path, monkeypatch):
    model = raysl.load(saved[0])
    monkeypatch.setattr(allowance, "FREE_BYTES", 0)
    monkeypatch.setattr(allowance, "BYTES_A_BYTE", 1)
    with pytest.raises(InputError, match="far more memory"):
        raysl.load(saved[0])
    raysl.load(saved[0], trust=True)
    model.save(tmp_path / "padded.raysl")
    padded = raysl.load(tmp_path / "padded.raysl")
    np.testing.assert_array_equal(padded.predict_proba(TEST), saved[1])


def test_each_stored_type_has_its_home_listed():
    own = [cls for cls in stored_types() if cls.__module__.startswith("raysl.")]
    assert {TAGS[cls]: cls.__module__ for cls in own} == HOMES


@pytest.mark.parametrize("command", ["inspect {}", "predict {} rows.npy --out said.csv"])
def test_a_model_is_used_without_the_slow_imports(saved, tmp_path, command):
    np.save(tmp_path / "rows.npy", TEST)
    script = f"""
import sys
from raysl.cli.main import program
program({command.format(saved[0]).split()}, standalone_mode=False)
assert not (slow := {{"sklearn", "pandas", "pydantic", "scipy.stats"}} & {{*sys.modules}}), slow
import pyarrow
assert pyarrow.table(pyarrow.table({{"a": [1]}}).to_pandas()).num_rows == 1
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)
