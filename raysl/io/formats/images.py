"""A folder of images as a table: each one's relative path, its label, and where it is."""

from __future__ import annotations

import difflib
import posixpath
import re
from collections import defaultdict
from typing import NamedTuple

import pyarrow as pa

from raysl.io.formats import image_labels
from raysl.io.formats.base import Opened, Source
from raysl.io.formats.image_labels import FILE_NAME, LABEL
from raysl.io.listing import METADATA, is_image, list_entries, sidecars
from raysl.io.locations import Location
from raysl.schema.cells import Notation
from raysl.schema.names import listing, name_key

ID, IMAGE = "id", "image"
NAMED_FILES = 20  # files listed per reason in a note
# Pictures that no decoder here reads. As rows, they are named in the output.
_OTHER_IMAGE = re.compile(r".*\.(hei[cf]|jxl|jp2|svg|psd|dcm|dng|cr[23]|nef|arw|orf|raf|rw2)", re.I)


class Folder(NamedTuple):
    """Every file is in one of ``paths``, ``describers`` and ``skipped``, by its relative path."""

    base: Location
    paths: list[str]
    describers: list[str]
    described: pa.Table | None  # their columns, with a row for each of the paths
    skipped: dict[str, str]  # the reasons. A folder stands for all that it holds


def scan(source: Source) -> Folder:
    base, entries = list_entries(source.location)
    start = len(base.path.rstrip("/")) + 1
    beside = sidecars([entry.file for entry in entries if not entry.skipped])
    images, skipped = set[str](), dict[str, str]()
    for file, _, reason in entries:
        if reason or file in beside:
            skipped[file.path[start:]] = reason or "a sidecar of an image"
        elif is_image(file) or _OTHER_IMAGE.fullmatch(file.name):
            images.add(file.path[start:])
        else:
            skipped[file.path[start:]] = "not named like an image"
    tables = {}
    for file, size, reason in entries:
        if size and not reason and METADATA.fullmatch(file.name):
            path, describer = file.path[start:], Source(file, source.options)
            if is_xml := file.name.endswith(".xml"):
                table = image_labels.cvat_tags(describer, posixpath.dirname(path), images)
            else:
                table = image_labels.metadata(describer, posixpath.dirname(path), source.target)
            if table is None:
                skipped[path] = "without tags" if is_xml else f"without a column {FILE_NAME}"
            else:
                tables[path] = table
    paths, described = sorted(images), None
    if tables:
        joined, rows = _joined(source, tables)
        # An image that is listed but absent is a row too, unless a pattern has left it out.
        paths = sorted(images | rows.keys()) if base == source.location else paths
        described = joined.take(pa.array([rows.get(path) for path in paths], pa.int64()))
    used = {*paths, *tables}
    return Folder(
        base, paths, [*tables], described, {p: r for p, r in skipped.items() if p not in used}
    )


def _joined(source: Source, tables: dict[str, pa.Table]) -> tuple[pa.Table, dict[str, int]]:
    """One table without the file names, and the row of each name."""
    try:
        joined = pa.concat_tables(tables.values(), promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise source.error(f"the columns of {listing([*tables])} disagree ({error}).") from None
    rows: dict[str, int] = {}
    for row, path in enumerate(joined[FILE_NAME].to_pylist()):
        first = rows.setdefault(path, row)
        if first != row and joined.slice(first, 1) != joined.slice(row, 1):
            raise source.error(f"{path} has two different entries in {listing([*tables])}.")
    return joined.drop_columns(FILE_NAME), rows


def read(source: Source) -> Opened:
    layout, folder = source.layout, scan(source)
    id_name, target, image = ID, LABEL, IMAGE
    if layout is not None:
        if "image" not in layout.kinds:
            raise source.error(
                "it holds images, and the labeled rows do not. If a column has their paths, name "
                "it with --image."
            )
        id_name, target = layout.id_column or ID, layout.target or LABEL
        image = layout.column_names[layout.kinds.index("image")]
    labels, splits = image_labels.folder_labels(folder.paths)
    files = folder.base.cells(folder.paths)
    columns = {id_name: folder.paths, target: labels, image: files}
    arrays = {name: pa.array(column, pa.string()) for name, column in columns.items()}
    given, notes = _described_columns(source, folder, target, image)
    if layout is None and source.target in given.keys() - {target} and not any(labels):
        del arrays[target]  # or it would be reported as a dropped column
        target = str(source.target)
    table = pa.table(arrays | given)
    if layout is not None and layout.names is None:
        table = table.select([image])
    if len(splits) > 1 and layout is None:
        notes.append(
            f"{listing(splits)} are splits, not classes, and all were read. To hold one out, "
            "give it as --test and the others as --labeled."
        )
    return Opened(
        table.column_names,
        lambda numbers: iter([table]),
        Notation(source.options),
        lambda row: folder.paths[row],
        categorical=[] if target in given else [target],
        ignored=[target] if folder.describers and layout is None else [],  # it is never a feature
        target=target,
        images=[image],
        notes=notes + _skip_notes(folder.skipped),
    )


def _described_columns(
    source: Source, folder: Folder, target: str, image: str
) -> tuple[dict[str, pa.ChunkedArray], list[str]]:
    """The label and the columns that are asked for. New images would lack any others."""
    if folder.described is None:
        return {}, []
    known = {name_key(name): name for name in folder.described.column_names}
    files = listing(folder.describers)
    found = {}
    for name in {name_key(name): name for name in [*source.names, target]}.values():
        if (key := name_key(name)) in (ID, name_key(image)):
            continue
        if key in known:
            found[name] = known[key]
        elif name == target:
            if usual := known.get(LABEL) or known.get("labels"):
                found[name] = usual
        elif source.layout is None and (close := difflib.get_close_matches(key, known, 1, 0.8)):
            raise source.error(f"{files} has no column {name!r}. Did you mean {known[close[0]]!r}?")
    unused = [name for name in known.values() if name not in found.values()]
    note = f"Of {files}, these columns are read only if a flag names them: {listing(unused)}."
    columns = {name: folder.described[column] for name, column in found.items()}
    return columns, [note] * bool(unused and source.layout is None)


def _skip_notes(skipped: dict[str, str]) -> list[str]:
    by_reason = defaultdict(list)
    for path, reason in skipped.items():
        by_reason[reason].append(path)
    return [
        f"Skipped {len(paths):,} as {reason}: {listing(paths, NAMED_FILES)}."
        for reason, paths in by_reason.items()
    ]
