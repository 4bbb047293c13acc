"""Generate a labeled file, a test file and Parquet pools of any size, with 20 float columns.

    python jobs/benchmarks/generate.py FOLDER --rows 100_000 1_000_000

Rows come from 8 overlapping Gaussian clusters. ``label`` is one of 4 classes, two clusters each,
and ``value`` is a smooth function of five columns plus noise. A pool holds ``id`` and the features.
"""

import argparse
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

FEATURES = [f"x{i}" for i in range(20)]
FILE_ROWS = 1_000_000
GROUP_ROWS = 125_000
CENTRES = np.random.default_rng(0).normal(0, 0.6, (len(FEATURES), 8)).astype(np.float32)


def rows(count, seed, first_id=0, targets=True):
    """An Arrow table of ``count`` rows: id, x0 to x19 and, with ``targets``, label and value."""
    rng = np.random.default_rng(seed)
    cluster = rng.integers(0, CENTRES.shape[1], count)
    x = [rng.standard_normal(count, np.float32) + centres[cluster] for centres in CENTRES]
    columns = {"id": np.arange(first_id, first_id + count), **dict(zip(FEATURES, x, strict=True))}
    if targets:
        signal = np.sin(x[0]) + 0.5 * x[1] * x[2] + 0.5 * np.abs(x[3]) + 0.3 * x[4]
        columns |= {"label": cluster % 4, "value": signal + rng.normal(0, 0.1, count)}
    return pa.table(columns)


def labeled(folder):
    """Write labeled.parquet (1,000 rows) and test.parquet (10,000), and return their paths."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = Path(folder, "labeled.parquet"), Path(folder, "test.parquet")
    for path, count, seed in zip(paths, (1_000, 10_000), (1, 2), strict=True):
        if not path.exists():
            pq.write_table(rows(count, seed, first_id=-seed * 100_000), path)
    return paths


def pool(folder, count):
    """Write the folder pool-COUNT, unless it is there, and return its path."""
    path = Path(folder, f"pool-{count}")
    if not (path / "_SUCCESS").exists():
        path.mkdir(parents=True, exist_ok=True)
        for number, start in enumerate(range(0, count, FILE_ROWS)):
            table = rows(min(FILE_ROWS, count - start), (3, number), start, targets=False)
            file = path / f"part-{number:05}.parquet"
            pq.write_table(table, file, row_group_size=GROUP_ROWS, use_dictionary=False)
        (path / "_SUCCESS").touch()
    return path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder")
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    args = parser.parse_args()
    print(*labeled(args.folder), *(pool(args.folder, count) for count in args.rows), sep="\n")
