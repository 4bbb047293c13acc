"""A file of results, one JSON line each, which two environments can add to."""

import json
import time
from pathlib import Path


class Measured:
    def __init__(self, path):
        self.path = Path(path)
        lines = self.path.read_text().splitlines() if self.path.exists() else []
        self.rows = {tuple(row["key"]): row for row in map(json.loads, lines)}

    def ensure(self, key, measure, *arguments):
        """Run ``measure`` unless its result is known."""
        if key not in self.rows:
            self.rows[key] = {"key": key, **measure(*arguments)}
            with self.path.open("a") as file:
                print(json.dumps(self.rows[key]), file=file)

    def under(self, *start):
        """The results whose keys begin with ``start``."""
        return [row for key, row in self.rows.items() if key[: len(start)] == start]


def cpu_seconds(function, *arguments):
    began = time.process_time()
    function(*arguments)
    return time.process_time() - began


def print_table(header, rows):
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, cells)), "|")
    print()
