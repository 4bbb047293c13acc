"""A record of the rows that `raysl sample` and `raysl query` wrote, and of how they were picked.

It lies beside the sheet, so that answers which come back as ids and labels alone are recognised.
"""

from __future__ import annotations

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from raysl.core.errors import InputError
from raysl.data.labels.provenance import CHOSEN, RANDOM, UNKNOWN
from raysl.io.locations import Location

FILE, FORMAT = ".raysl-sheets", 1  # a line of JSON for each sheet
SENT = f"{FILE}.sent"  # the working folder's, in the copy of a job that goes to a cluster
_CHANCE = 1e-6  # probability of attributing unrelated rows to a sheet


@dataclass(frozen=True, eq=False)
class Sheet:
    strategy: str
    pool_rows: int
    ids: list[str]  # in the sheet's order

    @property
    def origin(self) -> int:
        return origin_of(self.strategy)

    def record(self, beside: Location, **more: Any) -> None:
        """``more`` is for later commands, which get it from `records_in`."""
        record = {"format": FORMAT, **vars(self), "file": beside.name, **more}
        file, line = beside.parent / FILE, json.dumps(record).encode()
        earlier = file.read_bytes().splitlines() if file.exists() else []
        file.write_bytes(b"\n".join([*(each for each in earlier if each != line), line]) + b"\n")

    def is_answered_by(self, ids: set[str]) -> bool:
        """Whether they share a fifth of the fewer ids, and more than random rows would."""
        from scipy.stats import hypergeom

        shared = len(ids.intersection(self.ids))
        if 5 * shared < min(len(ids), len(self.ids)):
            return False
        drawn = min(len(ids), self.pool_rows)
        return bool(hypergeom.sf(shared - 1, self.pool_rows, len(self.ids), drawn) < _CHANCE)


def origin_of(strategy: object) -> int:
    name = str(strategy or "").strip().lower()
    return UNKNOWN if not name else RANDOM if name == "random" else CHOSEN


def records_near(file: Location) -> list[Location]:
    """The sheet records in the file's folder and in the working folder."""
    places = file.parent / FILE, file.parent / SENT, Location.of(os.getcwd()) / FILE
    found: list[Location] = []
    for place in dict.fromkeys(places):
        with suppress(InputError):  # a store may let us read one file and not ask for another
            found += [place] * place.exists()
    return found


def records_in(file: Location) -> list[dict[str, Any]]:
    """The sound lines of a file of records, the oldest first."""
    found = []
    for line in file.read_bytes().splitlines() if file.exists() else ():
        with suppress(ValueError, TypeError):
            found.append(dict(json.loads(line)))
    return found


def answered_sheets(file: Location, ids: pa.ChunkedArray) -> list[Sheet]:
    """The recorded sheets that ``file``, whose answered rows have ``ids``, came from."""
    records = records_near(file)
    names = set(ids.cast(pa.string()).to_pylist()) if records else set()
    lines = (line for record in records for line in record.read_bytes().splitlines())
    return [sheet for sheet in map(_read, lines) if sheet and sheet.is_answered_by(names)]


def origins_of(ids: pa.ChunkedArray, sheets: list[Sheet]) -> NDArray[np.int8]:
    """A row of a random sheet is random, even if another sheet chose it too."""
    origins = np.full(len(ids), UNKNOWN, np.int8)
    names = ids.cast(pa.string()).to_pylist() if sheets else []
    for sheet in sorted(sheets, key=lambda sheet: sheet.origin == RANDOM):
        asked = set(sheet.ids)
        origins[[name in asked for name in names]] = sheet.origin
    return origins


def _read(line: bytes) -> Sheet | None:
    with suppress(ValueError, KeyError, TypeError):
        found = json.loads(line)
        return Sheet(str(found["strategy"]), int(found["pool_rows"]), list(map(str, found["ids"])))
    return None
