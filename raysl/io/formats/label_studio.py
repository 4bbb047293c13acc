"""Label Studio's exports as a table: one row a task, labeled by the annotators' majority."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from raysl.io.formats.base import Opened, Source, text_table
from raysl.io.formats.records import DECODER, cells_of
from raysl.schema.cells import Notation
from raysl.schema.labels import class_key, listed_tags, tags_of
from raysl.schema.names import name_key

ID_COLUMN = "raysl_id"  # stands for a column named id, which its flat exports would overwrite
_ADDED = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement"}
Answers = dict[str, list[str]]  # one annotator's labels for each question
Task = tuple[dict[str, Any], list[Answers]]


def is_flat_export(names: list[str]) -> bool:
    return {"id", "annotator", "annotation_id"} <= set(names)


def is_export(record: dict[str, Any]) -> bool:
    return isinstance(record.get("data"), dict) and isinstance(record.get("annotations"), list)


def from_records(source: Source, notation: Notation, records: list[dict[str, Any]]) -> Opened:
    """The JSON export. A skipped task has an annotation that was cancelled."""
    with source.errors(KeyError, TypeError, AttributeError):
        tasks = [
            (
                cells_of(task["data"], source.target),
                [_answers(one) for one in task["annotations"] if not one.get("was_cancelled")],
            )
            for task in records
        ]
    return _voted(source, notation, tasks, [])


def _answers(annotation: dict[str, Any]) -> Answers:
    found: Answers = {}
    for result in annotation["result"]:
        if "value" in result:  # a relation between regions has none
            name, kind, value = result["from_name"], result["type"], result["value"]
            answer = value if kind in ("taxonomy", "textarea") else value.get(kind)
            found[name] = tags_of([found.get(name), answer])
    return found


def from_flat(source: Source, opened: Opened) -> Opened:
    """The CSV and JSON-MIN exports, with a row for each annotation. The target is the answer."""
    wanted = name_key(source.target)
    target = next((name for name in opened.names if name_key(name) == wanted), source.target)
    tasks: dict[str, Task] = {}
    for table in opened.batches(()):
        for row in table.rename_columns(opened.names).to_pylist():
            cell = str(row.pop(target)) if row.get(target) is not None else ""
            data = {k: _unpacked(v) for k, v in row.items() if k not in {*_ADDED, target}}
            tags = listed_tags(cell)
            answers = {target: tags_of(cell) if tags is None else tags} if target else {}
            given = tasks.setdefault(row["id"], (cells_of(data, None), []))[1]
            given += [answers] * bool(cell or row["annotation_id"])
    return _voted(source, opened.notation, list(tasks.values()), opened.notes)


def _unpacked(cell: Any) -> Any:
    """A CSV export holds nested data as JSON."""
    with suppress(ValueError, RecursionError):
        if isinstance(cell, str) and cell.startswith('{"'):
            return DECODER.decode(cell)
    return cell


def _majority(answers: list[list[str]], key: Callable[[str], Any]) -> list[str] | None:
    """None if the annotators are evenly split."""
    groups: dict[frozenset[Any], list[list[str]]] = {}
    for tags in filter(None, answers):
        groups.setdefault(frozenset(map(key, tags)), []).append(tags)
    if not groups:
        return []
    best, *others = sorted(groups.values(), key=len, reverse=True)
    return None if others and len(others[0]) == len(best) else max(best, key=best.count)


def _voted(source: Source, notation: Notation, tasks: list[Task], notes: list[str]) -> Opened:
    rows, split = [], 0
    key = str if source.options.labels == "exact" else class_key
    asked = (name for _, given in tasks for answers in given for name in answers)
    target = next((name for name in asked if name_key(name) == name_key(source.target)), None)
    for data, given in tasks:
        row = {"id" if name == ID_COLUMN else name: cell for name, cell in data.items()}
        for name in {name: None for answers in given for name in answers}:
            tags = _majority([answers.get(name, []) for answers in given], key)
            split += tags is None
            row[name] = tags[0] if tags else None
            if tags and len(tags) > 1:
                row[name] = json.dumps(tags, ensure_ascii=False)
        if given and target and not any(each.get(target) for each in given):
            row[target] = "[]"  # it was submitted with nothing chosen
        rows.append(row)
    if not (names := list({name: None for row in rows for name in row})):
        raise source.error("it holds no tasks.")
    cells = [
        [None if (cell := row.get(name)) is None else str(cell) for name in names] for row in rows
    ]
    table = text_table(cells, len(names))
    notes = [*notes, f"It is a Label Studio export of {len(rows):,} tasks."]
    if split:
        notes.append(f"{split:,} are left unlabeled, since their annotators are evenly split.")
    return Opened(
        names, lambda _: iter([table]), notation, lambda row: f"task {row + 1}", notes=notes
    )
