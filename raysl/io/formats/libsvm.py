"""The sparse text format of libsvm and SVMlight.

scikit-learn's reader loses the spelling of labels, refuses unlabeled rows and names no lines.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from raysl.io.formats.base import BATCH_CELLS, Opened, Source, by_line
from raysl.schema.cells import Notation
from raysl.schema.columns import from_csr

LABEL, FEATURES = "label", "features"
MAX_DENSE = 1000  # a wider file stays sparse
_MAX_INDEX = 2**26
_VALUE = r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf)"
LINE = re.compile(
    rf"(?:([^\s:,;]+)(?:\s+|$))?(?:qid:\d+\s*)?((?:\d+:{_VALUE}(?:\s+|$))*+)", re.I | re.A
)


def content(line: str) -> str:
    return line.partition("#")[0].strip()


def read(source: Source) -> Opened:
    layout = source.layout
    first = layout.first_index if layout else None
    inherited = first is not None
    if layout and first is not None:
        width = layout.n_features if layout.kinds == ("sparse",) else len(layout.file_columns) - 1
    else:
        spans = [(X.indices.min(), X.indices.max()) for _, X in _blocks(source, 4096) if X.nnz]
        if not spans:
            raise source.error("it holds no features.")
        first = min(1, *(int(low) for low, _ in spans))
        width = max(int(high) for _, high in spans) + 1 - first
        if layout and width > layout.n_features:
            raise source.error(f"it has {width} features, but the model has {layout.n_features}.")
        width = layout.n_features if layout else width
    sparse = layout.is_sparse if layout else width > MAX_DENSE
    names = [FEATURES] if sparse else [f"f{j + first}" for j in range(width)]
    if layout and not inherited and not sparse:
        names = list(layout.column_names)

    def batches(numbers: Collection[int]) -> Iterator[pa.Table]:
        for labels, X in _blocks(source, 4096 if sparse else max(1, BATCH_CELLS // width)):
            if X.nnz and X.indices.min() < first:
                raise source.error("its features start at 0, but the labeled file's start at 1.")
            X.resize(X.shape[0], first + width)  # a feature that training never saw is of no use
            X = X[:, first:]
            columns = [from_csr(X)] if sparse else list(X.toarray(order="F").T)
            yield pa.table([pa.array(labels, pa.string()), *columns], names=[LABEL, *names])

    target = (layout and layout.target) or LABEL
    notation, locate = Notation(source.options, decimal="."), by_line(lambda: _rows(source))
    return Opened([target, *names], batches, notation, locate, target=target, first_index=first)


def _rows(source: Source) -> Iterator[tuple[int, re.Match[str]]]:
    with source.text() as file:
        for line, text in enumerate(map(content, source.lines(file)), 1):
            if not text:
                continue
            if not (match := LINE.fullmatch(text)):
                start = LINE.match(text)
                word = text[start.end() if start else 0 :].split()[0]
                raise source.error(f"expected index:value, not {word[:40]!r}.", line)
            yield line, match


def _blocks(source: Source, size: int) -> Iterator[tuple[list[str | None], Any]]:
    """Labels, and a CSR matrix whose columns are numbered as in the file."""
    from scipy import sparse

    rows = _rows(source)
    while block := list(islice(rows, size)):
        starts = np.cumsum([0, *(match[2].count(":") for _, match in block)])
        pairs = " ".join(match[2] for _, match in block).replace(":", " ").split()
        index, values = np.array(pairs, np.float64).reshape(-1, 2).T
        row = np.repeat(np.arange(len(block)), np.diff(starts))
        order = np.lexsort((index, row))
        index, values = index[order], values[order]
        faults = {
            "a feature's number is too large": index >= _MAX_INDEX,
            "a feature is given twice": np.append((np.diff(index) == 0) & (np.diff(row) == 0), 0),
            "a value is infinite": np.isinf(values),
        }
        for problem, found in faults.items():
            if found.any():
                raise source.error(f"{problem}.", block[row[found.argmax()]][0])
        shape = len(block), int(index.max(initial=0)) + 1
        X = sparse.csr_matrix((values, index.astype(np.int32), starts), shape)
        yield [match[1] for _, match in block], X
