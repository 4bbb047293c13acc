"""The task of `raysl predict`: one shard's predictions, as the bytes of a part."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from raysl.core.rows import Floats, Matrix, count_rows, take_rows
from raysl.data.features.surprises import Surprises
from raysl.data.features.unread import has_images, unread_among
from raysl.ensemble import tags
from raysl.io.locations import Location
from raysl.jit.probabilities import top_class
from raysl.methods.deciding.explaining import Explainer
from raysl.runs.parts import encode
from raysl.storage.model import Model

OUTPUT_CELLS = 2**20  # probabilities computed at once
OUTPUTS = (
    *("prediction", "confidence", "spread", "accepted", "lower", "upper", "classes"),
    *("reasons", "similar", "skipped"),
)


def _as_json(lists: pa.Array) -> pa.Array:
    """Each distinct value is spelled once."""
    coded = lists.values.dictionary_encode(null_encoding="encode")
    words = [json.dumps(v, ensure_ascii=False, default=str) for v in coded.dictionary.to_pylist()]
    spelled = pa.ListArray.from_arrays(
        lists.offsets, pa.array(words, pa.string()).take(coded.indices)
    )
    joined = pc.binary_join_element_wise("[", pc.binary_join(spelled, ", "), "]", "")
    return pc.if_else(lists.is_valid(), joined, None)


def lists_as_json(table: pa.Table) -> pa.Table:
    """For CSV, so that any program can read them back."""
    for at, column in enumerate(table.columns):
        if pa.types.is_list(column.type):
            table = table.set_column(at, table.column_names[at], _as_json(column.combine_chunks()))
    return table


@dataclass(frozen=True, eq=False)
class Tally:
    """Counts of surprising values and of skipped rows."""

    surprises: Surprises = field(default_factory=Surprises)
    n_skipped: int = 0

    def __add__(self, other: Tally) -> Tally:
        return Tally(self.surprises + other.surprises, self.n_skipped + other.n_skipped)


@dataclass(frozen=True, eq=False)
class PredictShard:
    """The task: one shard's predictions, as the bytes of a part."""

    model: Model
    id_name: str
    id_type: pa.DataType | None  # None numbers the rows
    probabilities: bool
    format: str
    is_folder: bool
    explainer: Explainer | None = None

    def __call__(self, item: tuple[Any, int, Location | None]) -> tuple[pa.Buffer | None, Any]:
        """The part, unless it was written to its place, and the counts of surprising values."""
        shard, first, place = item
        counts: list[Tally] = []
        format = "arrow" if self.format == "parquet" and not self.is_folder else self.format
        tables = self._tables(shard, first, counts)
        part = encode(
            map(lists_as_json, tables) if "csv" in format else tables,
            format,
            self.is_folder or not first,
        )
        if place is not None:
            place.write_bytes(part)
        return part if place is None else None, sum(counts, Tally())

    def _tables(self, shard: Any, first: int, counts: list[Tally]) -> Iterator[pa.Table]:
        step = OUTPUT_CELLS // (1 if self.model.classes is None else len(self.model.classes))
        for block, ids in shard.blocks_with_ids(self.id_type is not None):
            count = count_rows(block)
            if self.id_type is None:
                ids = pa.array(np.arange(first, first + count))
            first += count
            for start in range(0, count, step):
                part = slice(start, start + step)
                named = {self.id_name: ids[part].cast(self.id_type or ids.type)}
                encoder, rows = self.model.encoder, take_rows(block, part)
                X = encoder.transform(rows)
                unread = unread_among(encoder, rows, X)
                counts.append(Tally(Surprises.among(encoder, X, not counts), len(unread)))
                yield pa.table(named | self._without(unread, self.columns(rows, X)))

    def _without(self, unread: dict[int, str], columns: dict[str, Any]) -> dict[str, Any]:
        """A row that could not be read keeps its place, with the reason and no prediction."""
        if not has_images(self.model.encoder.layout):
            return columns
        reasons = pa.array(map(unread.get, range(len(columns["prediction"]))), pa.string())
        is_read = reasons.is_null()
        blanked = {
            name: pc.if_else(is_read, pa.array(values), False if name == "accepted" else None)
            for name, values in columns.items()
        }
        return blanked | {"skipped": reasons}

    def columns(self, rows: Any, X: Matrix) -> dict[str, Any]:
        """For rows before preprocessing and after it."""
        model, reasons = self.model, self.explainer(rows, X) if self.explainer else {}
        if model.classes is None:
            return self._value_columns(*model.with_spread(X)) | reasons
        return self._class_columns(model.output(X), model.classes) | reasons

    def no_rows(self) -> pa.Table:
        classes, none = self.model.classes, np.empty(0)
        columns = self._value_columns(none, none)
        if classes is not None:
            columns = self._class_columns(np.empty((0, len(classes))), classes)
        columns |= self.explainer.no_rows() if self.explainer else {}
        return pa.table(
            {self.id_name: pa.array([], self.id_type or pa.int64())} | self._without({}, columns)
        )

    def _value_columns(self, values: Floats, spread: Floats) -> dict[str, Any]:
        columns, rule = {"prediction": values, "spread": spread}, self.model.rule
        if rule and rule.intervals:
            columns["lower"], columns["upper"] = rule.intervals(values, spread).T.copy()
        return columns

    def _class_columns(self, output: Floats, classes: NDArray[Any]) -> dict[str, Any]:
        if self.model.tag_form:
            predicted = self.model.listed(tags.given(output))
            confidence = tags.confidence(output, self.model.tag_lean)
        else:
            best, confidence = top_class(output)
            predicted = pa.array(classes).take(best)
        columns = {"prediction": predicted, "confidence": confidence}
        if (rule := self.model.rule) and rule.acceptance:
            columns["accepted"] = rule.acceptance(output)
        if rule and rule.sets:
            columns["classes"] = rule.sets.listed(output, classes)
        if self.probabilities:
            columns |= {f"probability_{c}": p for c, p in zip(classes, output.T, strict=True)}
        return columns
