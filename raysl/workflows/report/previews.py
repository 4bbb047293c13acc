"""What a person needs to see of a row: its text, or a thumbnail of its image."""

from __future__ import annotations

import html
from dataclasses import dataclass
from typing import Any

from raysl.core.rows import count_rows
from raysl.data.features.containers import pixels_of
from raysl.data.media.blocks import as_files
from raysl.data.media.pictures import open_image, thumbnail
from raysl.schema.layout import Layout


@dataclass(frozen=True)
class Preview:
    text: str
    image: str | None  # a data URI


def previews(rows: Any, layout: Layout, side: int = 256) -> list[Preview]:
    """A preview of each row. ``rows`` must already conform to ``layout``."""
    texts = [rows.column(at).to_pylist() for at, kind in enumerate(layout.kinds) if kind == "text"]
    cells = [None] * count_rows(rows)
    if "image" in layout.kinds:
        cells = rows.column(layout.kinds.index("image")).to_pylist()
    elif layout.image_shape:
        cells = as_files(pixels_of(rows, layout), layout).to_pylist()
    return [
        Preview(
            "\n\n".join(column[at] for column in texts if column[at]),
            thumbnail(open_image(cell, side, False), side),
        )
        for at, cell in enumerate(cells)
    ]


def preview_page(shown: list[Preview], names: list[Any]) -> str:
    """The images of a file of rows to label, which a spreadsheet cannot show."""
    figures = (
        f'<figure style="display: inline-block; width: 160px">'
        f'<img width="160" src="{preview.image or ""}">'
        f"<figcaption>{html.escape(f'{name} {preview.text[:300]}')}</figcaption></figure>"
        for name, preview in zip(names, shown, strict=True)
    )
    return '<!DOCTYPE html>\n<meta charset="utf-8">\n<title>Rows to label</title>\n' + "\n".join(
        figures
    )
