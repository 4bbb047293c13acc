"""Column names, which match across files despite case and stray spaces."""

from __future__ import annotations

import functools
import re
import unicodedata
from collections.abc import Sequence

from raysl.core.errors import InputError

RESERVED_PREFIX = "raysl_"  # columns that raysl added to a file, and never learns from
CHOSEN_BY = "raysl_strategy"  # in a file of rows to label
ASKS_FOR_TAGS = "raysl_tags"
ROW_NAME, UNNAMED = "row_name", "unnamed_"


@functools.lru_cache(maxsize=2**18, typed=True)  # or the widest file's names would all miss
def name_key(name: object) -> str:
    """What must agree for two column names to match."""
    text = unicodedata.normalize("NFKC", str(name)).replace("\ufeff", "").replace("\u200b", "")
    return re.sub(r"^'(.+)'$", r"\1", " ".join(text.split()).casefold())


def standard_names(names: Sequence[str]) -> list[str]:
    """A file's column names, with one for R's row names, pandas's index and other blanks."""
    standard = [name.replace("\ufeff", "").strip() for name in names]
    for at, name in enumerate(standard):
        if re.fullmatch(r"|Unnamed: \d+|__index_level_0__", name):
            first = (at == 0 or name.startswith("__")) and ROW_NAME not in standard
            standard[at] = ROW_NAME if first else f"{UNNAMED}{at + 1}"
    return standard


def numbered_repeats(names: Sequence[str]) -> list[str]:
    """The second column named ``Other`` becomes ``Other.1``, as in pandas and R."""
    taken, distinct = set(names), dict[str, None]()
    for name in names:
        number, numbered = 0, name
        while numbered in distinct or (number and numbered in taken):
            number += 1
            numbered = f"{name}.{number}"
        distinct[numbered] = None
    return list(distinct)


def blank_names(start: int, stop: int) -> list[str]:
    return [f"{UNNAMED}{at + 1}" for at in range(start, stop)]


class Finder:
    """Finds columns by name: exactly if possible, else despite case and stray spaces."""

    def __init__(self, found: Sequence[str], source: str) -> None:
        self.found, self.source = found, source
        self.places: dict[str, list[int]] = {}
        for place, name in enumerate(found):
            self.places.setdefault(name_key(name), []).append(place)

    def find(self, name: str) -> int | None:
        near = self.places.get(name_key(name), [])
        places = [j for j in near if self.found[j].strip() == name.strip()] or near
        if len(places) > 1:
            numbers = " and ".join(str(j + 1) for j in places[:2])
            raise InputError(f"{self.source}: columns {numbers} are both {name!r}. Rename one.")
        return places[0] if places else None


def how_many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listing(names: list[str], limit: int = 8) -> str:
    if len(names) <= limit + 2:
        return ", ".join(names)
    return f"{', '.join(names[:limit])} and {len(names) - limit:,} more"
