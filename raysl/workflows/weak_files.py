"""Reads the files of ``--weak`` and ``--class-names``."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from raysl.core.errors import InputError
from raysl.core.rows import stack_tables
from raysl.core.weak import MOST_ROWS, Places, Source, WeakLabels
from raysl.data.dataset import Dataset, FoldColumns, load_dataset, load_like, load_rows
from raysl.data.labels.joined import NamedRows, same_records
from raysl.data.labels.known_rows import KnownRows
from raysl.data.labels.provenance import Provenance, codes_like, group_key
from raysl.data.labels.split import NoLabels
from raysl.io.locations import Location
from raysl.methods.setup.weak import Names, leave_out, standing_in, without_marks
from raysl.runs.job import Job
from raysl.schema.layout import Layout
from raysl.schema.names import Finder


def read_weak(job: Job, like: Dataset) -> WeakLabels:
    """Each source with the columns, and the spelling of classes, of ``like``."""
    if like.task != "classification":
        kind = "a regression" if like.task == "regression" else "a job with tags"
        hint = " If its numbers are classes, pass --task classification." * (
            like.task == "regression"
        )
        raise InputError(f"--weak and --class-names are for classes, and this is {kind}.{hint}")
    names, sources, groups = [Location.of(path).name for path in job.weak], [], set[Any]()
    tested = [load_rows(job.test, like.layout, job.unlabeled)] if job.test and job.weak else []
    named, silent = _named_rows([(like.X, like.ids), *tested]), []
    for path, name in zip(job.weak, names, strict=True):
        try:
            rows = load_like(path, like, job.unlabeled, MOST_ROWS, named)
        except NoLabels as empty:
            silent.append(str(empty))
            continue
        if not job.labeled:
            rows.refuse_doubtful_minus_one()
        is_tested = [same_records(rows.X, rows.ids, *each) >= 0 for each in tested]
        rows = rows.take(np.flatnonzero(rows.labeled & ~np.any(is_tested, axis=0)))
        rows = _placed_as_in(rows, like)
        name = name if names.count(name) == 1 else rows.files[0]
        source = Source(name, rows.X, rows.y, _places(rows, like))
        sources.append(without_marks(source, job.missing_label))
        groups.update(() if rows.group_names is None else map(group_key, rows.group_names))
    leave_out(silent, has_others=bool(sources or job.class_names))
    if len({source.name for source in sources}) < len(sources):
        raise InputError("--weak names one file twice, which would double its votes.")
    class_names = _names(job.class_names) if job.class_names else ()
    return WeakLabels(tuple(sources), class_names, group_names=frozenset(groups - {None}))


def _placed_as_in(rows: Dataset, like: Dataset) -> Dataset:
    """Rows that the labeled file holds too, with or without a label, have its groups and times."""
    if not any(like.fold_columns):
        return rows
    at = same_records(rows.X, rows.ids, like.X, like.ids)
    if not (is_same := at >= 0).any():
        return rows

    def filled(own: Any, known: Any, blank: Any) -> Any:
        if known is None:
            return own
        return np.where(is_same, known[at], blank if own is None else own)

    times = filled(rows.provenance.times, like.provenance.times, np.nan)
    groups = filled(rows.group_names, like.group_names, None)
    return replace(rows, provenance=replace(rows.provenance, times=times), group_names=groups)


def _places(rows: Dataset, like: Dataset) -> Places:
    """Without them, weak labels of a held-out group or period would flatter its score."""
    known, codes = like.provenance, None
    if known.groups is not None:
        if rows.group_names is None or not any(rows.group_names):
            raise _unplaced(rows, "--group", like.fold_columns.group)
        codes = codes_like(rows.group_names, like.group_names, known.groups)
    if known.times is not None and rows.provenance.times is None:
        raise _unplaced(rows, "--time", like.fold_columns.time)
    return Places(codes, rows.provenance.times)


def _unplaced(rows: Dataset, flag: str, column: str | None) -> InputError:
    return InputError(
        f"{rows.files[0]} gives its rows no {column!r}, which {flag} needs to keep weak labels out "
        "of the folds that they would flatter. Fill in that column, or leave it to the pool."
    )


def _named_rows(files: list[tuple[pa.Table, Any]]) -> NamedRows | None:
    """A source was often run on the labeled rows and the test rows too."""
    if not (parts := [(X, ids) for X, ids in files if ids is not None]):
        return None
    names = [chunk.cast(pa.string()) for _, ids in parts for chunk in ids.chunks]
    return stack_tables([X for X, _ in parts]), pa.chunked_array(names)


def _names(path: str) -> Names:
    rows = load_dataset([path], target="class", task="classification")
    if (at := Finder(rows.X.column_names, path).find("text")) is None:
        raise InputError(f"{rows.files[0]} needs the columns class and text, for --class-names.")
    pairs = zip(rows.y.tolist(), rows.X.column(at).cast(pa.string()).to_pylist(), strict=True)
    # A class without a text is its own name.
    return tuple((label, text or str(label)) for label, text in pairs if label is not None)


def without_true_labels(job: Job, layout: Layout) -> tuple[Dataset, WeakLabels]:
    """The weak labels, and rows of them that stand in for a labeled file."""
    layout, task = replace(layout, target=layout.target or "class"), job.task or "classification"
    like = Dataset(
        pa.table({}),
        np.empty(0, object),
        task,
        layout,
        Provenance.of(0),
        missing_label=job.missing_label,
        fold_columns=FoldColumns(job.group, job.time),
    )
    weak = replace(read_weak(job, like), stand_alone=True)
    X, y = standing_in(weak, layout)
    if job.test:
        is_free = KnownRows.of(load_rows(job.test, layout, job.unlabeled)[0]).find(X, None) < 0
        if not is_free.any():
            raise InputError("Every weak label is of a test row, so none can be learned from.")
        X, y = X.filter(is_free), y[is_free]
    files = tuple(str(Location.of(path)) for path in filter(None, [*job.weak, job.class_names]))
    classes = tuple(dict.fromkeys(y.tolist()))
    filled = replace(like, X=X, y=y, provenance=Provenance.of(len(y)), files=files, classes=classes)
    return filled, weak
