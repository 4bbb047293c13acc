"""Why a row got its prediction, for any model: by what changes it, and by similar labeled rows.

A column is given the values of other labeled rows, and a word is left out. Among many, groups are
tried first, and then the members of the groups that mattered most.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from raysl.core.errors import InputError
from raysl.core.rows import Floats, Ints, Matrix, count_rows, is_sparse, take_rows
from raysl.data.media.words import MOST_CHARACTERS
from raysl.ensemble.metrics import indicators
from raysl.learners.matrices import dense
from raysl.learners.neighbors.exact import nearest
from raysl.schema.conform import conform
from raysl.storage.model import Model
from raysl.storage.record import Examples, FitRecord

REASONS = SIMILAR = REFERENCES = 3
LEAST_SHARE = 0.1  # of the largest effect, below which a reason is not named
FEW_PARTS, CHUNK_ROWS = 16, 64
# In scripts without spaces, each character is a word.
_WORD = re.compile(r"([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]|\w+)")
Part = int | tuple[int, str]  # a column's place, or the place of a text and a word in it
Change = tuple[int, Sequence[Part]]  # a row, and the parts that it loses


@dataclass(frozen=True, eq=False)
class Explainer:
    model: Model
    examples: Examples

    @staticmethod
    def of(model: Model, record: FitRecord) -> Explainer:
        if (found := record.examples) is None:
            raise InputError(
                "This model holds no labeled rows to explain by. Fit it again with this release "
                'of raysl, and with preprocess="auto" unless its rows are finite numbers.'
            )
        # A student has only the first of its teacher's encoders.
        return Explainer(model, Examples(found.X[:, : model.encoder.n_outputs], found.y, found.ids))

    @property
    def _id_type(self) -> pa.DataType:
        kind = pa.array(self.examples.ids).type
        return pa.string() if pa.types.is_null(kind) else kind

    def no_rows(self) -> dict[str, pa.Array]:
        types = {"reasons": pa.string(), "similar": self._id_type}
        return {name: pa.array([], pa.list_(kind)) for name, kind in types.items()}

    def __call__(self, rows: Any, X: Matrix) -> dict[str, pa.Array]:
        """For rows before preprocessing and after it."""
        encoder, examples = self.model.encoder, self.examples
        rows = conform(encoder.layout, rows, "X") if self.texts else None
        X = X.tocsr() if is_sparse(X) else np.asarray(X, np.float32)
        width, reasons, similar = encoder.main.n_outputs, [], []
        for start in range(0, count_rows(X), CHUNK_ROWS):
            some = slice(start, start + CHUNK_ROWS)
            near = nearest(examples.X[:, :width], X[some][:, :width], min(200, len(examples.y)))[0]
            named = ([examples.ids[at] for at in each] for each in near[:, :SIMILAR].tolist())
            similar += [[name for name in each if name is not None] for each in named]
            reasons += _Chunk(
                self, None if rows is None else take_rows(rows, some), X[some], near
            ).reasons()
        return {
            "reasons": pa.array(reasons, pa.list_(pa.string())),
            "similar": pa.array(similar, pa.list_(self._id_type)),
        }

    @cached_property
    def texts(self) -> list[int]:
        encoder = self.model.encoder
        kinds = () if encoder.raw else encoder.layout.kinds
        return [place for place, kind in enumerate(kinds) if kind == "text"]

    @cached_property
    def outputs_of(self) -> Any:
        """Which encoded columns each of the input's gives, (input columns, encoded columns)."""
        from scipy import sparse

        sources = self.model.encoder.sources()
        return sparse.csr_matrix((np.ones(len(sources), "f4"), (sources, np.arange(len(sources)))))

    @cached_property
    def columns(self) -> list[int]:
        return sorted({*self.model.encoder.sources().tolist()} - {*self.texts})

    def name(self, part: Part) -> str:
        layout = self.model.encoder.layout
        if isinstance(part, tuple):
            return part[1]
        if layout.image_shape and not part:
            return "pixels"
        return str(part if layout.is_sparse else layout.column_names[part])


