"""NumPy's .npy and .npz files, and SciPy's sparse .npz. Pickled content is never loaded."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from raysl.core.rows import is_sparse
from raysl.io.formats.base import Opened, Source
from raysl.io.formats.libsvm import FEATURES
from raysl.schema.cells import Notation
from raysl.schema.columns import from_csr
from raysl.schema.inputs import to_column

_BATCH_VALUES = 2**22


def read(source: Source) -> Opened:
    with source.errors(Exception):  # a damaged header fails in the tokenizer, among other places
        arrays = _load(source)
    lengths = {array.shape[0] if array.ndim in (1, 2) else None for array in arrays.values()}
    if len(lengths) != 1 or None in lengths:
        shapes = ", ".join(f"{name or 'its array'} {a.shape}" for name, a in arrays.items())
        raise source.error(f"expected columns or matrices with equally many rows, not {shapes}.")
    # A lone matrix is a table without a header. Several are embeddings, known by their names.
    matrices = [name for name, array in arrays.items() if array.ndim == 2]
    columns: dict[str, Any] = {}
    numbered = len(matrices) == 1 and (source.layout is None or not _wants(source, matrices[0]))
    if numbered and not is_sparse(matrix := arrays.pop(matrices[0])):
        columns = {str(j + 1): matrix[:, j] for j in range(matrix.shape[1])}
    elif numbered:
        columns = {FEATURES: matrix}
    columns |= {name or "1": array for name, array in arrays.items()}
    if not columns:
        raise source.error("it holds no table.")
    size = max(1, _BATCH_VALUES // len(columns))

    def batches(numbers: Collection[int]) -> Iterator[pa.Table]:
        for start in range(0, max(lengths), size):  # type: ignore[type-var, arg-type]
            with source.errors():
                parts = [_column(values[start : start + size], n) for n, values in columns.items()]
            yield pa.table(parts, names=list(columns))

    named = FEATURES in columns or not (numbered or "" in arrays)
    return Opened(list(columns), batches, Notation(source.options), has_header=named)


def _wants(source: Source, name: str) -> bool:
    """Whether the matrix fills one column of embeddings."""
    return source.layout is not None and name in (source.layout.names or ())


def _column(values: Any, name: str) -> pa.Array:
    if is_sparse(values):
        return from_csr(values)
    return to_column(np.ascontiguousarray(values, values.dtype.newbyteorder("=")), name)


def _load(source: Source) -> dict[str, Any]:
    with source.seekable() as file:
        try:
            if source.location.is_local and file.read_at(6, 0) == b"\x93NUMPY":
                loaded = np.load(source.location.path, mmap_mode="r")
            else:
                file.seek(0)
                loaded = np.load(file)
            arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        except ValueError as error:
            if "bject" not in str(error):
                raise
            raise source.error(
                "it holds Python objects, whose loading could run code. Save numbers or text."
            ) from None
        if {"format", "shape", "data"} <= arrays.keys():
            return {FEATURES: _load_sparse(file, source)}
    if len(arrays) == 1 and (fields := (array := next(iter(arrays.values()))).dtype.names):
        return {name: array[name] for name in fields}
    return {n: a.ravel() if n and a.shape[1:] == (1,) else a for n, a in arrays.items()}


def _load_sparse(file: pa.NativeFile, source: Source) -> Any:
    from scipy import sparse

    file.seek(0)
    matrix = sparse.load_npz(file)
    if hasattr(matrix, "check_format"):
        matrix.check_format()
    if source.layout and matrix.shape[1] != (width := source.layout.n_features):
        raise source.error(f"it has {matrix.shape[1]} features, but the model has {width}.")
    dense = source.layout is not None and not source.layout.is_sparse
    return matrix.toarray() if dense else matrix.tocsr()
