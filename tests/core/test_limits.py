from pathlib import Path

import numpy as np
import pytest

import raysl
from raysl.core import limits
from raysl.core.errors import InputError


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
