"""How many ordinary text tables the standard sniffer, with and without pyarrow, reads right.

python jobs/benchmarks/dialects.py
"""

import csv
import io
import tempfile
from contextlib import suppress
from pathlib import Path

import pyarrow.csv
from measured import print_table

from raysl.data.dataset import load_dataset

ROWS = [["x", "note", "y"], *([f"{n}.5", f"w{n % 3}", "ab"[n % 2]] for n in range(30))]
QUIRKS = {
    "none": lambda text, d: text,
    "decimal commas": lambda text, d: text if d == "," else text.replace(".", ","),
    "apostrophes": lambda text, d: text.replace("w1", "'tis" + "o'" * (d != " ")),
    "a comment": lambda text, d: f"# exported, as it was\n{text}",
    "a closing delimiter": lambda text, d: text.replace("a\n", f"a{d}\n"),
    "padding": lambda text, d: text.replace(f"{d}w1", f"{d}  w1"),
}


def sniffed(path):
    text = path.read_text()
    rows = list(csv.reader(io.StringIO(text), csv.Sniffer().sniff(text, ",;\t| ")))
    return len(rows) - 1, {len(row) for row in rows}.pop() if len({*map(len, rows)}) == 1 else 0


def by_pyarrow(path):
    delimiter = csv.Sniffer().sniff(path.read_text(), ",;\t| ").delimiter
    return pyarrow.csv.read_csv(
        path, parse_options=pyarrow.csv.ParseOptions(delimiter=delimiter)
    ).shape


def by_raysl(path):
    data = load_dataset([path], target="y")
    return len(data.y), data.X.num_columns + 1


def main():
    readers = {
        "csv.Sniffer and csv": sniffed,
        "csv.Sniffer and pyarrow": by_pyarrow,
        "raysl": by_raysl,
    }
    table = []
    with tempfile.TemporaryDirectory() as folder:
        for quirk, change in QUIRKS.items():
            right = dict.fromkeys(readers, 0)
            for delimiter in ",;\t| ":
                path = Path(folder, "table.csv")
                path.write_text(
                    change("".join(delimiter.join(row) + "\n" for row in ROWS), delimiter)
                )
                for name, read in readers.items():
                    with suppress(csv.Error, ValueError):
                        right[name] += read(path) == (30, 3)
            table.append([quirk, *right.values()])
    print_table(["files of 5 with the right shape", *readers], table)


if __name__ == "__main__":
    main()