@dataclass(frozen=True, eq=False)
class _Chunk:
    explainer: Explainer
    rows: Any  # before preprocessing, where there is text
    X: Matrix
    near: Ints  # (rows, some): the nearest examples

    @cached_property
    def _outputs(self) -> Floats:
        return self.explainer.model.output(self.X)

    @cached_property
    def _pieces(self) -> dict[int, list[list[tuple[str, str]]]]:
        """Each text as its words and what lies between them, each with its lower case."""
        return {
            place: [
                [(piece, piece.lower()) for piece in _WORD.split((text or "")[:MOST_CHARACTERS])]
                for text in self.rows.column(place).to_pylist()
            ]
            for place in self.explainer.texts
        }

    @cached_property
    def _references(self) -> Ints:
        """(rows, some): the nearest examples of other classes, or a low, middle and high value."""
        y, outputs = self.explainer.examples.y, self._outputs
        if outputs.ndim == 1:
            spread = np.argsort(y, kind="stable")[(np.array([0.1, 0.5, 0.9]) * len(y)).astype(int)]
            return np.tile(spread, (len(outputs), 1))
        found = []
        for near, predicted in zip(self.near, outputs.argmax(axis=1), strict=True):
            differs = y != predicted if y.ndim == 1 else ~y[:, predicted]
            others = np.r_[near[differs[near]], np.flatnonzero(differs), near]
            found.append(np.resize(others[:REFERENCES], REFERENCES))
        return np.array(found)

    def _parts(self, row: int) -> list[Part]:
        if self.explainer.model.encoder.layout.is_sparse:
            return list(self.X[[row]].indices.tolist())
        words = (
            (place, word) for place, texts in self._pieces.items() for _, word in texts[row][1::2]
        )
        return [*self.explainer.columns, *dict.fromkeys(words)]

    def reasons(self) -> list[list[str]]:
        parts = [self._parts(row) for row in range(count_rows(self.X))]
        groups: list[Change] = []
        for row, each in enumerate(parts):
            if len(each) > FEW_PARTS:
                count = math.ceil(math.sqrt(REASONS * len(each)))
                groups += [(row, each[start::count]) for start in range(count)]
        for row, best in self._strongest(groups, 0.0).items():
            parts[row] = [part for group in best for part in group]
        singles: list[Change] = [(row, [part]) for row, each in enumerate(parts) for part in each]
        found = self._strongest(singles, LEAST_SHARE)
        names = (
            [self.explainer.name(group[0]) for group in found.get(row, ())]
            for row in range(len(parts))
        )
        return [list(dict.fromkeys(each)) for each in names]

    def _strongest(self, changes: list[Change], least: float) -> dict[int, list[Sequence[Part]]]:
        """For each row, the few of its changes that move it most."""
        found: dict[int, list[Sequence[Part]]] = {}
        if changes:
            effects, rows = self._effects(changes), np.array([row for row, _ in changes])
            for row in np.unique(rows).tolist():
                its = np.flatnonzero(rows == row)
                best = its[np.argsort(-effects[its], kind="stable")[:REASONS]]
                floor = max(least * effects[best[0]], 1e-9) if least else -np.inf
                found[row] = [changes[at][1] for at in best if effects[at] > floor]
        return found

    def _effects(self, changes: list[Change]) -> Floats:
        """How much each lowers the predicted class's probability, or moves the value."""
        from scipy import sparse

        explainer, rows = self.explainer, np.array([row for row, _ in changes])
        X = self._without_words(changes) if self._pieces else self.X[rows]
        cells = [
            (n, p) for n, (_, parts) in enumerate(changes) for p in parts if isinstance(p, int)
        ]
        variants: Any = [X]
        if cells:
            shape = len(changes), explainer.outputs_of.shape[0]
            lost = sparse.csr_matrix((np.ones(len(cells), "f4"), tuple(np.transpose(cells))), shape)
            mask = lost @ explainer.outputs_of
            others = (explainer.examples.X[each] for each in self._references[rows].T)
            if explainer.model.encoder.layout.is_sparse:
                variants = [X - X.multiply(mask)]
            elif is_sparse(X):
                variants = (X - X.multiply(mask) + mask.multiply(other) for other in others)
            else:
                is_lost = dense(mask) > 0
                variants = (np.where(is_lost, dense(other), X) for other in others)
        before, effects, model = self._outputs[rows], [], explainer.model
        if before.ndim == 2:  # the likeliest class, or every predicted tag
            asked = indicators(before.argmax(axis=1), before.shape[1])
            asked |= indicators(model.codes(before), before.shape[1])
        for variant in variants:
            moved = before - model.output(variant.tocsr() if is_sparse(X) else variant)
            effects.append(np.abs(moved) if moved.ndim == 1 else (moved * asked).sum(axis=1))
        return np.asarray(np.mean(effects, axis=0))

    def _without_words(self, changes: list[Change]) -> Matrix:
        table = self.rows.take([row for row, _ in changes])
        for place, pieces in self._pieces.items():
            texts = []
            for row, parts in changes:
                lost = {part[1] for part in parts if isinstance(part, tuple) and part[0] == place}
                texts.append("".join([piece for piece, low in pieces[row] if low not in lost]))
            table = table.set_column(place, table.field(place), pa.array(texts, table[place].type))
        return self.explainer.model.encoder.transform(table)
