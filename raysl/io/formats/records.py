"""A JSON record as the text cells of a row."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from raysl.schema.names import name_key

DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)


def cells_of(record: dict[str, Any], target: str | None) -> dict[str, str | None]:
    """Nested keys become names such as ``size.width``. The target's lists stay JSON."""
    if set(map(type, record.values())) <= {str, type(None)}:
        return record
    return dict(_flatten(record, "", target and name_key(target)))


def _flatten(
    record: dict[str, Any], prefix: str, target: str | None
) -> Iterator[tuple[str, str | None]]:
    for key, value in record.items():
        name = prefix + key
        if isinstance(value, list | dict) and name_key(name) == target:
            yield name, json.dumps(value, ensure_ascii=False)
        elif isinstance(value, dict):
            yield from _flatten(value, f"{name}.", target)
        elif value == []:
            yield name, None
        elif isinstance(value, list):
            yield name, f"[{', '.join('nan' if v is None else str(v) for v in value)}]"
        else:
            yield name, str(value).lower() if isinstance(value, bool) else value
