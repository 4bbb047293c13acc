import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

from raysl.jit import compile as jit

CALLEE = "from raysl.jit.compile import kernel\n@kernel()\ndef inner(x):\n    return x + {}\n"
CALLER = """
from callee import inner
from raysl.jit.compile import kernel
@kernel()
def outer(x):
    return 2 * inner(x)
print(outer(1), sum(outer.stats.cache_misses.values()))
"""


def test_compiles_once_wherever_the_code_lies_and_again_when_a_callee_changes(tmp_path):
    def start(folder):
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.Popen(
            [sys.executable, "-B", folder / "caller.py"], env=env, stdout=subprocess.PIPE, text=True
        )

    first, second = tmp_path / "first", tmp_path / "second"
    first.mkdir()
    (first / "callee.py").write_text(CALLEE.format(1))
    (first / "caller.py").write_text(CALLER)
    shutil.copytree(first, second, copy_function=shutil.copy)
    workers = [start(first), start(second)]
    assert sorted(worker.communicate()[0] for worker in workers) == ["4 0\n", "4 1\n"]
    (second / "callee.py").write_text(CALLEE.format(2))
    assert start(second).communicate()[0] == "6 1\n"


def triple(x):
    return 3 * x


def compilations():
    compiled = jit.kernel()(triple)
    assert compiled(2) == 6
    return sum(compiled.stats.cache_misses.values())


def test_passes_over_a_folder_it_cannot_write_and_a_torn_file(tmp_path, monkeypatch):
    (tmp_path / "install").touch()
    folders = (tmp_path / "install" / "kernels", tmp_path / "shared")
    monkeypatch.setattr(jit, "_folders", lambda: folders)
    assert [compilations(), compilations()] == [1, 0]
    for path in folders[1].iterdir():
        path.write_bytes(path.read_bytes()[:100])
    assert [compilations(), compilations()] == [1, 0]


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
def test_shuns_a_shared_folder_that_others_can_write(tmp_path, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setattr(tempfile, "gettempdir", lambda: str(tmp_path))
    beside, shared = jit._folders.__wrapped__()
    assert beside.is_relative_to(Path(jit.__file__).parent) and shared.parent == tmp_path
    shared.chmod(0o777)
    assert jit._folders.__wrapped__() == (beside,)


def test_frozen_leaves_the_original_writable():
    array = np.zeros(3)
    assert not jit.frozen(array).flags.writeable and array.flags.writeable


def test_a_kernel_aligns_its_stack(tmp_path, monkeypatch):
    monkeypatch.setattr(jit, "_folders", lambda: (tmp_path,))
    compiled = jit.kernel()(triple)
    assert compiled(2) == 6
    assert "alignstack=64" in compiled.inspect_llvm(compiled.signatures[0])
