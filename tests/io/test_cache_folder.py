import os
import time

import filelock
import numpy as np
import pytest

from raysl import InputError
from raysl.io.cache_folder import cache_folder, trim
from raysl.storage.cache import cached


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RAYSL_CACHE", str(tmp_path))


def test_all_kinds_share_one_size_and_other_files_stay(tmp_path, monkeypatch):
    names = [
        "graphs/notes.raysl",
        f"graphs/{'0' * 32}.lock",
        f"vectors/model/{'1' * 32}.parquet",
        f"pools/{'2' * 32}.raysl",
        f"graphs/{'3' * 32}.raysl",
        f"vectors/model/{'4' * 32}.parquet",
    ]
    for second, name in enumerate(names):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(bytes(1000))
        os.utime(tmp_path / name, (second + 1, second + 1))
    monkeypatch.setenv("RAYSL_CACHE_GB", str(2500 / 2**30))
    trim()
    assert [name for name in names if (tmp_path / name).exists()] == [names[0], *names[4:]]


def test_a_folder_that_others_could_read_is_closed(tmp_path):
    (tmp_path / "vectors").mkdir()
    (tmp_path / "vectors").chmod(0o755)
    assert os.stat(cache_folder("vectors").path).st_mode & 0o777 == 0o700


def test_a_held_lock_is_passed_by_at_the_deadline(tmp_path):
    (tmp_path / "graphs").mkdir()
    with filelock.FileLock(tmp_path / "graphs/key.lock"):
        assert cached("key", lambda: np.arange(2), time.monotonic()).tolist() == [0, 1]


def test_a_wrong_size_is_named(monkeypatch):
    monkeypatch.setenv("RAYSL_CACHE_GB", "lots")
    with pytest.raises(InputError, match="RAYSL_CACHE_GB"):
        cache_folder("vectors")
