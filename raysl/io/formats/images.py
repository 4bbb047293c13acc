"""A folder of images as a table: each one's relative path, its subfolder, and where it is."""

from __future__ import annotations

import re

import pyarrow as pa

from raysl.io.formats.base import Opened, Source
from raysl.io.listing import is_image, list_files
from raysl.schema.cells import Notation

ID, LABEL, IMAGE = "id", "label", "image"


def read(source: Source) -> Opened:
    layout, place = source.layout, source.location
    every = [file for file, _ in list_files(place)]
    files = [file for file in every if is_image(file)]
    fixed = re.split(r"[*?\[]", place.path)[0]
    root = place.path if place.is_dir() else fixed.rpartition("/")[0]
    paths = [file.path[len(root) + 1 :] for file in files]
    names = [ID, LABEL, IMAGE]
    if layout is not None:
        if "image" not in layout.kinds:
            raise source.error(
                "it holds images, and the labeled rows do not. If a column has their paths, name "
                "it with --image."
            )
        image = layout.column_names[layout.kinds.index("image")]
        names = [layout.id_column or ID, layout.target or LABEL, image]
    labels = [path.partition("/")[0] if "/" in path else None for path in paths]
    columns = paths, labels, [file.uri for file in files]
    table = pa.table([pa.array(column, pa.string()) for column in columns], names=names)
    if layout is not None and layout.names is None:
        table = table.select([2])
    others = len(every) - len(files)
    return Opened(
        table.column_names,
        lambda numbers: iter([table]),
        Notation(source.options),
        lambda row: paths[row],
        categorical=[names[1]],
        target=names[1],
        images=[names[2]],
        notes=[f"{others:,} files that are no images were passed over."] * bool(others),
    )
