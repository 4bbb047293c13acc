"""Write the measured figures of docs/results.json into the pages.

    python jobs/benchmarks/render.py
    python jobs/benchmarks/scan.py --data FOLDER | python jobs/benchmarks/render.py scan

With names, it first stores the Markdown tables of standard input under them, in order. In a page,
``<!-- measured: NAME -->`` and ``<!-- end -->`` enclose a table. An entry that is a text may cite a
cell as ``{TABLE|ROW|COLUMN}``.
"""

import json
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RESULTS = ROOT / "docs" / "results.json"
BLOCK = re.compile(r"(<!-- measured: ([\w-]+) -->\n).*?(<!-- end -->)", re.S)
TABLE = re.compile(r"(?:^\|.*\n?)+", re.M)


def cells(line):
    return [cell.strip() for cell in line.strip()[1:-1].split("|")]


def markdown(name, results):
    def cited(match):
        table, row, column = match[1].split("|")
        header, *rows = (cells(line) for line in results[table] if line.startswith("|"))
        return next(cells for cells in rows if cells[0] == row)[header.index(column)]

    return re.sub(r"\{([\w-]+\|[^{}]+)\}", cited, "\n".join(results[name]))


def rendered(text, results):
    return BLOCK.sub(lambda m: f"{m[1]}\n{markdown(m[2], results)}\n\n{m[3]}", text)


def pages():
    return [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def store(tables):
    """Keep ``{name: Markdown}``, and render every page."""
    results = json.loads(RESULTS.read_text())
    results |= {name: text.strip().splitlines() for name, text in tables.items()}
    RESULTS.write_text(json.dumps(results, indent=1, ensure_ascii=False) + "\n")
    for page in pages():
        page.write_text(rendered(page.read_text(), results))


if __name__ == "__main__":
    names = sys.argv[1:]
    text = sys.stdin.read() if names else ""
    store(dict(zip(names, [text] if len(names) == 1 else TABLE.findall(text), strict=True)))
