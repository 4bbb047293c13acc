"""Label Studio's exports as a table: one row a task, labeled by the annotators' majority."""

from __future__ import annotations

from collections import Counter
from typing import Any

import pyarrow as pa

from raysl.io.formats.base import Opened, Source, text_table
from raysl.schema.cells import Notation

ID_COLUMN = "raysl_id"  # stands for a column named id, which its flat exports would overwrite
_OWN = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement"}
Task = tuple[dict[str, Any], list[dict[str, Any]]]  # its data, and each annotator's answers


def is_flat_export(names: list[str]) -> bool:
    return {"id", "annotator", "annotation_id"} <= set(names)


def is_export(record: dict[str, Any]) -> bool:
    return isinstance(record.get("data"), dict) and isinstance(record.get("annotations"), list)


def from_records(source: Source, notation: Notation, records: list[dict[str, Any]]) -> Opened:
    """The JSON export. A skipped task has an annotation that was cancelled."""

    def answers(annotation: dict[str, Any]) -> dict[str, Any]:
        found = {}
        for result in annotation["result"]:
            value = result["value"][{"textarea": "text"}.get(result["type"], result["type"])]
            found[result["from_name"]] = " and ".join(value) if isinstance(value, list) else value
        return found

    with source.errors(KeyError, TypeError, AttributeError):
        tasks = [
            (
                task["data"],
                [answers(own) for own in task["annotations"] if not own.get("was_cancelled")],
            )
            for task in records
        ]
    return _voted(source, notation, tasks)


def from_flat(source: Source, opened: Opened) -> Opened:
    """The CSV export, which has a row for each annotation. Only the target is an answer."""
    target = source.layout.target if source.layout else next(iter(source.names), None)
    tasks: dict[str, Task] = {}
    for table in opened.batches(()):
        for row in table.rename_columns(opened.names).to_pylist():
            data = {name: cell for name, cell in row.items() if name not in {*_OWN, target}}
            tasks.setdefault(row["id"], (data, []))[1].append({str(target): row.get(target)})
    return _voted(source, opened.notation, list(tasks.values()))


def _voted(source: Source, notation: Notation, tasks: list[Task]) -> Opened:
    rows, split = [], 0
    for data, given in tasks:
        row = {"id" if name == ID_COLUMN else name: cell for name, cell in data.items()}
        for name in {name: None for answers in given for name in answers}:
            votes = Counter(own[name] for own in given if own.get(name)).most_common(2)
            tied = len(votes) == 2 and votes[0][1] == votes[1][1]
            row[name], split = None if tied or not votes else votes[0][0], split + tied
        rows.append(row)
    if not (names := list({name: None for row in rows for name in row})):
        raise source.error("it holds no tasks.")
    cells = [
        [None if (cell := row.get(name)) is None else str(cell) for name in names] for row in rows
    ]
    table: pa.Table = text_table(cells, len(names))
    notes = [f"It is a Label Studio export of {len(rows):,} tasks."]
    notes += [f"{split:,} are left unlabeled, since their annotators are evenly split."] * bool(
        split
    )
    return Opened(
        names, lambda _: iter([table]), notation, lambda row: f"task {row + 1}", notes=notes
    )
