"""Write scikit-learn's digits as a labeled table, a pool and a test table, for jobs/digits.yaml.

python jobs/demo.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split


def main(folder: Path) -> None:
    X, y = load_digits(return_X_y=True)
    pixels = {f"pixel_{number}": column.astype(int) for number, column in enumerate(X.T)}
    table = pa.table({"id": [f"d{row:04}" for row in range(len(y))], **pixels, "digit": y})
    train, test = train_test_split(np.arange(len(y)), test_size=0.25, stratify=y, random_state=0)
    labeled, pool = train_test_split(train, train_size=0.1, stratify=y[train], random_state=0)
    folder.mkdir(parents=True, exist_ok=True)
    pa.csv.write_csv(table.take(labeled), folder / "labeled.csv")
    pa.parquet.write_table(table.take(pool).drop_columns("digit"), folder / "pool.parquet")
    pa.csv.write_csv(table.take(test), folder / "test.csv")
    print(f"Wrote labeled.csv, pool.parquet and test.csv to {folder}", file=sys.stderr)


if __name__ == "__main__":
    default = Path(__file__).resolve().parent.parent / "runs" / "digits"
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else default)
