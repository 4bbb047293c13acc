"""Label Studio's import file and labeling config. Its exports are read in `raysl.io`."""

from __future__ import annotations

import re
from typing import Any
from xml.etree import ElementTree

import pyarrow as pa

from raysl.io.csv_writer import spell
from raysl.io.formats.label_studio import ID_COLUMN
from raysl.schema.layout import Layout
from raysl.workflows.report.previews import Preview

SHOWN_COLUMNS = 40
# XML cannot hold these even escaped. Answers are matched to classes whatever their spaces.
_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def tasks(table: pa.Table, target: str, shown: list[Preview]) -> list[dict[str, Any]]:
    """Values are text, so ids keep their digits. `id` is renamed, as the CSV export adds one."""
    names = [name for name in table.column_names if name != target]
    cells = {ID_COLUMN if name == "id" else name: spell(table[name]).to_pylist() for name in names}
    found = []
    for at, row in enumerate(pa.table(cells).to_pylist()):
        lines = [
            f"{name}: {value}" for name, value in row.items() if value and "raysl_" not in name
        ]
        row["raysl_text"] = shown[at].text or "\n".join(lines[:SHOWN_COLUMNS])
        found.append({"data": row | ({"raysl_image": shown[at].image} if shown[at].image else {})})
    return found


def config(layout: Layout, target: str, classes: list[Any] | None, of_tags: bool = False) -> str:
    """Without known classes, the answer is typed."""
    view, add = ElementTree.Element("View"), ElementTree.SubElement
    target = _NOT_IN_XML.sub(" ", target)
    if layout.image_shape or "image" in layout.kinds:
        add(view, "Image", name="raysl_image", value="$raysl_image", maxWidth="256px")
        about = {"name": target, "toName": "raysl_image"}
    else:
        add(view, "Text", name="raysl_text", value="$raysl_text")
        about = {"name": target, "toName": "raysl_text"}
    if of_tags:
        add(view, "Header", value="Give every tag that applies, one by one. There may be none.")
    if classes:
        choices = add(view, "Choices", about | ({"choice": "multiple"} if of_tags else {}))
        for name in classes:
            add(choices, "Choice", value=_NOT_IN_XML.sub(" ", str(name)))
    else:
        add(view, "TextArea", about | ({} if of_tags else {"maxSubmissions": "1"}), rows="1")
    ElementTree.indent(view)
    return ElementTree.tostring(view, "unicode") + "\n"
