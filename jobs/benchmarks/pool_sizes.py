"""What CoBC's growth and pool_size, and a pool ten times larger, do on the public tables.

    python jobs/benchmarks/pool_sizes.py --data TABLES --cache sizes.jsonl [--run growth ...]

`growth` and `candidates` use the splits on which "auto" was chosen, and `pools` uses others.
"""

import argparse
import time
from functools import cache
from pathlib import Path

import generate
import numpy as np
import pyarrow.parquet as pq
from measured import Measured, print_table
from sklearn.model_selection import train_test_split

import raysl

TABLES = [
    "adult", "letter", "satimage", "texture", "coil", "g241n",
    "mfeat fou", "mfeat kar", "mfeat pix", "mfeat zer",
]  # fmt: skip
GENERATED_ROWS = 200_000
LABELS = 200
PICKS = 10 * 10  # the default members and rounds


@cache
def load(folder, name):
    if name == "generated":
        table = generate.rows(GENERATED_ROWS, seed=4)
        return table.select(generate.FEATURES), table["label"].to_numpy()
    file, _, view = name.partition(" ")
    table = pq.read_table(Path(folder, f"{file}.parquet"))
    names = [column for column in table.column_names[:-1] if column.startswith(view)]
    return table.select(names), np.unique(table["target"].to_numpy(), return_inverse=True)[1]


def split(y, seed):
    """The labeled, pool and test rows."""
    held = min(3000, len(y) // 4)
    rest, test = train_test_split(np.arange(len(y)), test_size=held, stratify=y, random_state=seed)
    labeled, pool = train_test_split(rest, train_size=LABELS, stratify=y[rest], random_state=seed)
    return labeled, pool, test


def measure(folder, name, seed, member, share, times, factor):
    """One fit on a ``share`` of the pool. Unless they are "auto", it takes ``times`` the labeled
    rows in all, from ``factor`` candidates for each pick."""
    X, y = load(folder, name)
    labeled, pool, test = split(y, seed)
    pool = pool[: round(len(pool) * share)]
    growth = times if times == "auto" else max(y.max() + 1, int(times * LABELS) // PICKS)
    pool_size = factor if isinstance(factor, str) else factor * growth
    model = raysl.CoBCClassifier(
        member, growth=growth, pool_size=pool_size, backend="local", random_state=seed
    )
    began = time.process_time()
    model.fit(X.take(labeled), y[labeled], unlabeled=X.take(pool))
    seconds = time.process_time() - began
    picks = model.pseudo_labels_
    return {
        "error": 100 * (1 - model.score(X.take(test), y[test])),
        "pool": len(pool),
        "scored": sum(record["rows_scored"] for record in model.history_),
        "accepted": len(picks),
        "right": int(np.sum(y[pool[picks["row"].to_numpy()]] == picks["label"].to_numpy())),
        "seconds": seconds,
    }


class Study:
    def __init__(self, args):
        self.args, self.results = args, Measured(args.cache)

    def mean(self, name, seeds, member, share=1, times="auto", factor="auto"):
        keys = [(name, seed, member, share, times, factor) for seed in seeds]
        for key in keys:
            self.results.ensure(key, measure, self.args.data, *key)
        rows = [self.results.rows[key] for key in keys]
        return {field: np.mean([row[field] for row in rows]) for field in rows[0] if field != "key"}

    def compare(self, member, tables, settings):
        """A column of test errors for each of ``settings``, beside the labels alone."""
        seeds = range(self.args.splits)
        settings = {"labels alone": {"share": 0}, **settings}
        cells = [[self.mean(t, seeds, member, **s) for s in settings.values()] for t in tables]

        def means(field):
            return np.array([[cell[field] for cell in row] for row in cells])

        errors, accepted = means("error"), means("accepted").sum(axis=0)
        right = 100 * means("right").sum(axis=0)[1:] / accepted[1:]
        rows = [
            [table, *(f"{e:.1f}" for e in row)] for table, row in zip(tables, errors, strict=True)
        ]
        rows.append(["**mean**", *(f"{error:.2f}" for error in errors.mean(axis=0))])
        rows.append(["pseudo-labels right, %", "", *(f"{share:.1f}" for share in right)])
        rows.append(["CPU s a fit", *(f"{s:.2f}" for s in means("seconds").mean(axis=0))])
        print_table([f"{member}, test error %", *settings], rows)

    def growth(self, member):
        """More picks, on the tables whose pools can supply them."""
        settings = {f"{times}x": {"times": times, "factor": 10} for times in (0, 5, 15, 40)}
        self.compare(member, TABLES[:4], {"one a class": settings.pop("0x"), **settings})

    def candidates(self, member, tables=TABLES):
        """The same number of picks, chosen ever more strictly."""
        settings = {str(factor): {"times": 5, "factor": factor} for factor in (2, 10, 30, "all")}
        self.compare(member, tables, settings)

    def generated(self, member):
        """Likewise on a pool larger than any of the tables."""
        self.candidates(member, ["generated"])

    def pools(self, member):
        """The defaults on a tenth of the pool, and on all of it."""
        seeds, rows, errors = range(100, 100 + self.args.splits), [], []
        for table in TABLES:
            alone, *pair = (self.mean(table, seeds, member, share) for share in (0, 0.1, 1))
            errors.append([cell["error"] for cell in (alone, *pair)])
            counts = (
                " > ".join(f"{cell[f]:,.0f}" for cell in pair)
                for f in ("pool", "scored", "accepted")
            )
            rows.append([table, *(f"{error:.1f}" for error in errors[-1]), *counts])
        rows.append(
            ["**mean**", *(f"{error:.2f}" for error in np.mean(errors, axis=0)), "", "", ""]
        )
        header = [
            "labels alone",
            "a tenth",
            "whole pool",
            "pool rows",
            "rows scored",
            "pseudo-labels",
        ]
        print_table([f"{member}, test error %", *header], rows)


if __name__ == "__main__":
    parts = ["growth", "candidates", "generated", "pools"]
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", required=True)
    parser.add_argument("--cache", required=True)
    parser.add_argument("--run", nargs="+", choices=parts, default=parts)
    parser.add_argument("--members", nargs="+", default=["knn", "tree"])
    parser.add_argument("--splits", type=int, default=5)
    args = parser.parse_args()
    study = Study(args)
    for part in args.run:
        for member in args.members:
            getattr(study, part)(member)
