"""Which spellings are one label, and the labels in a cell that holds a list."""

from __future__ import annotations

import ast
import json
import re
from contextlib import suppress
from typing import Any

from raysl.schema.names import name_key

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_PRINTED_LIST = re.compile(rf"\[\s*(?:(?:{_QUOTED})\s*,?\s*)*+\]")
_ANSWER_KEYS = ("choices", "taxonomy", "text")  # Label Studio's wrappers


def label_key(word: str) -> str:
    """Equal for labels that differ only in case or spaces, except letters such as a and A."""
    return name_key(word) if len(word.strip()) > 1 else word.strip()


def class_key(word: str) -> Any:
    """Equal for 1, 1.0 and +1, and for words that differ only in case or spaces."""
    if whole := re.fullmatch(r"([+-]?\d{1,40})([.,]0{1,2}|\.0*)?", word):
        return int(whole[1])
    if re.fullmatch(r"[+-]?\d(\.\d+)?[eE][+-]?\d\d", word) and float(word).is_integer():
        return int(float(word))
    return label_key(word)


def tags_of(value: Any) -> list[str]:
    """The distinct labels in a JSON value. A Taxonomy's path is one label."""
    if isinstance(value, dict):
        if "taxonomy" in value:
            return tags_of([" > ".join(map(str, path)) for path in value["taxonomy"]])
        key = next((key for key in _ANSWER_KEYS if key in value), None)
        return tags_of(value[key] if key else list(value.values()))
    if isinstance(value, list):
        return list(dict.fromkeys(tag for item in value for tag in tags_of(item)))
    word = "" if value is None else str(value).strip()
    return [word] if word else []


def listed_tags(cell: str) -> list[str] | None:
    """The labels in a list as JSON, Python or NumPy writes it. None for any other text."""
    if cell[:1] not in ("[", "{"):
        return None
    with suppress(ValueError, TypeError, RecursionError):
        return tags_of(json.loads(cell, parse_float=str, parse_int=str))
    with suppress(ValueError, SyntaxError):
        if _PRINTED_LIST.fullmatch(cell):
            return tags_of([ast.literal_eval(word) for word in re.findall(_QUOTED, cell)])
    return None
