"""What an image folder says about its images: subfolders, Hugging Face's metadata, CVAT's tags."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Collection
from xml.etree import ElementTree

import pyarrow as pa

from raysl.io import readers
from raysl.io.formats.base import Source
from raysl.schema.names import name_key

FILE_NAME, LABEL = "file_name", "label"
_UNLABELED = re.compile(r"no_label|unlabell?ed", re.I)
_SPLIT = r"(train|test|val|dev|eval|default)(?:ing|id|idation|uation)?"
_PLAIN_SPLIT = re.compile(_SPLIT, re.I)
_SPLIT_IN_NAME = re.compile(rf"(?<![a-z]){_SPLIT}(?![a-z])", re.I)


def folder_labels(paths: list[str]) -> tuple[list[str | None], list[str]]:
    """Each path's class, and the top folders if they are splits and so name no class."""
    folders = [path.split("/")[:-1] for path in paths]
    tops = sorted({above[0] for above in folders if above and not _UNLABELED.fullmatch(above[0])})
    is_plain = all(map(_PLAIN_SPLIT.fullmatch, tops))
    # Flat folders such as freight_train/ and lab_test/ are classes.
    nested = {above[0] for above in folders if len(above) > 1}
    kinds = {found[1].lower() for top in tops if (found := _SPLIT_IN_NAME.search(top))}
    has_splits = is_plain or (len(kinds) > 1 and any(map(_SPLIT_IN_NAME.search, nested)))
    labels: list[str | None] = []
    for above in folders:
        depth = 2 if has_splits else 1
        is_labeled = len(above) >= depth and not any(map(_UNLABELED.fullmatch, above[:depth]))
        labels.append(above[depth - 1] if is_labeled else None)
    return labels, tops if has_splits else []


def metadata(file: Source, folder: str, target: str | None) -> pa.Table | None:
    """Its rows, with ``folder`` before each file name. None if it has no such column."""
    _, opened = readers.open_file(file.location, file.options, [FILE_NAME])
    known = {name_key(name): name for name in opened.names}
    # A reader keeps the lists of its target, and takes any others for vectors.
    if label := known.get(name_key(target)) or known.get(LABEL) or known.get("labels"):
        _, opened = readers.open_file(file.location, file.options, [label, FILE_NAME])
    tables = [table.rename_columns(opened.names) for table in opened.batches(())]
    if FILE_NAME not in opened.names or not tables:
        return None
    table = pa.concat_tables(tables, promote_options="permissive")
    names = table[FILE_NAME].to_pylist()
    for row, name in enumerate(names):
        if not (isinstance(name, str) and name.strip()):
            raise file.error(f"{opened.locate(row)} has no {FILE_NAME}.")
    paths = pa.array([_joined(folder, name) for name in names], pa.string())
    return table.set_column(opened.names.index(FILE_NAME), FILE_NAME, paths)


def cvat_tags(file: Source, folder: str, images: Collection[str]) -> pa.Table | None:
    """As `metadata`, for an export in the format "CVAT for images". None if it has no tags."""
    with file.errors(ElementTree.ParseError), file.binary() as content:
        root = ElementTree.parse(content).getroot()
    # The frames of a video are named without the ending that their files have.
    known = {path.rpartition(".")[0]: path for path in images} | {path: path for path in images}
    paths, labels = [], []
    for image in root.iterfind("image"):
        name, subset = image.get("name", ""), image.get("subset", "")
        places = [
            _joined(folder, f"{above}/{name}") for above in (f"images/{subset}", "images", ".")
        ]
        tags = sorted({tag.get("label", "") for tag in image.iterfind("tag")})
        paths.append(next((known[place] for place in places if place in known), places[0]))
        labels.append(json.dumps(tags, ensure_ascii=False) if tags[1:] else next(iter(tags), None))
    return pa.table({FILE_NAME: paths, LABEL: labels}) if any(labels) else None


def _joined(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name.strip().replace("\\", "/")))
