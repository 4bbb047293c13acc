"""Whether text such as ``a;b`` is several tags, by how its parts occur in the other cells."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

from raysl.schema.labels import label_key

USUAL = ";"  # as in raysl's sheets
SEPARATORS = ";|,#"  # doccano's CSV has the last


def moving_share(cells: Collection[str], separator: str) -> float:
    """The share of the joined parts that stand at another place in some cell, or alone.

    Tags move about. The parts of a class, such as ``animal|cat`` or ``Paris, Texas``, do not.
    """
    if not any(separator in cell for cell in cells):
        return 0.0
    places, joined = defaultdict[str, set[int]](set), set[str]()
    for cell in cells:
        parts = [label_key(part) for part in cell.split(separator) if part.strip()]
        if separator != USUAL and len({*map(str.strip, cell.split(separator))}) == 1 < len(parts):
            return (
                0.0  # no row has just one tag twice, but "New York, New York" and A|A are classes
            )
        joined.update(parts if len(parts) > 1 else ())
        for place, part in enumerate(parts):
            places[part].add(place)
    if separator != USUAL and not any(sign.isalpha() for part in joined for sign in part):
        return 0.0  # such as a decimal comma, or the genotype 0|1
    return sum(len(places[part]) > 1 for part in joined) / max(len(joined), 1)


def evident(cells: Collection[str]) -> list[str]:
    """The separators that the distinct ``cells`` show. Commas are common in names."""
    shares = {separator: moving_share(cells, separator) for separator in SEPARATORS}
    return [each for each, share in shares.items() if share >= (0.5 if each == "," else 0.1)]
