"""A target of lists, where a row has one label: a list of one is that label."""

from __future__ import annotations

import json
import re
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from raysl.schema.cells import BadCell, first
from raysl.schema.labels import listed_tags

_INTERVAL = re.compile(r"\[(?:[-+\d.e]+|-inf), ?(?:[-+\d.e]+|inf)\]", re.I)


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Lists as JSON, which is how text formats hold them."""
    if not hasattr(column.type, "value_field"):
        return column
    cells = [
        json.dumps([str(tag) for tag in tags if tag is not None], ensure_ascii=False)
        if tags is not None
        else None
        for tags in column.to_pylist()
    ]
    return pa.chunked_array([cells], pa.string())


def are_intervals(cells: Collection[str]) -> bool:
    """Such as [0, 10], which are classes."""
    return all(map(_INTERVAL.fullmatch, cells)) and not {*cells} <= {
        "[0, 1]",
        "[1, 0]",
        "[1, 1]",
        "[0, 0]",
    }


def single_labels(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Each list as its one label, and an empty one as null."""
    words = pc.unique(text).drop_null()
    odd = words.filter(pc.match_substring_regex(words, r"^[\[{]|.#.")).to_pylist()
    lists = {word: tags for word in odd if (tags := listed_tags(word)) is not None}
    if are_intervals(lists):
        lists = {}
    for word in odd:  # doccano's CSV joins tags with #
        if "#" in word and pc.all(pc.is_in(pa.array(word.split("#")), words)).as_py():
            lists[word] = word.split("#")
    if not lists:
        return text
    if several := [word for word, tags in lists.items() if len(tags) > 1]:
        row = first(pc.is_in(text, pa.array(several)))
        shown = ", ".join(repr(tag[:40]) for tag in lists[text[row].as_py()][:3])
        raise BadCell(
            row,
            f"it holds several tags ({shown}), and this job learns one label a row. Keep one, or "
            "use auto with --task multilabel.",
        )
    labels = pa.array([tags[0] if tags else None for tags in lists.values()], pa.string())
    places = pc.index_in(text, pa.array(list(lists)))
    return pc.if_else(places.is_valid(), labels.take(places), text)
