"""Words in columns of numbers, named all at once with the setting that reads them."""

from __future__ import annotations

import csv
import io
import shlex
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from raysl.core.errors import InputError
from raysl.schema.cells import Notation, is_text, looks_numeric
from raysl.schema.names import listing
from raysl.schema.read_options import ReadOptions

MOST_WORDS = 40


def stray_words(column: pa.Array, notation: Notation) -> list[str]:
    if not is_text(column.type):
        return []
    cells = notation.clean(pc.unique(column)).drop_null()
    return list(cells.filter(pc.invert(looks_numeric(cells)))[: MOST_WORDS + 1].to_pylist())


class StrayWord(InputError):
    """The first word that was found among numbers."""

    def among(self, found: dict[str, list[str]], options: ReadOptions) -> InputError:
        """This error with every such word, by column, and the flags to paste."""
        words = list(dict.fromkeys(word for strays in found.values() for word in strays))
        if not words:
            return self
        remedy = f"{_flag('categorical', (*options.categorical, *found))} for categories"
        if len(words) <= MOST_WORDS and max(map(len, words)) <= 60:
            marks = _flag("missing", (*options.missing, *words))
            remedy = f"{marks} if they mark missing values, or when fitting {remedy}"
        where = listing([f"{name!r} ({cells[0][:60]!r})" for name, cells in found.items()])
        return InputError(
            f"{str(self).partition(' Correct it')[0]} Words stand among the numbers of {where}. "
            f"Correct them, or pass {remedy}."
        )


def _flag(name: str, values: Iterable[str]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(values)
    return f"--read {name}={shlex.quote(line.getvalue())}"
