import io
import json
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


def repacked(path, changes):
    changed = path.with_name("changed.raysl")
    with zipfile.ZipFile(changed, "w") as archive:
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
