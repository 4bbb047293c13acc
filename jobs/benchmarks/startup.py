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
import sys, numba.core.event, raysl, sklearn.datasets
X, y = sklearn.datasets.load_digits(return_X_y=True)
model = getattr(raysl, sys.argv[1])(backend="local", max_iter=3, random_state=0)
spent = [0.0]
with numba.core.event.install_timer("numba:compile", spent.append):
    model.fit(X[:100], y[:100] * 1.0 if "Regressor" in sys.argv[1] else y[:100], X[100:])
print(f"{sum(spent):.1f}")
"""
METHODS = ["AutoCommitteeClassifier", "AutoCommitteeRegressor", "CoBCClassifier", "CoBCRegressor"]


def timed(*arguments, **options):
    began = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], check=True, capture_output=True, **options)
    return time.perf_counter() - began, done.stdout.decode().strip()


def read_only_copy(folder):
    ignore = shutil.ignore_patterns("kernels")
    shutil.copytree(Path(raysl.__file__).parent, folder / "raysl", ignore=ignore)
    # A file in the place of the kernels' folder stops root too, whom permissions do not.
    (folder / "raysl/jit/__pycache__").mkdir(exist_ok=True)
    (folder / "raysl/jit/__pycache__/kernels").touch()
    for path in folder.rglob("*"):
        path.chmod(0o555)
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=11)
    repeats = parser.parse_args().repeats
    print("| run | seconds | of which compiling |\n| --- | --- | --- |")
    for name, arguments in [
        ("Python alone", ["-c", ""]),
        ("`raysl --help`", ["-m", "raysl", "-h"]),
    ]:
        print(f"| {name} | {median(timed(*arguments)[0] for _ in range(repeats)):.3f} | |")
    with tempfile.TemporaryDirectory() as scratch:
        first, moved = (read_only_copy(Path(scratch, name)) for name in ("first", "moved"))
        runs = [(f"`{method}`, first on the machine", method, first) for method in METHODS]
        runs.insert(1, ("The same again", METHODS[0], first))
        runs.insert(2, ("The same from a copy at another path", METHODS[0], moved))
        for name, method, folder in runs:
            Path(scratch, method).mkdir(exist_ok=True)
            environment = os.environ | {"TMPDIR": f"{scratch}/{method}", "HOME": os.devnull}
            seconds, compiling = timed("-c", FIT, method, cwd=folder, env=environment)
            print(f"| {name} | {seconds:.1f} | {compiling} |")


if __name__ == "__main__":
    main()
