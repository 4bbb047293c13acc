"""How soon raysl answers, and whether kernels compile only once, from a read-only copy of it.

python jobs/benchmarks/startup.py [--repeats 11]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import raysl

FIT = """
import numba.core.event, raysl, sklearn.datasets
X, y = sklearn.datasets.load_digits(return_X_y=True)
with numba.core.event.install_recorder("numba:run_pass") as passes:
    raysl.CoBCClassifier(["knn", "tree"], backend="local").fit(X[:100], y[:100], X[100:])
    raysl.CoBCRegressor(backend="local", max_iter=2).fit(X[:100], y[:100] * 1.0, X[100:])
print("yes" if passes.buffer else "no")
"""


def timed(*arguments, **options):
    began = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], check=True, capture_output=True, **options)
    return time.perf_counter() - began, done.stdout.decode().strip()


def read_only_copy(folder):
    ignore = shutil.ignore_patterns("kernels")
    shutil.copytree(Path(raysl.__file__).parent, folder / "raysl", ignore=ignore)
    # A file in the place of the kernels' folder stops root too, whom permissions do not.
    (folder / "raysl/learners/jit/__pycache__").mkdir(exist_ok=True)
    (folder / "raysl/learners/jit/__pycache__/kernels").touch()
    for path in folder.rglob("*"):
        path.chmod(0o555)
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=11)
    repeats = parser.parse_args().repeats
    print("| run | seconds | compiled |\n| --- | --- | --- |")
    for name, arguments in [
        ("Python alone", ["-c", ""]),
        ("`raysl --help`", ["-m", "raysl", "-h"]),
    ]:
        print(f"| {name} | {median(timed(*arguments)[0] for _ in range(repeats)):.3f} | |")
    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | {"TMPDIR": scratch, "HOME": os.devnull}
        first, moved = (read_only_copy(Path(scratch, name)) for name in ("first", "moved"))
        for name, folder in [
            ("Two small fits, first time on the machine", first),
            ("The same again", first),
            ("The same from a copy at another path", moved),
        ]:
            seconds, compiled = timed("-c", FIT, cwd=folder, env=environment)
            print(f"| {name} | {seconds:.1f} | {compiled} |")


if __name__ == "__main__":
    main()
